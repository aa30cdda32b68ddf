#include "checker/emulator/hazards.h"

namespace restep::emulator {
namespace {

using Unit = Footprint::Unit;
using Event = Footprint::Event;

constexpr unsigned expertScheduling = 2;

void raise(uint64_t &value, uint64_t to) { value = std::max(value, to); }

} // namespace

struct HazardTracker::Conflict {
  FaultKind kind;
  const char *problem; ///< Follows "reads v0".
  const char *rule = "";
  bool disputed = false;
};

HazardTracker::HazardTracker(Stepping stepping, unsigned vgprs)
    : stepping(stepping), registerCount(Footprint::firstVgpr + vgprs) {}

std::optional<Hazard> HazardTracker::issue(const Footprint &footprint, const Wave &wave) {
  pc = wave.pc;
  banks = wave.banks();
  for (Footprint::Wait awaited : footprint.waits)
    wait(awaited.counter, awaited.outstanding);
  trackNeighbours(footprint);
  trackReplay(footprint, wave);
  if ((wave.schedulingMode & 3) == expertScheduling) {
    trackExpertMode(footprint);
    if (stepping == Stepping::a0)
      trackLateMatrices(footprint);
  }
  trackLoads(footprint);
  if (footprint.unit == Unit::valu)
    trackMatrices(footprint);
  if (!found)
    return std::nullopt;
  return std::exchange(found, std::nullopt);
}

std::pair<unsigned, unsigned> HazardTracker::rangeOf(const Registers &registers) const {
  // Bank::none selects the bits above the four banks, which are zero.
  unsigned first = registers.first + 256 * (banks >> 2 * static_cast<unsigned>(registers.bank) & 3);
  return {first, std::min(first + registers.count, registerCount)};
}

uint64_t HazardTracker::ticketOf(const Ledger &ledger, const Registers &registers) const {
  uint64_t ticket = 0;
  for (auto [number, end] = rangeOf(registers); number < end && ledger.latest; ++number)
    raise(ticket, ledger.claims[number].ticket);
  return ticket;
}

void HazardTracker::claim(Ledger &ledger, const Registers &registers, uint64_t ticket) {
  ledger.claims.resize(registerCount);
  raise(ledger.latest, ticket);
  for (auto [number, end] = rangeOf(registers); number < end; ++number)
    if (ticket >= ledger.claims[number].ticket)
      ledger.claims[number] = {ticket, pc};
}

void HazardTracker::claimVgprs(Ledger &ledger, ArrayRef<Registers> all, uint64_t ticket) {
  for (const Registers &registers : all)
    if (registers.first >= Footprint::firstVgpr)
      claim(ledger, registers, ticket);
}

inline void HazardTracker::check(const Ledger &ledger, uint64_t retired, ArrayRef<Registers> all,
                                 const char *verb, const Conflict &conflict) {
  if (ledger.latest <= retired)
    return;
  for (const Registers &registers : all)
    for (auto [number, end] = rangeOf(registers); number < end; ++number)
      if (ledger.claims[number].ticket > retired)
        return report(verb, number, conflict, ledger.claims[number].pc);
}

void HazardTracker::report(const char *verb, unsigned number, const Conflict &conflict,
                           uint64_t earlierPc) {
  if (found && (conflict.disputed || !found->disputed))
    return;
  std::string cause =
      llvm::formatv("{0} {1} {2}", verb, Footprint::nameOf(number), conflict.problem);
  found = Hazard{
      {conflict.kind, std::move(cause), {.rule = conflict.rule}}, earlierPc, conflict.disputed};
}

void HazardTracker::checkBoth(const Ledger &ledger, uint64_t retired, const Footprint &footprint,
                              const Conflict &conflict) {
  check(ledger, retired, footprint.reads, "reads", conflict);
  check(ledger, retired, footprint.writes, "overwrites", conflict);
}

void HazardTracker::wait(Counter counter, unsigned outstanding) {
  Count &count = counts[counter];
  bool ofScalarLoads =
      counter == Footprint::kmcnt || (counter == Footprint::xcnt && replayUnit == Unit::smem);
  if (outstanding > count.issued || (outstanding && ofScalarLoads)) // They finish in any order.
    return;
  uint64_t ticket = count.issued - outstanding;
  if (counter == Footprint::vaVdst)
    raise(matrices.retired, matrices.issued - std::min<uint64_t>(outstanding, matrices.issued));
  if (counter == Footprint::kmcnt && replayUnit == Unit::smem)
    wait(Footprint::xcnt, 0);
  if (counter < implied.size() && ticket > count.retired) {
    const Implied &over = implied[counter][ticket % counterCapacity];
    raise(counts[Footprint::xcnt].retired, over.xcnt);
    raise(counts[Footprint::vmVsrc].retired, over.vmVsrc);
  }
  raise(count.retired, ticket);
}

inline void HazardTracker::trackLoads(const Footprint &footprint) {
  static constexpr std::pair<Counter, Conflict> conflicts[] = {
      {Footprint::loadcnt,
       {FaultKind::pendingLoad, "before s_wait_loadcnt has covered the load into it"}},
      {Footprint::dscnt,
       {FaultKind::pendingLoad, "before s_wait_dscnt has covered the load into it"}},
      {Footprint::kmcnt,
       {FaultKind::pendingLoad, "before s_wait_kmcnt 0 has covered the load into it"}},
  };
  Ledger &scalars = loadResults[Footprint::kmcnt];
  if (footprint.event == Event::barrierWait && !scalars.claims.empty())
    scalars.claims[Footprint::scc] = {}; // The SCC of a signal comes no later than the barrier.

#pragma GCC unroll 3
  for (const auto &[counter, conflict] : conflicts) {
    const Ledger &ledger = loadResults[counter];
    uint64_t retired = counts[counter].retired;
    if (ledger.latest <= retired)
      continue;
    check(ledger, retired, footprint.reads, "reads", conflict);
    bool landsLater =
        counter != Footprint::kmcnt && llvm::is_contained(footprint.countedBy, counter);
    if (!landsLater)
      check(ledger, retired, footprint.writes, "overwrites", conflict);
  }

  for (Counter counter : footprint.countedBy) {
    uint64_t ticket = ++counts[counter].issued;
    for (const Registers &registers : footprint.writes)
      claim(loadResults[counter], registers, ticket);
    if (counter == Footprint::kmcnt)
      continue;
    implied[counter][ticket % counterCapacity] = {
        footprint.unit == Unit::vmem ? counts[Footprint::xcnt].issued : 0,
        counts[Footprint::vmVsrc].issued};
    wait(counter, counterCapacity - 1); // Issue stalls rather than overflow.
  }
}

inline void HazardTracker::trackReplay(const Footprint &footprint, const Wave &wave) {
  Count &count = counts[Footprint::xcnt];
  bool replayable = footprint.unit == Unit::smem || footprint.unit == Unit::vmem;
  bool multiGroup = wave.mode & mode::multiGroupReplay;
  // Triton's compiler leaves single-group mode on, and pays its rules no heed.
  Conflict conflict{FaultKind::replaySource,
                    "before s_wait_xcnt has covered a memory instruction that may read it again",
                    "", !multiGroup};
  if (replayable ? footprint.unit != replayUnit : !multiGroup)
    count.retired = count.issued;
  // Vector addresses are translated in order, so such a load lands after any replay it could spoil.
  if (footprint.unit == Unit::vmem && multiGroup)
    for (const Registers &registers : footprint.writes)
      raise(count.retired, ticketOf(replaySources, registers));
  check(replaySources, count.retired, footprint.writes, "overwrites", conflict);
  if (!replayable)
    return;

  replayUnit = footprint.unit;
  ++count.issued;
  if (!footprint.isPrefetch && !footprint.isAsync)
    for (const Registers &registers : footprint.reads)
      claim(replaySources, registers, count.issued);
  // A wide scalar load lands in parts, so it can spoil its own replay.
  if (!multiGroup && footprint.unit == Unit::smem && !footprint.writes.empty() &&
      footprint.writes[0].count > 1) {
    conflict.problem = "although it may be replayed and read it again";
    check(replaySources, count.retired, footprint.writes, "overwrites", conflict);
  }
}

void HazardTracker::trackExpertMode(const Footprint &footprint) {
  static constexpr Conflict unread = {
      FaultKind::expertWait, "under expert scheduling before s_wait_alu vm_vsrc has covered a "
                             "memory instruction that reads it"};
  static constexpr Conflict inUse = {
      FaultKind::expertWait, "under expert scheduling before s_wait_alu va_vdst has covered a VALU "
                             "instruction that uses it"};
  Count &valu = counts[Footprint::vaVdst], &memory = counts[Footprint::vmVsrc];

  if (footprint.unit != Unit::valu && footprint.unit != Unit::vmem && footprint.unit != Unit::lds)
    return;
  valu.issued += footprint.valuCount;
  raise(valu.retired, std::exchange(recentValu[vectorInstructions++ % valuLifetime], valu.issued));

  if (footprint.unit == Unit::valu) {
    check(memorySources, memory.retired, footprint.writes, "overwrites", unread);
    claimVgprs(valuResults, footprint.writes, valu.issued);
    claimVgprs(footprint.gapOnB0 ? matrixSources : valuSources, footprint.reads, valu.issued);
  } else {
    ++memory.issued;
    if (footprint.isPrefetch)
      return;
    checkBoth(valuResults, valu.retired, footprint, inUse);
    check(valuSources, valu.retired, footprint.writes, "overwrites", inUse);
    // AMD's own GEMMs count on a WMMA to have read its sources by the time that a load lands.
    check(matrixSources, valu.retired, footprint.writes, "overwrites",
          {inUse.kind, inUse.problem, "", true});
    claimVgprs(memorySources, footprint.reads, memory.issued);
  }
}

void HazardTracker::trackLateMatrices(const Footprint &footprint) {
  static constexpr Conflict unwritten = {
      FaultKind::expertWait,
      "before s_wait_alu va_vdst has covered the WMMA that writes it, which ends later on A0",
      "wmma-completion"};
  static constexpr Conflict unread = {
      FaultKind::expertWait,
      "before s_wait_alu va_vdst has covered the WMMA that reads it, which ends later on A0",
      "wmma-completion"};

  if (footprint.gapOnA0) {
    matrices.issued += footprint.valuCount;
    raise(matrices.retired, matrices.issued - std::min<uint64_t>(valuLifetime, matrices.issued));
    lastMatrixEnds = valuSlots + 1 + footprint.gapOnA0;
    if (footprint.finishesLateOnA0) {
      claimVgprs(lateResults, footprint.writes, matrices.issued);
      claimVgprs(lateSources, footprint.reads, matrices.issued);
    }
  } else if ((footprint.unit == Unit::vmem || footprint.unit == Unit::lds) &&
             !footprint.isPrefetch) {
    checkBoth(lateResults, matrices.retired, footprint, unwritten);
    // A WMMA has read its sources once the next has started, or a VALU instruction may write them.
    if (valuSlots < lastMatrixEnds)
      check(lateSources, std::max(matrices.retired, matrices.issued - 1), footprint.writes,
            "overwrites", unread);
  }
}

inline void HazardTracker::trackMatrices(const Footprint &footprint) {
  bool onA0 = stepping == Stepping::a0;
  unsigned gap = onA0 ? footprint.gapOnA0 : footprint.gapOnB0;
  const char *rule = onA0 ? "wmma-spacing" : "";
  Conflict result{FaultKind::wmmaGap, "too few VALU slots after the WMMA that writes it", rule};
  uint64_t slot = ++valuSlots;
  if (!gap) {
    check(matrixResults, slot, footprint.reads, "reads", result);
    // LLVM 22 overlooks what a VOPD writes.
    result.disputed = footprint.isDual && !onA0;
    check(matrixResults, slot, footprint.writes, "overwrites", result);
    result.problem = "too few VALU slots after a WMMA that reads it";
    check(matrixInputs, slot, footprint.writes, "overwrites", result);
    result.disputed = !onA0; // And what anything writes to C.
    check(accumulators, slot, footprint.writes, "overwrites", result);
    return;
  }
  // Another WMMA may accumulate into the result at once, but needs a slot more to multiply it.
  for (const Registers &registers : footprint.reads)
    if (registers.isMatrixInput) {
      check(matrixResults, slot - 1, registers, "reads", result);
      claimVgprs(matrixInputs, registers, slot + 1 + gap);
    } else if (registers.isAccumulator) {
      claimVgprs(accumulators, registers, slot + 1 + gap);
    }
  claimVgprs(matrixResults, footprint.writes, slot + 1 + gap);
}

void HazardTracker::note(FaultKind kind, const char *cause, bool disputed, const char *rule) {
  if (!found || (found->disputed && !disputed))
    found = Hazard{{kind, cause, {.rule = rule}}, std::nullopt, disputed};
}

inline void HazardTracker::trackNeighbours(const Footprint &footprint) {
  // A kernel's first instruction has nothing before it to be ordered against.
  if (footprint.event == Event::modeWrite && stepping == Stepping::a0 && previous &&
      vectorNopsInARow < 2)
    note(FaultKind::erratum, "A0 needs two v_nop directly before a write to MODE", false,
         "setreg-mode");
  if (footprint.event == Event::bankSwitch && previous == Event::modeWrite)
    note(FaultKind::lostBankSwitch, "a bank switch directly after a write to MODE can be lost",
         false);

  // LLVM 22 knows of neither of these. Which VALU instructions are safe followers is not public.
  if (previous == Event::tablePermute && footprint.unit != Unit::valu)
    note(FaultKind::unsafeFollower, "v_perm_pk16 must be followed at once by a VALU instruction",
         true);
  if (footprint.isWideDual)
    for (const Registers &registers : footprint.reads)
      if (registers.isOfSecond && rangeOf(registers).second == registerCount)
        note(FaultKind::lastVgpr,
             "beside a 64-bit operation, a VOPD3 reads a wrong value from the wave's last VGPR",
             true);

  if (clauseLeft) {
    --clauseLeft;
    if (previous == Event::clause)
      clauseUnit = footprint.unit;
    if (!footprint.fitsAnyClause && (footprint.unit != clauseUnit || clauseUnit == Unit::salu))
      note(FaultKind::brokenClause, "it lies in a clause of another kind of instruction", false);
  }
  if (footprint.event == Event::clause)
    clauseLeft = footprint.clauseLength;
  previous = footprint.event;
  vectorNopsInARow = footprint.event == Event::vectorNop ? vectorNopsInARow + 1 : 0;
}

} // namespace restep::emulator
