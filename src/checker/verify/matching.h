// When an instruction of the output counts as an anchor of the input.
#pragma once

#include "checker/verify/program.h"

namespace restep::verify {

enum class Match : uint8_t {
  no,
  same,     ///< But for a branch distance or a prefetch offset.
  inverted, ///< A branch on the opposite condition.
  farCall,  ///< An s_swap_pc_i64 with one known target, for an s_call_i64.
  addressFixed,
  hintsCleared,
  scaleFieldSet,
  scaleAdded,
  sccDropped, ///< s_barrier_signal for s_barrier_signal_isfirst.
};

Match matchOf(const Program &input, NodeId anchor, const Program &output, NodeId candidate);

/// The bits with which a matrix instruction asks for A and B to be reused.
uint32_t reuseHintsOf(const Decoded &instruction);

} // namespace restep::verify
