// Grouping blocks into functions, and working out the mode in which each block runs.
//
// Any open call may lead to any function that escapes. One extra function stands between the two
// sets, so that the edges number their sum and not their product.
#include "checker/verify/graph/program.h"

#include <numeric>

namespace restep::verify {
namespace {

using Edges = llvm::SmallVector<uint32_t, 2> Function::*;

/// Hands each value along `edges`, the greatest first, so that every function is visited once.
std::vector<unsigned> spread(ArrayRef<Function> functions, Edges edges,
                             std::vector<unsigned> values) {
  std::vector<uint32_t> sources, pending;
  for (uint32_t index = 0; index < values.size(); ++index)
    if (values[index])
      sources.push_back(index);
  std::ranges::sort(sources, std::greater(), [&](uint32_t index) { return values[index]; });
  for (uint32_t source : sources) {
    for (pending = {source}; !pending.empty();) {
      uint32_t current = pending.back();
      pending.pop_back();
      for (uint32_t next : functions[current].*edges) {
        if (values[next] < values[current]) {
          values[next] = values[current];
          pending.push_back(next);
        }
      }
    }
  }
  return values;
}

/// One forward dataflow over blocks, and over the returns of each function.
class ModeSolver {
public:
  explicit ModeSolver(Program &program)
      : program(program), blocks(program.blocks), functions(program.functions),
        reached(blocks.size() + functions.size() + 1), atReturns(functions.size() + 1) {
    std::vector<unsigned> changes(functions.size());
    for (Block &block : blocks) {
      const Pos end = block.last + (block.flow == Flow::next);
      block.keepsMode = program.walk.bankSwitches.next(block.begin, end) == end;
      program.walk.notable.forEach(block.begin, end, [&](Pos at) {
        const Form &form = program.code.formAt(at);
        block.keepsMode &= !form.changesMode;
        block.hasMatrix |= form.isMatrix;
      });
      changes[block.function] |= !block.keepsMode;
    }
    changesMode = program.greatestOfCallees(std::move(changes));
  }

  void run() {
    for (const Entry &entry : program.walk.entries)
      if (entry.kernel && program.isReached(entry.at))
        spreadFrom(program.blockAt(entry.at), Mode::atEntryOf(entry.kernel->descriptor));
    for (const Function &function : functions)
      if (function.exported)
        spreadFrom(function.entry, {.mayReplay = true});
    // Linkers leave callers behind that nothing calls. They must not blur what does run.
    isDeadCode = true;
    for (BlockId id = 0; id < blocks.size(); ++id)
      if (!reached[id] && blocks[id].isEntry)
        spreadFrom(id, {.mayReplay = true});
    for (BlockId id = 0; id < blocks.size(); ++id)
      if (!reached[id])
        spreadFrom(id, {.mayReplay = true});
  }

private:
  uint32_t returnOf(uint32_t function) const { return blocks.size() + function; }
  uint32_t anyEntry() const { return blocks.size() + functions.size(); }
  Mode &modeOf(uint32_t id) {
    return id < blocks.size() ? blocks[id].mode : atReturns[id - blocks.size()];
  }

  void arrive(uint32_t id, Mode mode) {
    if (isDeadCode && reached[id] && id < blocks.size() && functions[blocks[id].function].mayRun)
      return;
    Mode joined = reached[id] ? modeOf(id).joined(mode) : mode;
    if (reached[id] && joined == modeOf(id))
      return;
    reached[id] = true;
    modeOf(id) = joined;
    pending.push_back(id);
  }

  void spreadFrom(BlockId start, Mode initial) {
    for (arrive(start, initial); !pending.empty();) {
      uint32_t id = pending.pop_back_val();
      Mode mode = modeOf(id);
      if (id < blocks.size()) {
        leave(id, mode);
      } else if (id == anyEntry()) {
        for (uint32_t function : functions[program.anyFunction()].callees)
          arrive(functions[function].entry, mode);
      } else {
        const Function &function = functions[id - blocks.size()];
        for (BlockId point : function.returnPoints)
          arrive(point, mode);
        for (uint32_t earlier : function.continuedFrom)
          arrive(returnOf(earlier), mode);
        if (function.escapes)
          arrive(returnOf(program.anyFunction()), mode);
      }
    }
  }

  void leave(BlockId id, Mode mode) {
    const Block &block = blocks[id];
    if (!block.keepsMode)
      mode = program.modeAfter(program.code[block.last], program.modeAt(block.last));
    const Indirect *indirect = program.indirectOf(block);
    bool isOpen = indirect && indirect->isOpen;
    // A callee that leaves the mode alone returns each caller's own, and not the join of them all.
    bool keepsMode = !block.calls() || isOpen || (!indirect && block.target == noBlock);
    program.forEachCallee(id, [&](BlockId callee) {
      arrive(callee, mode);
      keepsMode |= !changesMode[blocks[callee].function];
    });
    if (keepsMode)
      program.forEachSuccessor(id, [&](BlockId next) { arrive(next, mode); });
    if (isOpen && !indirect->isReturn)
      arrive(anyEntry(), mode);
    if (isOpen && !block.calls() && mayBeChanged(block.function))
      arrive(returnOf(block.function), mode);
  }

