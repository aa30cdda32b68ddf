// How long each instruction is taken to last. None of it was measured on a gfx1250.
#pragma once

#include "checker/decode/instruction.h"

namespace restep::cost {

struct Timing {
  /// Cycles from its issue until its result can be used. A WMMA holds its unit for as long.
  unsigned onB0, onA0;
  StringRef what, source;
  bool (*covers)(const mc::Instruction &);
};

/// The first row that covers an instruction is the one that counts.
ArrayRef<Timing> allTimings();
const Timing &timingOf(const mc::Instruction &instruction);

/// Cycles from the end of a WMMA until `va_vdst` falls and a memory instruction has its result.
/// Assumed: as long as a VALU instruction takes.
constexpr unsigned matrixWriteBack = 5;

} // namespace restep::cost
