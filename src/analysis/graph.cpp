#include "analysis/graph.h"

#include "isa/encode.h"

namespace restep::analysis {
namespace {

using isa::Class;
using isa::Op;

bool endsBlock(Class kind) { return kind != Class::plain && kind <= Class::addPc; }

/// Cuts a long run, but never between a MODE write and what must stand next to it.
Pos cutAfter(const Text &text, Pos begin, Pos end) {
  Pos cut = text.starts.next(begin + maxBlockWords, end);
  auto binds = [&](Pos at) {
    isa::Inst previous = text.decode(text.starts.previous(begin, at));
    Class kind = previous.info().kind;
    return previous.op == Op::v_nop || kind == Class::modeWrite || kind == Class::getPc;
  };
  for (unsigned tries = 0; tries < 16 && cut < end && binds(cut); ++tries)
    cut = text.starts.next(cut + 1, end);
  return cut;
}

} // namespace

void Graph::split(const Text &scanned, ArrayRef<Pos> labels) {
  text = &scanned;
  events = scanned.events;
  leaders = Bitmap(scanned.limit());
  size_t estimate = scanned.limit() / maxBlockWords + scanned.sections.size();
  auto lead = [&](Pos at) {
    if (at != noPos && scanned.starts[at] && !leaders[at]) {
      leaders.set(at);
      ++estimate;
    }
  };
  for (Pos label : labels)
    lead(label);
  for (const Landmark &landmark : scanned.landmarks) {
    lead(landmark.begin);
    if (landmark.kind == Landmark::Kind::data)
      lead(landmark.end);
  }
  for (const Event &event : events) {
    if (!endsBlock(event.kind))
      continue;
    lead(event.isRun() ? event.at : event.target);
    lead(event.end());
  }

  blocks.clear();
  blocks.reserve(estimate);
  transfers.clear();
  size_t event = 0;
  for (const CodeSection &section : scanned.sections) {
    for (Pos at = section.begin; at < section.end; at = blocks.back().end) {
      Pos end = leaders.next(at + 1, section.end);
      while (end - at > 2 * maxBlockWords) {
        Pos cut = cutAfter(scanned, at, end);
        if (cut == end)
          break;
        addBlock(std::exchange(at, cut), cut, event);
      }
      addBlock(at, end, event);
    }
  }
  leaders.index();

  for (const Landmark &landmark : scanned.landmarks) {
    Block &block = blocks[blockAt(landmark.begin)];
    block.startsKernel |= landmark.kind == Landmark::Kind::kernel;
    block.hasSymbol |= landmark.kind != Landmark::Kind::data;
  }
  for (BlockId id = 0; id < blocks.size(); ++id)
    connect(id);
}

void Graph::addBlock(Pos begin, Pos end, size_t &event) {
  leaders.set(begin);
  Block &block = blocks.emplace_back(Block{begin, end, static_cast<uint32_t>(event)});
  while (event < events.size() && events[event].at < end)
    ++event;
  if (event > block.firstEvent && endsBlock(events[event - 1].kind))
    block.exit = events[event - 1].kind;
}

/// A compiler may put nothing at all after a call or a trap that does not return.
bool Graph::continuesAfter(BlockId id) const {
  BlockId next = id + 1;
  Pos at = blocks[next].begin;
  while (at < blocks[next].end && text->word(at) == isa::nopWord)
    ++at;
  if (at == blocks[next].end && next + 1 < blocks.size() && blocks[next + 1].begin == at)
    ++next;
  constexpr uint16_t abortTrap = 2;
  bool aborts =
      blocks[id].exit == Class::trap && uint16_t(text->word(blocks[id].end - 1)) == abortTrap;
  if (blocks[next].exit == Class::padding || (aborts && blocks[next].exit == Class::invalid))
    return false;
  return !(aborts && blocks[next].hasSymbol) && !blocks[next].startsKernel;
}

void Graph::connect(BlockId id) {
  Block &block = blocks[id];
  bool hasNext = block.end < text->sectionOf(block.begin).end;
  if (block.exit == Class::plain || block.exit == Class::conditionalBranch ||
      block.exit == Class::invalid)
    block.fallsThrough = hasNext;
  else if (block.calls() || block.exit == Class::trap)
    block.fallsThrough = hasNext && continuesAfter(id);

  if (block.branches()) {
    block.target = blockStarting(eventsOf(id).back().target);
  } else if (block.hasTransfer()) {
    const Event &event = eventsOf(id).back();
    block.target = transfers.size();
    Transfer &transfer = transfers.emplace_back(Transfer{id, event.at});
    if (BlockId callee = blockStarting(event.target); callee != noBlock)
      transfer.targets.push_back(callee);
    else
      transfer.unknown = block.exit == Class::call;
  }
}

bool Graph::isContinuation(BlockId id) const {
  return llvm::none_of(text->landmarksIn(blocks[id].begin, blocks[id].begin + 1),
                       [](const Landmark &landmark) { return landmark.isGlobal; });
}

void Graph::link() {
  predecessors = Adjacency(blocks.size(), [&](auto add) {
    for (BlockId id = 0; id < blocks.size(); ++id)
      if (blocks[id].isCode())
        forEachSuccessor(id, [&](BlockId to) { add(to, id); });
  });
  callers = Adjacency(blocks.size(), [&](auto add) {
    for (uint32_t index = 0; index < transfers.size(); ++index) {
      const Block &from = blocks[transfers[index].block];
      if (!from.calls() || !from.isCode())
        continue;
      for (BlockId callee : transfers[index].targets) {
        if (from.role == Block::Role::dead && blocks[callee].role != Block::Role::dead)
          continue;
        blocks[callee].isCalled = true;
        add(callee, index);
      }
    }
  });
}

} // namespace restep::analysis
