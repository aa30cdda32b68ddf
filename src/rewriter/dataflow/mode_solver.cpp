// The modes at the entry of every block.
//
// They flow from each kernel's launch and each unseen caller, and only ever lose knowledge, so the
// order of the work does not change the result. Each function is therefore first solved on its own,
// in parallel. What flows between functions follows on one thread.
#include "rewriter/dataflow/modes.h"
#include "support/parallel.h"

namespace restep::analysis {

/// The nodes are the blocks, then each function's returns, then all unresolved transfers as one.
class ModeFlow::Solver {
public:
  Solver(ModeFlow &flow, const Functions &functions)
      : flow(flow), text(*flow.text), graph(*flow.graph), functions(functions),
        unresolved(graph.blocks.size() + functions.all.size()), states(unresolved + 1) {
    // Without a write of the scheduling mode, nothing here runs as an expert.
    if (!text.writesSchedulingMode)
      convention.set(Modes::expertScheduling, 0);
    followers = Adjacency(functions.all.size() + 1, [&](auto add) { listFollowers(add); });
  }

  void solve(unsigned jobs) {
    flow.atEntry.reserve(unresolved + 1);
    faultIn(flow.atEntry.data(), (unresolved + 1) * sizeof(Modes), PageUse::write, jobs);
    flow.atEntry.resize(unresolved + 1);
    seed();
    // The second round is for the functions that kernels call.
    for (int round = 0; round < 2; ++round) {
      std::vector<std::vector<BlockId>> unfinished(workersFor(functions.all.size(), jobs));
      llvm::cantFail(functions.forEach(jobs, [&](uint32_t function, unsigned worker) {
        solveWithin(functions.all[function], unfinished[worker]);
        return Error::success();
      }));
      llvm::erase_if(pending, [&](uint32_t node) { return node < graph.blocks.size(); });
      for (const std::vector<BlockId> &part : unfinished)
        for (BlockId id : part)
          leave(id);
    }
    drain();

    for (BlockId id = 0; id < graph.blocks.size(); ++id) {
      if (states[id] == State::unreached && graph[id].isCode()) {
        flowTo(id, convention);
        drain();
      }
    }
  }

private:
  enum class State : uint8_t { unreached, changed, passedOn };

  uint32_t returnsOf(uint32_t function) const { return graph.blocks.size() + function; }

  /// Where the modes at each function's returns, and those of unresolved transfers, go next.
  void listFollowers(auto add) const {
    for (BlockId id : graph.openBlocks) {
      add(functions.all.size(), id);
      add(graph[id].function, unresolved);
    }
    for (BlockId id : functions.branchesOut)
      add(graph[graph[id].target].function, returnsOf(graph[id].function));
    for (BlockId id : graph.irregular)
      if (graph[id].branches() && graph[id].role == Block::Role::live)
        add(functions.all.size(), returnsOf(graph[id].function));
    for (const Transfer &transfer : graph.transfers) {
      const Block &block = graph[transfer.block];
      if (block.role != Block::Role::live || (block.calls() && !block.fallsThrough))
        continue;
      uint32_t next = block.calls() ? transfer.block + 1 : returnsOf(block.function);
      for (BlockId target : transfer.targets)
        add(graph[target].function, next);
      if (transfer.isUnproved)
        add(functions.all.size(), next);
    }
  }

  void seed() {
    for (const CodeSymbol &symbol : text.symbols) {
      BlockId id = graph.blockAt(symbol.begin);
      if (symbol.kind == CodeSymbol::Kind::kernel) {
        Modes launch;
        launch.set(0xffff, text.object->kernels[symbol.kernel].descriptor.rsrc1 >> 12 & 0xff);
        join(id, launch);
      } else if (graph[id].hasSymbol && !graph[id].startsKernel && graph.isEntry(id) &&
                 (!graph[id].isCalled || text.object->relocatable)) {
        join(id, convention);
      }
    }
    flowTo(unresolved, convention);
    for (BlockId id : graph.openBlocks)
      join(id, convention);
  }

