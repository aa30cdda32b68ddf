#include "rewriter/cfg/reachability.h"

#include "support/parallel.h"

namespace restep::analysis {
namespace {

using isa::Class;
using Role = Block::Role;

/// The register pair of a block that only adds a constant to it and jumps there.
std::optional<isa::Operand> gatewayPairOf(const Text &text, const Block &block) {
  if (block.exit != Class::indirectJump || block.end - block.begin > 4)
    return std::nullopt;
  isa::Inst add = text.decode(block.begin);
  if (add.op != isa::Op::s_add_nc_u64 || block.begin + add.size + 1 != block.end ||
      add.operand(0) != add.operand(1) || text.decode(block.end - 1).operand(0) != add.operand(0))
    return std::nullopt;
  return add.operand(0);
}

/// Several far jumps can share one gateway: each reads the PC and branches to it. Taken literally,
/// each would seem to lead to the targets of all.
void bypassGateway(const Text &text, const PcReads &pcReads, Graph &graph, BlockId id) {
  Block &block = graph.blocks[id];
  ArrayRef<Event> events = graph.eventsOf(id);
  if (block.exit != Class::branch || block.target == noBlock || events.size() < 2 ||
      events.end()[-2].kind != Class::getPc || events.end()[-2].end() != events.back().at)
    return;
  Block &gateway = graph.blocks[block.target];
  const PcRead &read = *pcReads.find(events.end()[-2].at);
  BlockId target = graph.blockStarting(text.wordAt(read.address));
  if (read.kind != PcRead::Kind::target || target == noBlock ||
      gatewayPairOf(text, gateway) != text.decode(read.at).operand(0))
    return;
  if (gateway.role == Role::unreached)
    gateway.role = Role::gateway;
  block.target = target;
  block.isRerouted = true;
}

/// Follows the plain branches among the blocks from `first` up to `end`, mostly in order of
/// position, which suits the cache. Adds to `unfinished` the live blocks that may lead elsewhere
/// too.
void markWithin(Graph &graph, BlockId first, BlockId end, std::vector<BlockId> &unfinished) {
  Block *blocks = graph.blocks.data();
  std::vector<BlockId> passed; // Live, but behind the cursor.
  for (BlockId cursor = first; cursor < end || !passed.empty();) {
    BlockId id = passed.empty() ? cursor++ : passed.back();
    if (!passed.empty())
      passed.pop_back();
    const Block block = blocks[id];
    if (block.role != Role::live)
      continue;
    bool isDone = !block.readsPc && !block.hasTransfer();
    auto reach = [&](BlockId next) {
      if (next < first || next >= end) {
        isDone = false;
        return;
      }
      if (next < cursor && blocks[next].role != Role::live)
        passed.push_back(next);
      blocks[next].role = Role::live;
    };
    if (block.branches() && isDone)
      reach(block.target);
    if (block.fallsThrough)
      reach(id + 1);
    if (!isDone)
      unfinished.push_back(id);
  }
}

/// Cuts the blocks into shares of about equal size, each of which starts at a symbol.
std::vector<BlockId> sharesOf(const Text &text, const Graph &graph) {
  std::vector<BlockId> cuts = {0};
  Pos last = 0;
  for (const CodeSymbol &symbol : text.symbols)
    if (symbol.begin - last >= batchWords)
      cuts.push_back(graph.blockAt(last = symbol.begin));
  cuts.push_back(graph.blocks.size());
  return cuts;
}

} // namespace

bool isPadding(const Text &text, const Block &block) {
  if (block.exit != Class::plain)
    return block.exit == Class::padding;
  return text.skipNoOps(block.begin, block.end) == block.end;
}

bool mayBeCode(const Text &text, Pos at) {
  Pos end = text.sectionOf(at).end;
  bool starts = text.starts[at];
  at = text.skipNoOps(at, end);
  Class kind = at < end ? text.decode(at).info().kind : Class::padding;
  return starts && kind != Class::padding && kind != Class::invalid;
}

std::vector<Pos> markLive(const Text &text, const PcReads &pcReads, ArrayRef<Pos> roots,
                          Graph &graph, unsigned jobs) {
  std::vector<Pos> missed;
  std::vector<BlockId> pending;
  auto reach = [&](BlockId id) {
    if (graph[id].role != Role::live)
      pending.push_back(id);
    graph.blocks[id].role = Role::live;
  };
  auto reachWord = [&](Pos at, bool open) {
    if (BlockId id = graph.blockStarting(at); id != noBlock) {
      if (open)
        graph.open(id);
      reach(id);
    } else if (at != noPos) {
      missed.push_back(at);
    }
  };

  for (const CodeSymbol &symbol : text.symbols)
    if (symbol.kind != CodeSymbol::Kind::data && symbol.name != gatewaySymbol &&
        !isTrampoline(symbol))
      reachWord(symbol.begin, false);
  for (Pos at : roots)
    reachWord(at, true);

  std::vector<BlockId> cuts = sharesOf(text, graph);
  std::vector<std::vector<BlockId>> unfinished(cuts.size() - 1);
  parallelDo(unfinished.size(), jobs, [&](size_t index, unsigned) {
    markWithin(graph, cuts[index], cuts[index + 1], unfinished[index]);
  });
  pending.clear();
  for (const std::vector<BlockId> &part : unfinished)
    llvm::append_range(pending, part);

  while (!pending.empty()) {
    BlockId id = pending.back();
    pending.pop_back();
    const Block &block = graph[id];
    if (block.readsPc) {
      for (const Event &event : graph.eventsOf(id)) {
        const PcRead *read = event.kind == Class::getPc ? pcReads.find(event.at) : nullptr;
        if (read && read->kind == PcRead::Kind::target)
          reachWord(text.wordAt(read->address), false);
        else if (read)
          for (auto [from, to] :
               std::ranges::equal_range(pcReads.escapes, event.at, {}, &std::pair<Pos, Pos>::first))
            if (mayBeCode(text, to))
              reachWord(to, true);
      }
      bypassGateway(text, pcReads, graph, id);
    }
    if (block.exit == Class::call || (block.branches() && block.target == noBlock))
      reachWord(graph.lastEventOf(id).target, false);
    else if (block.hasTransfer())
      llvm::for_each(graph.transferOf(block).targets, reach);
    graph.forEachSuccessor(id, reach);
  }
  llvm::sort(missed);
  return missed;
}

bool markUnreached(const Text &text, Graph &graph) {
  std::span<Block> blocks = graph.blocks;
  bool holdsData = false;
  Pos covered = 0;
  for (const CodeSymbol &symbol : text.symbols) {
    if (symbol.kind != CodeSymbol::Kind::data)
      continue;
    holdsData = true;
    for (Pos at = std::max(covered, symbol.begin); at < symbol.end; at = covered) {
      Block &block = blocks[graph.blockAt(at)];
      covered = block.end;
      if (block.role == Role::unreached)
        block.role = Role::data;
    }
  }

  for (BlockId first = 0; first < blocks.size(); ++first) {
    if (blocks[first].role != Role::unreached)
      continue;
    if (isPadding(text, blocks[first])) {
      blocks[first].role = Role::padding;
      continue;
    }
    BlockId last = first;
    bool decodes = blocks[first].exit != Class::invalid;
    while (last + 1 < blocks.size() && blocks[last + 1].role == Role::unreached &&
           blocks[last + 1].begin == blocks[last].end && blocks[last + 1].exit != Class::padding &&
           (blocks[last].fallsThrough || !isPadding(text, blocks[last + 1])))
      decodes &= blocks[++last].exit != Class::invalid;
    holdsData |= !decodes || blocks[last].exit == Class::plain;
    for (BlockId id = first; id <= last; ++id)
      blocks[id].role = decodes ? Role::dead : Role::data;
  }
  return holdsData;
}

void markPossiblyLive(const Text &text, const PcReads &pcReads, Graph &graph) {
  std::span<Block> blocks = graph.blocks;
  Bitmap tables(text.limit());
  for (const PcRead &read : pcReads.all)
    if (Pos at = text.wordHolding(read.address); at != noPos && read.readsCode)
      tables.set(at);
  for (const CodeSymbol &symbol : text.symbols)
    if (symbol.kind == CodeSymbol::Kind::data)
      tables.set(symbol.begin);

  // Backwards, since code runs without a fault only if what it falls into does.
  for (BlockId id = blocks.size(); id--;) {
    Block &block = blocks[id];
    if (block.role != Role::dead && block.role != Role::data && block.role != Role::padding)
      continue;
    bool ends = block.exit != Class::plain || (block.fallsThrough && blocks[id + 1].isCode());
    bool isTable = block.exit == Class::plain && tables.next(block.begin, block.end) != block.end;
    if (!block.isRun() && ends && !isTable &&
        (block.role != Role::padding || !blocks[id + 1].hasSymbol))
      block.role = Role::live;
    else if (block.role == Role::dead)
      block.role = Role::data;
    if (block.role == Role::live && block.fallsThrough && !blocks[id + 1].isCode())
      block.fallsThrough = false;
  }
}

} // namespace restep::analysis
