// Running a few lines of assembly on one wave.
#pragma once

#include "harness/emulate.h"
#include "harness/toolchain.h"

#include <gmock/gmock.h>

namespace restep::testing {

using emulator::Wave;

/// Runs `body` as a kernel with room for anything, on a wave that `prepare` has filled.
inline Emulation runAssembly(const std::string &body, std::function<void(Wave &)> prepare = {},
                             emulator::Launch launch = {},
                             const std::vector<KernelInput> &buffers = {}) {
  if (prepare)
    launch.onWaveStart = [&](const emulator::WaveId &, Wave &wave) { prepare(wave); };
  KernelShape shape{.vgprs = 512,
                    .sgprs = 64,
                    .ldsBytes = 4096,
                    .scratchBytes = 256,
                    .buffers = static_cast<unsigned>(buffers.size()),
                    .directives = ".amdhsa_float_denorm_mode_32 3"};
  return emulate(assembleKernel(body, shape), buffers, launch);
}

inline emulator::Launch onA0() { return {.machine = {emulator::Stepping::a0}}; }

} // namespace restep::testing
