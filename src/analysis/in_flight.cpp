#include "analysis/in_flight.h"

namespace restep::analysis {
namespace {

using isa::Counter;
using isa::Family;
using isa::Inst;
using isa::Use;

constexpr CounterMask loads =
    maskOf(Counter::vectorLoad) | maskOf(Counter::lds) | maskOf(Counter::scalarLoad);

/// The counters on which the results of `inst` arrive.
CounterMask resultCountersOf(const Inst &inst) {
  switch (inst.family()) {
  case Family::smem: return maskOf(Counter::scalarLoad);
  case Family::ds: return maskOf(Counter::lds);
  case Family::flat: return maskOf(Counter::vectorLoad) | maskOf(Counter::lds);
  case Family::scratch:
  case Family::global:
  case Family::buffer: return maskOf(Counter::vectorLoad);
  default:
    using enum isa::Op;
    return inst.op == s_sendmsg_rtn_b32 || inst.op == s_sendmsg_rtn_b64 ||
                   inst.op == s_get_barrier_state || inst.op == s_barrier_signal_isfirst
               ? maskOf(Counter::scalarLoad)
               : 0;
  }
}

/// The counters under which a register of `use` must not be pending when `inst` issues.
CounterMask conflictsOf(const Inst &inst, const Use &use) {
  bool isMemory = isa::isMemory(inst.family());
  CounterMask conflicts = loads;
  // Loads of one kind return in order, so one may follow another into the same register.
  if (isMemory && use.writes() && inst.family() != Family::smem)
    conflicts &= ~resultCountersOf(inst);
  if (use.writes())
    conflicts |= isMemory ? 0 : maskOf(Counter::translation) | maskOf(Counter::memorySource);
  if (isMemory)
    conflicts |= maskOf(Counter::valuResult);
  else if (isa::isVectorAlu(inst.family()))
    conflicts |= maskOf(Counter::transcendental);
  return conflicts;
}

/// The counters under which the registers of `use` are pending once `inst` has issued.
CounterMask holdsOf(const Inst &inst, const Use &use) {
  Family family = inst.family();
  CounterMask holds = use.writes() ? resultCountersOf(inst) : 0;
  if (use.reads() && (family == Family::smem || isa::isVectorMemory(family)))
    holds |= maskOf(Counter::translation);
  if (use.registers.isVgpr() && isa::isVectorAlu(family))
    holds |= maskOf(Counter::valuResult);
  else if (use.registers.isVgpr() && use.reads())
    holds |= maskOf(Counter::memorySource);
  if (inst.has(isa::transcendental))
    holds |= maskOf(Counter::transcendental);
  return holds;
}

void forEachCounter(CounterMask mask, auto visit) {
  for (; mask; mask &= mask - 1)
    visit(static_cast<Counter>(std::countr_zero(mask)));
}

void forget(InFlight &state, const Inst &inst, const Use &use) {
  // Reading a register says nothing about others that are reading it too.
  forEachCounter(conflictsOf(inst, use) & (use.writes() ? ~0 : loads),
                 [&](Counter counter) { state[counter].remove(use.registers); });
}

void hold(InFlight &state, const Inst &inst, const Use &use) {
  forEachCounter(holdsOf(inst, use), [&](Counter counter) { addReach(state[counter], inst, use); });
}

void drain(InFlight &state, const Inst &inst) {
  if (isa::isVectorAlu(inst.family()))
    state[Counter::transcendental] = {};
  else if (inst.family() == Family::sopp && inst.op != isa::Op::s_delay_alu &&
           inst.op != isa::Op::s_set_vgpr_msb)
    for (unsigned index = 0; index < isa::counterCount; ++index)
      if (isa::drains(inst, static_cast<Counter>(index)))
        state.sets[index] = {};
}

InFlight makeAnything() {
  InFlight state;
  for (Counter counter :
       {Counter::vectorLoad, Counter::lds, Counter::valuResult, Counter::memorySource})
    state[counter].copyVgprsFrom(isa::RegisterSet::all());
  state[Counter::scalarLoad].addRange(0, isa::code::vgpr0);
  state[Counter::translation] = state[Counter::transcendental] = isa::RegisterSet::all();
  return state;
}

} // namespace

CounterMask softwareCounters(const Modes &modes) {
  CounterMask counters = loads | maskOf(Counter::transcendental);
  if (modes.mayHave(Modes::multiGroupReplay))
    counters |= maskOf(Counter::translation);
  if (modes.mayHave(Modes::expertScheduling))
    counters |= maskOf(Counter::valuResult) | maskOf(Counter::memorySource);
  return counters;
}

CounterMask InFlight::blocking(const Inst &inst) const {
  CounterMask blocked = 0;
  for (const Use &use : isa::Uses(inst)) {
    CounterMask conflicts = conflictsOf(inst, use);
    // A load's result can arrive before another kind of access has finished with its sources.
    if (use.writes())
      conflicts |= maskOf(Counter::memorySource) |
                   (inst.family() == Family::ds ? maskOf(Counter::translation) : 0);
    forEachCounter(conflicts, [&](Counter counter) {
      if ((*this)[counter].overlaps(use.registers))
        blocked |= maskOf(counter);
    });
  }
  return blocked;
}

void InFlight::trust(const Inst &inst) {
  for (const Use &use : isa::Uses(inst))
    forget(*this, inst, use);
}

void InFlight::issue(const Inst &inst) {
  drain(*this, inst);
  for (const Use &use : isa::Uses(inst))
    hold(*this, inst, use);
}

void InFlight::pass(const Inst &inst) {
  drain(*this, inst);
  if (inst.family() == Family::sopp)
    return;
  isa::Uses uses(inst);
  for (const Use &use : uses)
    forget(*this, inst, use);
  for (const Use &use : uses)
    hold(*this, inst, use);
}

bool InFlight::merge(const InFlight &other) {
  bool grew = false;
  for (unsigned index = 0; index < isa::counterCount; ++index)
    grew |= sets[index].merge(other.sets[index]);
  return grew;
}

void InFlightFlow::solve() {
  const Graph &graph = program.graph;
  static const InFlight anything = makeAnything();
  atEntry.assign(window.size(), {});
  std::vector<bool> stale(window.size());
  for (BlockId id = window.begin; id < window.end; ++id) {
    const Block &block = graph[id];
    stale[id - window.begin] = block.isCode();
    bool fromOutside = llvm::any_of(graph.predecessors[id], [&](BlockId from) {
      return !window.holds(from) || graph[from].calls();
    });
    bool isLaunch = block.startsKernel && !block.isCalled && !block.isOpen;
    if (fromOutside || (graph.isEntry(id) && !isLaunch) ||
        program.functions.all[block.function].hasComputedJump)
      atEntry[id - window.begin] = anything;
  }

  for (bool again = true; std::exchange(again, false);) {
    for (BlockId id = window.begin; id < window.end; ++id) {
      if (!stale[id - window.begin])
        continue;
      stale[id - window.begin] = false;
      bool leadsOn = false;
      graph.forEachSuccessor(id, [&](BlockId next) { leadsOn |= window.holds(next); });
      if (!leadsOn)
        continue;
      InFlight state = atEntry[id - window.begin];
      program.forEachInst(id, [&](Pos, const Inst &inst) { state.pass(inst); });
      graph.forEachSuccessor(id, [&](BlockId next) {
        if (window.holds(next) && atEntry[next - window.begin].merge(state)) {
          stale[next - window.begin] = true;
          again |= next <= id;
        }
      });
    }
  }
}

InFlight InFlightFlow::before(BlockId block, Pos at) {
  if (window.moveTo(program, block))
    solve();
  if (std::exchange(lastBlock, block) != block || lastAt > at) {
    last = atEntry[block - window.begin];
    lastAt = program.graph[block].begin;
  }
  program.forEachInst(block, std::exchange(lastAt, at), at,
                      [&](Pos, const Inst &inst) { last.pass(inst); });
  return last;
}

} // namespace restep::analysis
