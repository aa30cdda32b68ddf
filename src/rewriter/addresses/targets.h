// Where indirect jumps and calls go.
//
// Each is followed backwards to whatever wrote its register pair. The walk first assumes that calls
// on the way keep the pair; whether they do is settled afterwards, for all jumps together, by
// weakening answers until none changes.
#pragma once

#include "rewriter/addresses/pc_reads.h"
#include "rewriter/cfg/graph.h"

namespace restep::analysis {

/// Fills in every Transfer of a linked graph, and leaves it linked.
void resolveTargets(const Text &text, const PcReads &pcReads, Graph &graph, unsigned jobs);

} // namespace restep::analysis
