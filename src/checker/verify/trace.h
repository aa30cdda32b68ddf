// Following the value of an s_get_pc_i64 to where it is used.
//
// Until its first use such a value may differ between the two objects, as may the constants that
// are added to it. What has to agree is the address that comes out.
//
// A copy into a VGPR lane is such a use. But a replacement that is short of SGPRs parks one in a
// lane and fetches it back, and that must count as nothing, since the input does no such thing.
#pragma once

#include "checker/verify/code.h"
#include "checker/verify/registers.h"

#include <llvm/ADT/DenseSet.h>

namespace restep::verify {

struct Use {
  enum class Kind : uint8_t {
    jump,
    call,
    memory,     ///< The base of a load or store.
    copy,       ///< It goes, unchanged, where we cannot follow.
    arithmetic, ///< It is combined with something unknown.
  };
  uint64_t at = 0;    ///< The instruction.
  uint64_t value = 0; ///< The whole address, even if the instruction reads half.
  Register from = 0;
  Kind kind = Kind::copy;
};

/// The encodings of the v_writelane_b32 that read a traced value.
using LaneWrites = llvm::SmallDenseSet<const Decoded *>;

struct Trace {
  std::vector<Use> uses; ///< Prefetches are left out.
  /// Each instruction that turned one address into another, and the register that it read.
  std::vector<std::pair<uint64_t, Register>> steps;
  /// The side of each branch on constants that is not taken, as in a jump written to go either way.
  std::vector<uint64_t> skipped;
  LaneWrites laneWrites;
  /// Each v_readlane_b32 that fetched a parked value back, and the instruction that had parked it.
  std::vector<std::pair<uint64_t, uint64_t>> restores;
  /// There were too many paths to follow.
  bool abandoned = false;

  bool usedAsMemory(uint64_t value) const;
};

/// In an output, `ofInput` are the input's lane writes, and any other one parks its value.
Trace traceAddress(const Code &code, uint64_t getPc, const LaneWrites *ofInput);

} // namespace restep::verify
