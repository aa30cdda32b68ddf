// Follows one read of the PC along every path, and judges it by what is done with its value.
#pragma once

#include "rewriter/addresses/pc_reads.h"

namespace restep::analysis {

/// Starts at `from`, which falls straight through to `event`. Adds all but the read to `out`.
PcRead followPcRead(const Text &text, const Event &event, Pos from, PcReads &out);

} // namespace restep::analysis
