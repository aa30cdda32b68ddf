// One form of one probe, launched until it fails or has had its turn.
#pragma once

#include "driver/device/selftest/selftest.h"

namespace restep::device::selftest {

struct Trial {
  const Probe *probe;
  ByteVector object;
  bool risky;
  Run *run; ///< Where the result goes.
};

/// `mostWaves` is the load that timing probes build up to.
Expected<Run> runTrial(const Trial &trial, const Settings &settings, uint32_t mostWaves,
                       llvm::function_ref<Expected<Outcome>(Job &)> launch);

/// Runs them in child processes, since one that faults or hangs costs its process the GPU.
Error runOnBoard(ArrayRef<Trial> trials, const Settings &settings, Report &report);

} // namespace restep::device::selftest
