// The lines of `--trace`.
#pragma once

#include "checker/emulator/device.h"

namespace restep::emulator {

/// Prints an instruction that `wave` has just executed, and what it wrote. `banks` are from before.
void printStep(llvm::raw_ostream &out, const WaveId &id, const Place &place,
               const mc::Instruction &instruction, const Wave &wave, unsigned banks);

} // namespace restep::emulator
