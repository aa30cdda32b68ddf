// Following the value of an s_get_pc_i64 to where it is used.
//
// Until its first use such a value may differ between the two objects, as may the constants that
// are added to it. What has to agree is the address that comes out.
#pragma once

#include "verify/code.h"
#include "verify/registers.h"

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

struct Trace {
  std::vector<Use> uses; ///< Prefetches are left out.
  /// Each instruction that turned one address into another, and the register that it read.
  std::vector<std::pair<uint64_t, Register>> steps;
  /// The side of each branch on constants that is not taken, as in a jump written to go either way.
  std::vector<uint64_t> skipped;
  /// There were too many paths to follow.
  bool abandoned = false;

  bool usedAsMemory(uint64_t value) const;
};

Trace traceAddress(const Code &code, uint64_t getPc);

} // namespace restep::verify
