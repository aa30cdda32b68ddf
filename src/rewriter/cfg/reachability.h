// Which parts of the code sections execute, and what the rest is.
#pragma once

#include "rewriter/addresses/pc_reads.h"
#include "rewriter/cfg/graph.h"

namespace restep::analysis {

/// Names a gateway for debuggers. It is no function: nothing calls it.
constexpr llvm::StringLiteral gatewaySymbol = "restep.gateway";
/// Ends the name of a function's trampolines, which are live only if their sites are.
constexpr llvm::StringLiteral trampolineSuffix = ".restep";

/// Ends the name of the code at an entry that leads on to the function itself.
constexpr llvm::StringLiteral entrySuffix = ".restep_entry";

inline bool isTrampoline(const CodeSymbol &symbol) {
  return symbol.kind == CodeSymbol::Kind::function && symbol.name.ends_with(trampolineSuffix);
}

/// Whether it holds only no-ops, or only s_code_end.
bool isPadding(const Text &text, const Block &block);

/// Whether a jump to `at` would run an instruction. A pointer to anywhere else is one to data.
bool mayBeCode(const Text &text, Pos at);

/// Marks as live every block that execution can reach from a symbol or one of `roots`, and opens
/// the roots and whatever a PC read in live code gives away.
/// Returns the places that live code jumps to, but where the scan found no instruction to start.
std::vector<Pos> markLive(const Text &text, const PcReads &pcReads, ArrayRef<Pos> roots,
                          Graph &graph, unsigned jobs);

/// Tells the remaining blocks apart as padding, data and dead code. Returns whether any may be
/// data.
bool markUnreached(const Text &text, Graph &graph);

/// For an object with a jump that may go anywhere: takes as live whatever could run without a
/// fault, unless the code reads it as data.
void markPossiblyLive(const Text &text, const PcReads &pcReads, Graph &graph);

} // namespace restep::analysis
