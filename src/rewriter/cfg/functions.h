// The units in which code is rewritten and moved.
//
// A function here is the shortest range that no branch, fall-through or symbol crosses. That is
// usually one function of the source, but hand-written code may tie several together.
#pragma once

#include "rewriter/cfg/graph.h"

namespace restep::analysis {

struct Function {
  BlockId firstBlock = 0, endBlock = 0;
  Pos begin = 0, end = 0; ///< Without the padding that follows.
  bool hasComputedJump = false, hasMatrix = false;
};

struct Functions {
  /// Stands for every unresolved transfer's target, in `callers` and `callees`.
  uint32_t anywhere() const { return all.size(); }

  /// Calls `body(function, worker)` for every function, on `jobs` threads.
  Error forEach(unsigned jobs, llvm::function_ref<Error(uint32_t, unsigned)> body) const;

  std::vector<Function> all; ///< By position.
  /// Between functions: calls, and jumps from one to another.
  Adjacency callers, callees;
};

/// Also sets Block::function.
Functions findFunctions(const Text &text, Graph &graph, unsigned jobs);

} // namespace restep::analysis
