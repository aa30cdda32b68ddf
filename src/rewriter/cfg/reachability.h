// Which parts of the code sections execute, and what the rest is.
#pragma once

#include "rewriter/addresses/pc_reads.h"
#include "rewriter/cfg/graph.h"

namespace restep::analysis {

/// Names a gateway for debuggers. It is no function: nothing calls it.
constexpr llvm::StringLiteral gatewaySymbol = "restep.gateway";
/// Ends the name of a function's trampolines, which are live only if their sites are.
constexpr llvm::StringLiteral trampolineSuffix = ".restep";

inline bool isTrampoline(const CodeSymbol &symbol) {
  return symbol.kind == CodeSymbol::Kind::function && symbol.name.ends_with(trampolineSuffix);
}

/// Marks every block that execution can reach as live, and those of `addressTaken` as open too.
/// Returns the places that live code jumps to, but where the scan found no instruction to start.
std::vector<Pos> markLive(const Text &text, const PcReads &pcReads, ArrayRef<Pos> addressTaken,
                          Graph &graph, unsigned jobs);

/// Tells the remaining blocks apart as padding, data and dead code. Returns whether any may be
/// data.
bool markUnreached(const Text &text, Graph &graph);

/// For an object with a jump that may go anywhere: takes as live whatever could run without a
/// fault, unless the code reads it as data.
void markPossiblyLive(const Text &text, const PcReads &pcReads, Graph &graph);

} // namespace restep::analysis
