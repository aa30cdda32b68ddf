// The registers of one wave. It is a plain value: copy it, fill it, compare it.
#pragma once

#include "checker/decode/instruction.h"

namespace restep::emulator {

constexpr unsigned waveSize = 32;
constexpr uint32_t allLanes = ~0u;

/// One VGPR.
using Lanes = std::array<uint32_t, waveSize>;

/// Fields of the MODE register.
namespace mode {
constexpr unsigned round32Shift = 0, round16And64Shift = 2;
constexpr unsigned denormal32Shift = 4, denormal16And64Shift = 6, banksShift = 12;
constexpr uint32_t keepDenormals = 0xF0, fp16Overflow = 1 << 23, multiGroupReplay = 1 << 25;
} // namespace mode

/// Flat addresses of LDS have these upper 32 bits.
constexpr uint64_t sharedAperture = 0x0100'0000'0000'0000;
/// Flat addresses of scratch have these upper 6 bits.
constexpr uint64_t privateAperture = 0x0400'0000'0000'0000;

struct Wave {
  uint64_t pc = 0;
  /// By operand code, so VCC, the trap temporaries, M0 and EXEC are here too.
  std::array<uint32_t, 128> sgprs{};
  /// Its size is the wave's allocation. Naming a register beyond it is a fault.
  std::vector<Lanes> vgprs;
  bool scc = false;
  bool ended = false;
  uint32_t mode = mode::keepDenormals; ///< The VGPR banks are part of it.
  uint32_t schedulingMode = 0;
  uint32_t clusterStatus = 0; ///< IB_STS2.
  /// What `src_flat_scratch_base` reads. Bits 63:52 must be those of `privateAperture`.
  uint64_t scratchBase = privateAperture | 0x0000'0123'0004'0000;
  /// What the cycle counters read. Only reading one advances it, so that added instructions do
  /// not change a program's results.
  uint64_t clock = 0;

  uint32_t &exec() { return sgprs[mc::code::exec]; }
  uint32_t exec() const { return sgprs[mc::code::exec]; }
  uint32_t &vcc() { return sgprs[mc::code::vcc]; }
  uint32_t vcc() const { return sgprs[mc::code::vcc]; }
  uint32_t &m0() { return sgprs[mc::code::m0]; }
  uint32_t m0() const { return sgprs[mc::code::m0]; }

  /// As in the low byte of `s_set_vgpr_msb`. MODE has the fields in another order.
  uint8_t banks() const { return std::rotr(static_cast<uint8_t>(mode >> mode::banksShift), 2); }
  void setBanks(uint8_t banks) {
    mode = (mode & ~(0xFFu << mode::banksShift)) | std::rotl(banks, 2) << mode::banksShift;
  }

  bool operator==(const Wave &) const = default;
};

} // namespace restep::emulator
