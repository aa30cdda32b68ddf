// The places that a jump with an unproved target may go to.
//
// Such a jump is taken to enter a function, to return, or to go to a label whose address is seen to
// escape. Those places are "open": every analysis expects to arrive there from anywhere, and the
// relocate layout keeps them valid. A jump that may do more keeps all the code where it is.
#pragma once

#include "rewriter/addresses/pc_reads.h"
#include "rewriter/cfg/graph.h"

namespace restep::analysis {

/// The word of code whose address a relocation stores, or noPos.
Pos codeReferredToBy(const Text &text, const object::Relocation &relocation);
/// Those of such words at which an instruction starts.
std::vector<Pos> findRelocatedCode(const Text &text);
/// Whether the linker is to put the distance to some code in a table.
bool hasOffsetsToCode(const Text &text);

/// Where no symbol covers the code, the places at which a function may begin though the code before
/// seems to run on into it: behind no-ops, or behind a call or a trap that does not return.
std::vector<Pos> findHiddenEntries(const Text &text);

/// Sets Transfer::isUnproved and Transfer::landsAnywhere.
void classifyUnknownTransfers(const Text &text, const PcReads &pcReads, Graph &graph);

/// The functions whose address is made but never called, and with `all`, every other as well.
std::vector<BlockId> findPossibleCallees(const Text &text, const PcReads &pcReads,
                                         const Graph &graph, bool all);

} // namespace restep::analysis
