// The units in which code is rewritten and moved.
//
// A function here is the shortest range that no branch, fall-through or symbol crosses. That is
// usually one function of the source, but hand-written code may tie several together.
#pragma once

#include "rewriter/addresses/pc_reads.h"
#include "rewriter/cfg/graph.h"

namespace restep::analysis {

struct Function {
  BlockId firstBlock = 0, endBlock = 0;
  Pos begin = 0, end = 0; ///< Without the padding that follows.
  bool hasComputedJump = false, hasMatrix = false;
  bool callsUnproved = false; ///< It may call or jump to any open block.
};

struct Functions {
  /// Calls `body(function, worker)` for every function, on `jobs` threads.
  Error forEach(unsigned jobs, llvm::function_ref<Error(uint32_t, unsigned)> body) const;

  std::vector<Function> all; ///< By position.
  /// Between functions: known calls and jumps, and the making of an address.
  Adjacency callers, callees;
  /// The blocks whose direct branch may lead to another function, as in another section.
  std::vector<BlockId> branchesOut;
};

/// Also sets Block::function.
Functions findFunctions(const Text &text, const PcReads &pcReads, Graph &graph, unsigned jobs);

} // namespace restep::analysis
