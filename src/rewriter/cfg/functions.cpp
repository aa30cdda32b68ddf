#include "rewriter/cfg/functions.h"

#include "rewriter/cfg/reachability.h"
#include "support/parallel.h"

namespace restep::analysis {
namespace {

bool isInTrampoline(const Text &text, Pos at) {
  auto after = std::ranges::upper_bound(text.symbols, at, {}, &CodeSymbol::begin);
  return after != text.symbols.begin() && at < after[-1].end && isTrampoline(after[-1]);
}

/// What holds blocks together in one function, other than falling through.
struct Ties {
  Ties(const Text &text, const Graph &graph, unsigned jobs)
      : changes(graph.blocks.size() + 1, jobs) {
    // A computed jump may land anywhere in its function. In a relocatable object, a tie to the
    // trampolines at the section's end would stretch that over them and all that lies between.
    const bool leavesTrampolines =
        llvm::any_of(graph.transfers, std::mem_fn(&Transfer::landsAnywhere));
    for (const CodeSection &section : text.sections) {
      const BlockId first = graph.blockAt(section.begin), last = graph.blockAt(section.end - 1);
      for (BlockId id = first; id <= last; ++id) {
        const Block &block = graph[id];
        if (!block.branches() || !block.isCode())
          continue;
        BlockId target = graph.directTargetOf(id),
                tied = target >= first && target <= last ? target : id;
        if (leavesTrampolines &&
            isInTrampoline(text, block.begin) != isInTrampoline(text, graph[tied].begin))
          tied = id;
        tie(id, tied);
        if (block.target != tied && block.target != noBlock)
          untied.push_back(id);
      }
    }
    for (const CodeSymbol &symbol : text.symbols)
      if (symbol.end > symbol.begin)
        tie(graph.blockAt(symbol.begin), graph.blockAt(symbol.end - 1));
  }

  void tie(BlockId first, BlockId second) {
    ++changes[std::min(first, second) + 1];
    --changes[std::max(first, second) + 1];
  }

  /// For each block, how many more ties cross its start than cross the previous block's.
  ZeroedArray<int32_t> changes;
  /// The blocks whose branch may lead to another function.
  std::vector<BlockId> untied;
};

void trimPadding(const Text &text, const Graph &graph, Function &function) {
  BlockId last = function.endBlock;
  while (last > function.firstBlock && graph[last - 1].role == Block::Role::padding)
    --last;
  function.begin = graph[function.firstBlock].begin;
  function.end = last > function.firstBlock ? graph[last - 1].end : function.begin;
  for (const CodeSymbol &symbol : text.symbolsIn(function.begin, function.end))
    function.end = std::max(function.end, symbol.end);
}

std::vector<Function> group(const Text &text, const Ties &ties, Graph &graph) {
  std::vector<Function> all;
  int32_t crossing = 0;
  for (BlockId id = 0; const CodeSection &section : text.sections) {
    const BlockId first = id, end = graph.blockAt(section.end - 1) + 1;
    for (; id < end; ++id) {
      Block &block = graph.blocks[id];
      crossing += ties.changes[id];
      if (id == first || ((block.hasSymbol || block.isCalled || block.isOpen) && !crossing &&
                          !(graph[id - 1].fallsThrough && graph[id - 1].role == Block::Role::live)))
        all.push_back({id});
      block.function = all.size() - 1;
      all.back().endBlock = id + 1;
      all.back().hasMatrix |= block.hasMatrix;
    }
  }
  for (Function &function : all)
    trimPadding(text, graph, function);
  return all;
}

} // namespace

Error Functions::forEach(unsigned jobs, llvm::function_ref<Error(uint32_t, unsigned)> body) const {
  constexpr size_t batchSize = 16;
  return parallelFor(llvm::divideCeil(all.size(), batchSize), jobs,
                     [&](size_t batch, unsigned worker) -> Error {
                       size_t end = std::min(all.size(), (batch + 1) * batchSize);
                       for (size_t index = batch * batchSize; index < end; ++index)
                         TRY(body(index, worker));
                       return Error::success();
                     });
}

Functions findFunctions(const Text &text, const PcReads &pcReads, Graph &graph, unsigned jobs) {
  Ties ties(text, graph, jobs);
  Functions functions{group(text, ties, graph)};
  std::vector<Function> &all = functions.all;

  std::vector<std::pair<uint32_t, uint32_t>> edges;
  auto add = [&](uint32_t from, uint32_t to) {
    if (from != to && (edges.empty() || edges.back() != std::pair(from, to)))
      edges.emplace_back(from, to);
  };
  functions.branchesOut = std::move(ties.untied);
  for (BlockId id : functions.branchesOut)
    add(graph[id].function, graph[graph[id].target].function);
  for (const Transfer &transfer : graph.transfers) {
    const Block &block = graph[transfer.block];
    if (!block.isCode())
      continue;
    all[block.function].hasComputedJump |= transfer.landsAnywhere;
    for (BlockId target : transfer.targets)
      add(block.function, graph[target].function);
    all[block.function].callsUnproved |= transfer.isUnproved || transfer.viaTable;
  }
  // To a compiler, a call through an address that the caller itself makes is a direct one.
  for (const PcRead &read : pcReads.all)
    if (read.kind == PcRead::Kind::target && graph[graph.blockAt(read.at)].isCode())
      add(graph[graph.blockAt(read.at)].function,
          graph[graph.blockAt(text.wordAt(read.address))].function);
  for (auto [read, target] : pcReads.escapes)
    if (graph[graph.blockAt(read)].isCode() && isFunctionEntry(text, target))
      add(graph[graph.blockAt(read)].function, graph[graph.blockAt(target)].function);
  functions.callees = Adjacency(all.size(), [&](auto edge) {
    for (auto [from, to] : edges)
      edge(from, to);
  });
  functions.callers = Adjacency(all.size(), [&](auto edge) {
    for (auto [from, to] : edges)
      edge(to, from);
  });
  return functions;
}

} // namespace restep::analysis
