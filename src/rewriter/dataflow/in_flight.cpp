#include "rewriter/dataflow/in_flight.h"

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

CounterMask drainedBy(const Inst &inst) {
  if (isa::isVectorAlu(inst.family()))
    return maskOf(Counter::transcendental);
  CounterMask drained = 0;
  if (inst.family() == Family::sopp && inst.op != isa::Op::s_delay_alu &&
      inst.op != isa::Op::s_set_vgpr_msb)
    for (unsigned index = 0; index < isa::counterCount; ++index)
      drained |= isa::drains(inst, static_cast<Counter>(index)) << index;
  return drained;
}

CounterMask when(bool applies, Counter counter) { return applies ? maskOf(counter) : 0; }

/// Calls `visit` with the code of each register that `registers` may be.
void forEachCode(const isa::Operand &registers, auto visit) {
  if (registers.count == 1 && !registers.hasUnknownBank()) [[likely]]
    return visit(registers.code);
  for (unsigned bank = 0; bank < (registers.hasUnknownBank() ? 4 : 1); ++bank)
    for (unsigned code = registers.code, end = registers.end(); code < end; ++code)
      visit(code + bank * isa::bankSize);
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

CounterEffects::CounterEffects(const Inst &inst, CounterMask tracked)
    : drains(drainedBy(inst)), isIndexed(inst.has(isa::indexed)) {
  using enum Counter;
  const Family family = inst.family();
  if (family == Family::sopp)
    return;
  const bool isMemory = isa::isMemory(family), isVectorAlu = isa::isVectorAlu(family);
  const CounterMask results = resultCountersOf(inst);
  const CounterMask units = when(isMemory, valuResult) | when(isVectorAlu, transcendental);
  const CounterMask busy = when(inst.has(isa::transcendental), transcendental);
  const CounterMask replayed =
      when(family == Family::smem || isa::isVectorMemory(family), translation);

  // Loads of one kind return in order, so one may follow another into the same register.
  const CounterMask writeSettles =
      units | (isMemory ? loads & ~(family == Family::smem ? 0 : results)
                        : loads | maskOf(translation) | maskOf(memorySource));
  // A load's result can arrive before another kind of access has finished with its sources.
  const CounterMask writeConflicts =
      writeSettles | maskOf(memorySource) | when(family == Family::ds, translation);

  for (const Use &use : isa::Uses(inst)) {
    CounterMask holds = busy | (use.writes() ? results : 0) | (use.reads() ? replayed : 0);
    if (use.registers.isVgpr())
      holds |= isVectorAlu ? maskOf(valuResult) : when(use.reads(), memorySource);
    holds &= tracked;
    // Reading a register says nothing about others that are reading it too.
    items.push_back(use.writes() ? Item{use.registers, writeConflicts, writeSettles, holds}
                                 : Item{use.registers, CounterMask(loads | units), loads, holds});
  }
}

InFlight InFlight::anything() {
  using enum Counter;
  constexpr CounterMask either = maskOf(translation) | maskOf(transcendental);
  InFlight state;
  state.add(0, isa::code::vgpr0, either | maskOf(scalarLoad));
  state.add(isa::code::vgpr0, state.byRegister.size(),
            either | maskOf(vectorLoad) | maskOf(lds) | maskOf(valuResult) | maskOf(memorySource));
  return state;
}

CounterMask InFlight::pendingOn(const isa::Operand &registers) const {
  CounterMask pending = 0;
  forEachCode(registers, [&](unsigned code) { pending |= byRegister[code]; });
  return pending;
}

CounterMask InFlight::blocking(const CounterEffects &effects) const {
  CounterMask blocked = 0;
  for (const CounterEffects::Item &item : effects.items)
    if (item.conflicts & active)
      blocked |= item.conflicts & pendingOn(item.registers);
  return blocked;
}

void InFlight::trust(const CounterEffects &effects) {
  for (auto [registers, conflicts, settles, holds] : effects.items)
    if (settles & active && !registers.hasUnknownBank())
      forEachCode(registers, [&](unsigned code) { byRegister[code] &= ~settles; });
}

void InFlight::issue(const CounterEffects &effects) {
  if (effects.drains & active)
    drain(effects.drains);
  for (auto [registers, conflicts, settles, holds] : effects.items) {
    if (!holds)
      continue;
    active |= holds;
    forEachCode(registers, [&](unsigned code) { byRegister[code] |= holds; });
    // An index may lead to any higher register.
    if (effects.isIndexed && registers.isVgpr())
      add(registers.code, isa::code::vgpr0 + isa::vgprCount, holds);
  }
}

void InFlight::drain(CounterMask counters) {
  active &= ~counters;
  for (CounterMask &pending : byRegister)
    pending &= ~counters;
}

void InFlight::add(unsigned first, unsigned end, CounterMask counters) {
  active |= counters;
  for (; first < end; ++first)
    byRegister[first] |= counters;
}

bool InFlight::merge(const InFlight &other) {
  CounterMask added = 0;
  for (size_t code = 0; code < byRegister.size(); ++code) {
    added |= other.byRegister[code] & ~byRegister[code];
    byRegister[code] |= other.byRegister[code];
  }
  active |= added;
  return added;
}

CounterMask InFlight::surplusOver(const InFlight &expected) const {
  CounterMask surplus = 0;
  for (size_t code = 0; code < byRegister.size(); ++code) {
    // Later code waits for an LDS result, by which time the access has read its sources too.
    CounterMask allowed = expected.byRegister[code];
    surplus |= allowed & maskOf(Counter::lds) ? 0 : byRegister[code] & ~allowed;
  }
  return surplus;
}

CounterMask InFlightFlow::loadsLeftByCall(const Block &call, unsigned depth) {
  const Transfer &transfer = program.graph.transferOf(call);
  CounterMask left = transfer.unknown || transfer.viaTable ? loads : 0;
  for (BlockId callee : transfer.targets)
    left |= left == loads ? loads : loadsLeftBy(program.graph[callee].function, depth + 1);
  return left;
}

/// The kinds of load that may be unfinished when a function returns. A large one is not read.
CounterMask InFlightFlow::loadsLeftBy(uint32_t index, unsigned depth) {
  constexpr Pos largestWords = 2048;
  constexpr unsigned deepest = 4;
  const Graph &graph = program.graph;
  const Function &function = program.functions.all[index];
  if (function.end - function.begin > largestWords || function.callsUnproved || depth > deepest)
    return loads;
  if (auto known = loadsLeft.find({index, depth}); known != loadsLeft.end())
    return known->second;
  CounterMask left = 0;
  std::vector<CounterMask> atEnd(function.endBlock - function.firstBlock);
  for (bool again = true; std::exchange(again, false);) {
    for (BlockId id = function.firstBlock; id < function.endBlock; ++id) {
      const Block &block = graph[id];
      if (!block.isCode())
        continue;
      CounterMask pending = graph.isEntry(id) ? loads : 0;
      for (BlockId from : graph.predecessors[id])
        pending |= graph[from].function == index ? atEnd[from - function.firstBlock] : loads;
      program.forEachInst(id, [&](Pos, const Inst &inst) {
        pending = (pending & ~drainedBy(inst)) | resultCountersOf(inst);
      });
      pending = block.calls() ? loadsLeftByCall(block, depth) : pending;
      left |= block.hasTransfer() && !block.calls() ? pending : 0;
      left |= block.branches() && block.target == noBlock ? loads : 0;
      graph.forEachSuccessor(id, [&](BlockId next) {
        if (graph[next].function != index)
          left |= loadsLeftBy(graph[next].function, depth + 1);
      });
      again |= std::exchange(atEnd[id - function.firstBlock], pending) != pending;
    }
  }
  return loadsLeft[{index, depth}] = left;
}

void InFlightFlow::solve() {
  const Graph &graph = program.graph;
  static const InFlight anything = InFlight::anything();
  atEntry.assign(window.size(), {});
  std::vector<bool> stale(window.size());
  for (BlockId id = window.begin; id < window.end; ++id) {
    const Block &block = graph[id];
    stale[id - window.begin] = block.isCode();
    bool fromOutside =
        llvm::any_of(graph.predecessors[id], [&](BlockId from) { return !window.holds(from); });
    bool isLaunch = block.startsKernel && !block.isCalled && !block.isOpen;
    if (fromOutside || (graph.isEntry(id) && !isLaunch) ||
        program.functions.all[block.function].hasComputedJump)
      atEntry[id - window.begin] = anything;
    else if (id && graph[id - 1].calls() && llvm::is_contained(graph.predecessors[id], id - 1))
      (atEntry[id - window.begin] = anything).drain(loads & ~loadsLeftByCall(graph[id - 1]));
  }

  for (bool again = true; std::exchange(again, false);) {
    for (BlockId id = window.begin; id < window.end; ++id) {
      if (!stale[id - window.begin])
        continue;
      stale[id - window.begin] = false;
      bool leadsOn = false;
      graph.forEachSuccessor(id, [&](BlockId next) { leadsOn |= window.holds(next); });
      // What follows a call has its state from the callee.
      if (!leadsOn || graph[id].calls())
        continue;
      InFlight state = atEntry[id - window.begin];
      program.forEachInst(id, [&](Pos, const Inst &inst) { state.pass(CounterEffects(inst)); });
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
                      [&](Pos, const Inst &inst) { last.pass(CounterEffects(inst)); });
  return last;
}

} // namespace restep::analysis
