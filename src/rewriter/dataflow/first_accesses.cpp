#include "rewriter/dataflow/first_accesses.h"

namespace restep::analysis {
namespace {

Pos firstAccessIn(const Text &text, const Block &block) {
  constexpr unsigned wordsOfAnAccess = 3;
  for (Pos at = block.begin; at < block.end && !block.isRun(); ++at)
    if (isa::families.words[text.word(at) >> 23] == wordsOfAnAccess && text.starts[at] &&
        isa::isVectorMemory(text.decode(at).family()))
      return at;
  return noPos;
}

} // namespace

void FirstAccesses::find(const Text &text, const Graph &graph) {
  if (!llvm::is_contained(llvm::map_range(text.events, std::mem_fn(&Event::op)), isa::Op::s_clause))
    return;
  std::vector<BlockId> pending;
  std::vector<bool> seen(graph.blocks.size());
  auto reach = [&](BlockId id) {
    if (!seen[id])
      pending.push_back(id);
    seen[id] = true;
  };
  for (const CodeSymbol &symbol : text.symbols)
    if (symbol.kind == CodeSymbol::Kind::kernel ||
        (symbol.kind == CodeSymbol::Kind::function && symbol.isGlobal && text.object->relocatable))
      reach(graph.blockAt(symbol.begin));

  for (bool hasOpened = false; !pending.empty();) {
    const BlockId id = pending.back();
    pending.pop_back();
    if (Pos at = firstAccessIn(text, graph[id]); at != noPos) {
      all.push_back(at);
      continue;
    }
    // A callee may have no access at all, so the walk goes on behind it too.
    graph.forEachSuccessor(id, reach);
    if (!graph[id].hasTransfer())
      continue;
    const Transfer &transfer = graph.transferOf(graph[id]);
    llvm::for_each(transfer.targets, reach);
    if (transfer.isUnproved && !std::exchange(hasOpened, true))
      llvm::for_each(graph.openBlocks, reach);
  }
  llvm::sort(all);
}

} // namespace restep::analysis
