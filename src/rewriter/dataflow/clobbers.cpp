#include "rewriter/dataflow/clobbers.h"

#include "rewriter/dataflow/convention.h"

#include <llvm/ADT/SetVector.h>

namespace restep::analysis {

/// The temporaries that are live across a call that may lead here by name.
isa::RegisterSet Clobbers::keptByCallers() {
  constexpr size_t callerLimit = 256;
  const Graph &graph = program.graph;
  llvm::SmallSetVector<uint32_t, 8> chain;
  chain.insert(function);
  for (size_t next = 0; next < chain.size() && chain.size() <= callerLimit; ++next)
    chain.insert_range(program.functions.callers[chain[next]]);
  if (chain.size() > callerLimit)
    return isa::RegisterSet::all();

  isa::RegisterSet kept;
  auto isInChain = [&](BlockId callee) { return chain.contains(graph[callee].function); };
  for (uint32_t caller : chain) {
    const Function &code = program.functions.all[caller];
    for (BlockId id = code.firstBlock; id < code.endBlock; ++id) {
      const Block &block = graph[id];
      if (!block.calls() || !block.isCode() || !block.fallsThrough)
        continue;
      // An address that the caller made and then parked is unproved to us, but not to LLVM.
      const Transfer &call = graph.transferOf(block);
      if ((call.unknown && caller != function) || llvm::any_of(call.targets, isInChain))
        kept.merge(liveness.before(id + 1, block.end).active);
    }
  }
  return kept;
}

void Clobbers::moveTo(Pos at) {
  if (std::exchange(function, program.functionIndexAt(at)) == program.functionIndexAt(at))
    return;
  const Function &code = program.functions.all[function];
  registers.emplace(program, code);
  isLeaf = true;
  for (BlockId id = code.firstBlock; id < code.endBlock; ++id)
    isLeaf &= !program.graph[id].calls() && !program.graph[id].startsKernel;
  isLeaf &= !code.callsUnproved && program.functions.callees[function].empty();

  isa::RegisterSet kept = keptByCallers();
  if (hasCompiledPrologue(program.text, code.begin))
    kept.subtract(registers->written);
  allowed = convention::temporaries();
  allowed.subtract(kept);
}

isa::RegisterSet Clobbers::freeAt(Pos at) {
  moveTo(at);
  isa::RegisterSet free = allowed;
  free.subtract(liveness.before(at).active);
  if (isLeaf && program.functions.callers[function].empty() &&
      !registers->reached.overlaps(convention::workItemIds))
    free.add(convention::workItemIds);
  return free;
}

bool Clobbers::isFramelessLeaf(Pos at) {
  moveTo(at);
  return isLeaf && !registers->reached.has(convention::stackPointer);
}

unsigned Clobbers::certainVgprs(Pos at) {
  moveTo(at);
  return convention::certainVgprs(registers->leastVgprs);
}

} // namespace restep::analysis
