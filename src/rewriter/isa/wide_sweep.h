// The sweep with AVX-512. It measures every word as if an instruction began there, sixteen at a
// time, and then follows the lengths through 64 words by pointer jumping.
#pragma once

#include "rewriter/isa/sweep.h"

namespace restep::isa {

bool canSweepWide();

/// As sweep(), but the longest instruction must fit at each of the `words`.
size_t sweepWide(const uint8_t *code, size_t words, size_t availableWords,
                 const Watchlist &watchlist, uint8_t *notes);

} // namespace restep::isa
