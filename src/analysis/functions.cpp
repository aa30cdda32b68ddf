#include "analysis/functions.h"

namespace restep::analysis {
namespace {

/// For each block, how many more ties cross its start than cross the previous block's.
std::vector<int32_t> findTies(const Text &text, const Graph &graph) {
  std::vector<int32_t> ties(graph.blocks.size() + 1);
  auto tie = [&](BlockId first, BlockId second) {
    ++ties[std::min(first, second) + 1];
    --ties[std::max(first, second) + 1];
  };
  for (BlockId id = 0; id < graph.blocks.size(); ++id) {
    const Block &block = graph[id];
    if (!block.isCode())
      continue;
    if (block.fallsThrough && block.role == Block::Role::live)
      tie(id, id + 1);
    Pos target = block.branches() ? graph.eventsOf(id).back().target : noPos;
    if (target != noPos && &text.sectionOf(target) == &text.sectionOf(block.begin))
      tie(id, graph.blockAt(target));
  }
  for (const Landmark &landmark : text.landmarks)
    if (landmark.end > landmark.begin)
      tie(graph.blockAt(landmark.begin), graph.blockAt(landmark.end - 1));
  return ties;
}

void trimPadding(const Text &text, const Graph &graph, Function &function) {
  BlockId last = function.endBlock;
  while (last > function.firstBlock && graph[last - 1].role == Block::Role::padding)
    --last;
  function.begin = graph[function.firstBlock].begin;
  function.end = last > function.firstBlock ? graph[last - 1].end : function.begin;
  for (const Landmark &landmark : text.landmarksIn(function.begin, function.end))
    function.end = std::max(function.end, landmark.end);
}

} // namespace

Functions findFunctions(const Text &text, Graph &graph) {
  Functions functions;
  std::vector<Function> &all = functions.all;
  std::vector<int32_t> ties = findTies(text, graph);
  int32_t crossing = 0;
  Pos sectionEnd = 0;
  for (BlockId id = 0; id < graph.blocks.size(); ++id) {
    Block &block = graph.blocks[id];
    crossing += ties[id];
    bool startsSection = block.begin >= sectionEnd;
    if (startsSection)
      sectionEnd = text.sectionOf(block.begin).end;
    if (startsSection || (!crossing && (block.hasSymbol || block.isCalled || block.isOpen)))
      all.push_back({id});
    block.function = all.size() - 1;
    all.back().endBlock = id + 1;
    if (block.role == Block::Role::live && block.hasTransfer())
      all.back().hasComputedJump |= graph.transferOf(block).computed;
  }
  for (const Event &event : text.events)
    if (event.kind == isa::Class::matrix)
      all[graph[graph.blockAt(event.at)].function].hasMatrix = true;
  for (Function &function : all)
    trimPadding(text, graph, function);

  std::vector<std::pair<uint32_t, uint32_t>> edges;
  auto add = [&](uint32_t from, uint32_t to) {
    if (from != to && (edges.empty() || edges.back() != std::pair(from, to)))
      edges.emplace_back(from, to);
  };
  for (const Block &block : graph.blocks) {
    if (!block.isCode())
      continue;
    if (block.isOpen)
      add(functions.anywhere(), block.function);
    if (block.branches() && block.target != noBlock)
      add(block.function, graph[block.target].function);
    if (!block.hasTransfer())
      continue;
    for (BlockId target : graph.transferOf(block).targets)
      add(block.function, graph[target].function);
    // A jump through the link register is a return, however its value got there.
    const Transfer &transfer = graph.transferOf(block);
    if (transfer.unknown && (block.calls() || transfer.computed ||
                             text.decode(transfer.at).operand(0).code != returnAddressRegister))
      add(block.function, functions.anywhere());
  }
  functions.callees = Adjacency(all.size() + 1, [&](auto edge) {
    for (auto [from, to] : edges)
      edge(from, to);
  });
  functions.callers = Adjacency(all.size() + 1, [&](auto edge) {
    for (auto [from, to] : edges)
      edge(to, from);
  });
  return functions;
}

} // namespace restep::analysis
