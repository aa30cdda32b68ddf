#include "rewriter/dataflow/liveness.h"

#include "rewriter/dataflow/convention.h"

namespace restep::analysis {
namespace {

using isa::RegisterSet;

Live everything() { return {RegisterSet::all(), RegisterSet::all()}; }

} // namespace

void Liveness::Effect::precede(const isa::Inst &inst) {
  isa::Uses uses(inst);
  for (const isa::Use &use : uses) {
    if (use.writes() && use.registers.code == isa::code::exec) {
      changesExec = true;
      exposed.active.copyVgprsFrom(exposed.read);
      killed.copyVgprsFrom({});
    }
  }
  for (const isa::Use &use : uses) {
    if (use.reads() || use.registers.hasUnknownBank())
      continue;
    exposed.active.remove(use.registers);
    killed.add(use.registers);
  }
  for (const isa::Use &use : uses) {
    if (!use.reads())
      continue;
    addReach(exposed.active, inst, use);
    addReach(exposed.read, inst, use);
  }
}

Live Liveness::Effect::applyTo(Live after) const {
  if (changesExec)
    after.active.copyVgprsFrom(after.read);
  after.active.subtract(killed);
  after.active.merge(exposed.active);
  after.read.merge(exposed.read);
  return after;
}

Liveness::Effect Liveness::effectOf(BlockId block, Pos from,
                                    std::vector<std::pair<Pos, Effect>> *marks) {
  Pos at = program.graph[block].end;
  decoded.clear();
  program.forEachInst(block, from, at,
                      [&](Pos, const isa::Inst &inst) { decoded.push_back(inst); });
  Effect effect;
  for (const isa::Inst &inst : llvm::reverse(decoded)) {
    bool isMarked = marks && inst.op != isa::Op::s_clause &&
                    (inst.info().kind != isa::Class::plain || program.text.watchlist->has(inst.op));
    if (isMarked)
      marks->emplace_back(at, effect);
    if (inst.family() != isa::Family::sopp || inst.info().traits)
      effect.precede(inst);
    at -= inst.size;
    if (isMarked)
      marks->emplace_back(at, effect);
  }
  return effect;
}

Live Liveness::after(BlockId id) const {
  const Graph &graph = program.graph;
  const Block &block = graph[id];
  if (block.exit == isa::Class::end || block.exit == isa::Class::padding ||
      (block.exit == isa::Class::trap && !block.fallsThrough))
    return {};

  auto isElsewhere = [&](BlockId next) { return graph[next].function != block.function; };
  const Transfer *transfer = block.hasTransfer() ? &graph.transferOf(block) : nullptr;
  bool leaves = transfer && (block.calls() || transfer->returns || transfer->unknown ||
                             llvm::any_of(transfer->targets, isElsewhere));
  if (block.isRun() || (block.branches() && block.target == noBlock) ||
      (leaves && (calls == Calls::anyRegister || transfer->landsAnywhere)))
    return everything();

  Live live;
  if (leaves) {
    live = everything();
    live.active.subtract(convention::temporaries());
    live.read = live.active;
  }
  graph.forEachSuccessor(id, [&](BlockId next) {
    if (leaves && isElsewhere(next))
      return;
    if (!window.holds(next)) {
      live = everything();
      return;
    }
    live.active.merge(atEntry[next - window.begin].active);
    live.read.merge(atEntry[next - window.begin].read);
  });
  return live;
}

void Liveness::solve() {
  const Graph &graph = program.graph;
  std::vector<Effect> effects(window.size());
  std::vector<bool> stale(window.size());
  atEntry.assign(window.size(), {});
  for (BlockId id = window.begin; id < window.end; ++id) {
    stale[id - window.begin] = graph[id].isCode();
    if (graph[id].isCode())
      effects[id - window.begin] = effectOf(id, graph[id].begin);
  }

  for (bool again = true; std::exchange(again, false);) {
    for (size_t index = window.size(); index--;) {
      if (!stale[index])
        continue;
      stale[index] = false;
      Live live = effects[index].applyTo(after(window.begin + index));
      if (live.active == atEntry[index].active && live.read == atEntry[index].read)
        continue;
      atEntry[index] = live;
      for (BlockId from : graph.predecessors[window.begin + index]) {
        if (window.holds(from)) {
          stale[from - window.begin] = true;
          again |= from - window.begin >= index;
        }
      }
    }
  }
}

Live Liveness::before(BlockId block, Pos at) {
  if (window.moveTo(program, block))
    solve();
  if (at == program.graph[block].begin)
    return atEntry[block - window.begin];
  if (std::exchange(markedBlock, block) != block) {
    marked.clear();
    effectOf(block, at, &marked);
  }
  auto mark =
      std::ranges::partition_point(marked, [&](const auto &entry) { return entry.first > at; });
  if (mark != marked.end() && mark->first == at)
    return mark->second.applyTo(after(block));
  return effectOf(block, at).applyTo(after(block));
}

} // namespace restep::analysis