  /// Returns whether the node has anything new to pass on.
  [[gnu::always_inline]] bool join(uint32_t node, Modes modes) {
    if (states[node] == State::unreached)
      flow.atEntry[node] = modes;
    else if (!flow.atEntry[node].merge(modes))
      return false;
    states[node] = State::changed;
    return true;
  }

  /// Goes through a function once, in order. Adds to `unfinished` the blocks that it cannot
  /// finish: those that lead out of it, and those that a loop has changed since.
  void solveWithin(const Function &function, std::vector<BlockId> &unfinished) {
    const BlockId first = function.firstBlock, end = function.endBlock;
    for (BlockId id = first; id < end; ++id) {
      if (states[id] != State::changed)
        continue;
      states[id] = State::passedOn;
      const Block block = graph[id];
      if (block.hasTransfer() || (block.fallsThrough && id + 1 == end) ||
          (block.branches() && block.target - first >= end - first)) {
        unfinished.push_back(id);
        continue;
      }
      Modes modes = after(id, block);
      graph.forEachSuccessor(id, [&](BlockId next) __attribute__((always_inline)) {
        if (join(next, modes) && next <= id)
          unfinished.push_back(next);
      });
    }
  }

  [[gnu::always_inline]] Modes after(BlockId id, const Block &block) const {
    if (block.writesMode || (id && graph[id - 1].writesMode) || !flow.anywhereIn.empty())
      return flow.before(id, block.end);
    Modes modes = flow.atEntry[id];
    if (block.switchesBanks)
      modes.banks = {block.lastBanks};
    return modes;
  }

  void flowTo(uint32_t node, Modes modes) {
    if (join(node, modes))
      pending.push_back(node);
  }

  void drain() {
    while (!pending.empty()) {
      uint32_t node = pending.back();
      pending.pop_back();
      if (node < graph.blocks.size())
        leave(node);
      else
        for (uint32_t follower : followers[node - graph.blocks.size()])
          flowTo(follower, flow.atEntry[node]);
    }
  }

  void leave(BlockId id) {
    const Block &block = graph[id];
    Modes modes = after(id, block);
    if (!block.calls() || block.role != Block::Role::live)
      graph.forEachSuccessor(id, [&](BlockId next) { flowTo(next, modes); });
    if (!block.hasTransfer() || block.role != Block::Role::live)
      return;
    const Transfer &transfer = graph.transferOf(block);
    if (block.calls())
      for (BlockId callee : transfer.targets)
        flowTo(callee, modes);
    else if (transfer.returns || transfer.unknown)
      flowTo(returnsOf(block.function), modes);
    if (transfer.unknown)
      flowTo(unresolved, modes);
    if (transfer.landsAnywhere)
      landAnywhere(block.function, modes);
  }

  void landAnywhere(uint32_t function, const Modes &modes) {
    flow.anywhereIn.resize(functions.all.size());
    std::optional<Modes> &landing = flow.anywhereIn[function];
    if (landing && !landing->merge(modes))
      return;
    landing = landing.value_or(modes);
    for (BlockId id = functions.all[function].firstBlock; id < functions.all[function].endBlock;
         ++id)
      if (graph[id].isCode()) {
        // Its exit has changed even if its entry has not.
        join(id, modes);
        states[id] = State::changed;
        pending.push_back(id);
      }
  }

  ModeFlow &flow;
  const Text &text;
  const Graph &graph;
  const Functions &functions;
  const uint32_t unresolved;
  /// What a function may assume of a caller that we cannot see: banks 0.
  Modes convention;
  Adjacency followers;
  ZeroedArray<State> states;
  std::vector<uint32_t> pending;
};

void ModeFlow::solve(const Text &scanned, const Graph &linked, const Functions &functions,
                     unsigned jobs) {
  text = &scanned;
  graph = &linked;
  Solver(*this, functions).solve(jobs);
}

} // namespace restep::analysis