  /// Whether some caller may see another mode at its return than at its call.
  bool mayBeChanged(uint32_t function) const {
    return changesMode[function] || !functions[function].continuedFrom.empty();
  }

  const Program &program;
  LargeVector<Block> &blocks;
  const std::vector<Function> &functions;
  std::vector<bool> reached;
  std::vector<Mode> atReturns; ///< Of each function, and then at any entry.
  std::vector<unsigned> changesMode;
  llvm::SmallVector<uint32_t, 64> pending;
  bool isDeadCode = false;
};

} // namespace

std::vector<unsigned> Program::greatestOfCallees(std::vector<unsigned> values) const {
  return spread(functions, &Function::callers, std::move(values));
}

std::vector<unsigned> Program::greatestOfCallers(std::vector<unsigned> values) const {
  return spread(functions, &Function::callees, std::move(values));
}

void Program::claim(uint32_t function) {
  llvm::SmallVector<BlockId, 32> pending = {functions[function].entry};
  while (!pending.empty()) {
    forEachSuccessor(pending.pop_back_val(), [&](BlockId successor) {
      uint32_t &owner = blocks[successor].function;
      if (owner == ~0u) {
        owner = function;
        pending.push_back(successor);
      } else if (auto &earlier = functions[owner].continuedFrom;
                 owner != function && (earlier.empty() || earlier.back() != function)) {
        functions[function].callees.push_back(owner);
        earlier.push_back(function);
      }
    });
  }
}

void Program::linkFunctions() {
  functions.emplace_back();
  for (BlockId id = 0; id < blocks.size(); ++id) {
    const Block &block = blocks[id];
    auto link = [&](uint32_t callee) {
      functions[block.function].callees.push_back(callee);
      if (block.calls() && block.fallsThrough)
        functions[callee].returnPoints.push_back(id + 1);
    };
    forEachCallee(id, [&](BlockId callee) { link(blocks[callee].function); });
    if (const Indirect *indirect = indirectOf(block);
        indirect && indirect->isOpen && !indirect->isReturn) {
      link(anyFunction());
      if (!block.calls())
        functions.back().continuedFrom.push_back(block.function);
    }
  }
  for (uint32_t index = 0; index < functions.size(); ++index) {
    Function &function = functions[index];
    if (function.escapes)
      functions.back().callees.push_back(index);
    function.exported |= function.escapes && object.relocatable && !function.isKernel;
    std::ranges::sort(function.callees);
    function.callees.erase(llvm::unique(function.callees), function.callees.end());
    for (uint32_t callee : function.callees)
      functions[callee].callers.push_back(index);
  }
}

void Program::findWhatRuns() {
  std::vector<unsigned> allocations(functions.size()), unseen(functions.size());
  for (const Entry &entry : walk.entries) {
    if (!entry.kernel || !isReached(entry.at))
      continue;
    const object::Descriptor &descriptor = entry.kernel->descriptor;
    uint32_t index = blocks[blockAt(entry.at)].function;
    allocations[index] = std::max<unsigned>(
        allocations[index],
        descriptor.dynamicVgprs() ? registerCount : firstVgpr + descriptor.vgprs());
    unseen[index] |= descriptor.dynamicStack();
  }
  for (auto [index, function] : llvm::enumerate(functions))
    if (function.exported)
      allocations[index] = unseen[index] = registerCount;
  allocations = greatestOfCallers(std::move(allocations));
  unseen = greatestOfCallers(std::move(unseen));
  for (auto [index, function] : llvm::enumerate(functions)) {
    function.allocationEnd = allocations[index];
    function.mayRun = allocations[index];
    function.keepsConvention = unseen[index] || !function.mayRun;
  }
}

void Program::formFunctions() {
  auto startAt = [&](BlockId id) -> Function & {
    if (blocks[id].function == ~0u) {
      blocks[id].function = functions.size();
      functions.push_back({id});
    }
    return functions[blocks[id].function];
  };
  for (const Entry &entry : walk.entries) {
    if (!isReached(entry.at))
      continue;
    Function &function = startAt(blockAt(entry.at));
    function.isKernel |= entry.kernel != nullptr;
    function.escapes |= entry.escapes;
    function.exported |= entry.exported;
  }
  for (BlockId id = 0; id < blocks.size(); ++id)
    if (blocks[id].isEntry)
      startAt(id);
  for (uint32_t index = 0; index < functions.size(); ++index) {
    functions[index].exported &= !functions[index].isKernel;
    claim(index);
  }
  for (BlockId id = 0; id < blocks.size(); ++id) {
    if (blocks[id].function == ~0u) {
      startAt(id);
      claim(functions.size() - 1);
    }
  }
  linkFunctions();
  findWhatRuns();
  ModeSolver(*this).run();
  sourcesOfSetregs.clear();
  hasFinalModes = true;
}

} // namespace restep::verify
