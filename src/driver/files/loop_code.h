// The bytes of a loop, before and after a rewrite: all that the model in driver/cost needs.
#pragma once

#include "support/bytes.h"

namespace restep::driver {

struct LoopCode {
  struct Edit {
    /// Of the old bytes. With size 0, the code was inserted before the instruction there.
    uint32_t offset = 0, size = 0;
    ByteVector code; ///< In the order in which it runs, with any jumps to a trampoline and back.
    StringRef rule;  ///< Static text; empty if it is not known.
  };

  ByteVector original;
  std::vector<Edit> edits; ///< By offset.
};

/// One of the loops that a rewrite seems to have slowed most.
struct LoopSample {
  uint32_t function = 0; ///< An index into Findings::functions.
  uint64_t offset = 0;
  double guess = 0; ///< Only to rank samples.
  LoopCode code;
};

} // namespace restep::driver
