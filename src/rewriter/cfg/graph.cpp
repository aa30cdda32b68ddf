#include "rewriter/cfg/graph.h"

#include "support/parallel.h"

namespace restep::analysis {
namespace {

using isa::Class;
using isa::Op;

/// Cuts a long run, but never between a MODE write and what must stand next to it.
Pos cutAfter(const Text &text, Pos begin, Pos end) {
  Pos cut = text.starts.next(begin + maxBlockWords, end);
  auto binds = [&](Pos at) {
    Pos start = text.starts.previous(begin, at);
    isa::Scanned previous = isa::scan(text.bytesAt(start), text.limit() - start);
    return previous.op == Op::v_nop || previous.kind == Class::modeWrite ||
           previous.kind == Class::getPc;
  };
  for (unsigned tries = 0; tries < 16 && cut < end && binds(cut); ++tries)
    cut = text.starts.next(cut + 1, end);
  return cut;
}

} // namespace

void Graph::split(const Text &scanned, ArrayRef<Pos> labels, unsigned jobs) {
  *this = {};
  text = &scanned;
  events = scanned.events;
  findLeaders(labels);
  std::vector<Range> ranges = batches();
  cutLongBlocks(ranges, jobs);
  leaders.index();

  blocks = ZeroedArray<Block>(leaders.rank(scanned.limit()));
  std::vector<std::vector<BlockId>> found(ranges.size());
  parallelDo(ranges.size(), jobs,
             [&](size_t index, unsigned) { fillBlocks(ranges[index], found[index]); });
  for (const std::vector<BlockId> &part : found)
    llvm::append_range(irregular, part);

  for (const CodeSymbol &symbol : scanned.symbols) {
    Block &block = blocks[blockAt(symbol.begin)];
    block.startsKernel |= symbol.kind == CodeSymbol::Kind::kernel;
    block.hasSymbol |= symbol.kind != CodeSymbol::Kind::data;
  }
  for (BlockId id : irregular) {
    Block &block = blocks[id];
    if (block.calls() || block.exit == Class::trap)
      block.fallsThrough = block.end < text->sectionOf(block.begin).end && continuesAfter(id);
    if (block.hasTransfer())
      addTransfer(id);
  }
}

void Graph::findLeaders(ArrayRef<Pos> labels) {
  leaders = text->starts & text->directTargets;
  auto lead = [&](Pos at) {
    if (at != noPos && text->starts[at])
      leaders.set(at);
  };
  llvm::for_each(labels, lead);
  for (const CodeSection &section : text->sections)
    lead(section.begin);
  for (const CodeSymbol &symbol : text->symbols) {
    lead(symbol.begin);
    if (symbol.kind == CodeSymbol::Kind::data)
      lead(symbol.end);
  }
  for (const Event &event : events) {
    if (event.isRun())
      lead(event.at);
    if (event.endsBlock())
      lead(event.end());
  }
}

/// Whole blocks of one section each.
std::vector<Range> Graph::batches() const {
  std::vector<Range> ranges;
  for (const CodeSection &section : text->sections)
    for (Pos at = section.begin; at < section.end; at = ranges.back().second)
      ranges.emplace_back(at, leaders.next(at + batchWords, section.end));
  return ranges;
}

void Graph::cutLongBlocks(ArrayRef<Range> ranges, unsigned jobs) {
  std::vector<std::vector<Pos>> cuts(ranges.size());
  parallelDo(ranges.size(), jobs, [&](size_t index, unsigned) {
    for (auto [at, limit] = ranges[index]; at < limit;) {
      Pos end = leaders.next(at + 1, limit);
      while (end - at > 2 * maxBlockWords) {
        // The scan has long since left the cache.
        text->prefetch(std::min(at + 8 * maxBlockWords, end));
        at = cutAfter(*text, at, end);
        if (at < end)
          cuts[index].push_back(at);
      }
      at = end;
    }
  });
  for (const std::vector<Pos> &part : cuts)
    for (Pos cut : part)
      leaders.set(cut);
}

/// Adds the irregular ones to `found`.
void Graph::fillBlocks(Range range, std::vector<BlockId> &found) {
  auto [at, limit] = range;
  const Pos sectionEnd = text->sectionOf(at).end;
  const Event *event = text->eventsIn(at, limit).begin();
  // Read last, so that the cache misses overlap.
  std::vector<std::pair<Block *, Pos>> lastSwitches;
  for (BlockId id = blockAt(at); at < limit; at = blocks[id++].end) {
    Block block{at, leaders.next(at + 1, limit), static_cast<uint32_t>(event - events.begin())};
    for (; event != events.end() && event->at < block.end; ++event) {
      block.exit = event->endsBlock() ? event->kind : Class::plain;
      block.readsPc |= event->kind == Class::getPc || event->kind == Class::pcPrefetch;
      block.hasMatrix |= event->kind == Class::matrix;
      block.writesMode |= event->kind == Class::modeWrite;
    }
    block.fallsThrough = block.end < sectionEnd &&
                         (block.exit == Class::plain || block.exit == Class::conditionalBranch ||
                          block.exit == Class::invalid);
    if (block.branches())
      block.target = blockStarting(event[-1].target);
    if (block.branches()
            ? block.target == noBlock
            : block.hasTransfer() || block.exit == Class::trap || block.exit == Class::invalid)
      found.push_back(id);
    if (Pos last = text->bankSwitches.previous(at, block.end); last != noPos) {
      block.switchesBanks = true;
      lastSwitches.emplace_back(&blocks[id], last);
    }
    blocks[id] = block;
  }
  for (auto [block, last] : lastSwitches)
    block->lastBanks = text->word(last);
}

/// A compiler may put nothing at all after a call or a trap that does not return.
bool Graph::continuesAfter(BlockId id) const {
  BlockId next = id + 1;
  const Pos at = text->skipNoOps(blocks[next].begin, blocks[next].end);
  if (at == blocks[next].end && next + 1 < blocks.size() && blocks[next + 1].begin == at)
    ++next;
  constexpr uint16_t abortTrap = 2;
  bool aborts =
      blocks[id].exit == Class::trap && uint16_t(text->word(blocks[id].end - 1)) == abortTrap;
  if (blocks[next].exit == Class::padding || (aborts && blocks[next].exit == Class::invalid))
    return false;
  return !(aborts && blocks[next].hasSymbol) && !blocks[next].startsKernel;
}

void Graph::addTransfer(BlockId id) {
  const Event &event = lastEventOf(id);
  blocks[id].target = transfers.size();
  Transfer &transfer = transfers.emplace_back(Transfer{id, event.at});
  if (BlockId callee = blockStarting(event.target); callee != noBlock)
    transfer.targets.push_back(callee);
  else
    transfer.unknown = event.kind == Class::call;
}

bool Graph::isContinuation(BlockId id) const {
  return llvm::none_of(text->symbolsIn(blocks[id].begin, blocks[id].begin + 1),
                       [](const CodeSymbol &symbol) { return symbol.isGlobal; });
}

void Graph::link(unsigned jobs) {
  auto forEachEdge = [&](auto add) {
    for (BlockId id = 0; id < blocks.size(); ++id)
      if (blocks[id].isCode())
        forEachSuccessor(id, [&](BlockId to) { add(to, id); });
  };
  predecessors = Adjacency(blocks.size(), forEachEdge, jobs);
  linkCalls();
}

void Graph::linkCalls() {
  calls.clear();
  for (uint32_t index = 0; index < transfers.size(); ++index) {
    const Block &from = blocks[transfers[index].block];
    if (!from.calls() || !from.isCode())
      continue;
    for (BlockId callee : transfers[index].targets) {
      if (from.role == Block::Role::dead && blocks[callee].role != Block::Role::dead)
        continue;
      blocks[callee].isCalled = true;
      calls.emplace_back(callee, index);
    }
  }
  llvm::sort(calls);
}

void Graph::open(BlockId id) {
  if (!blocks[id].isOpen)
    openBlocks.push_back(id);
  blocks[id].isOpen = true;
}

} // namespace restep::analysis
