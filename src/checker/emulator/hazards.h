// Dependencies that hardware leaves to software.
//
// The emulator finishes each instruction at once, and so always gets the intended result. Hardware
// may not: a load lands late, a memory instruction is replayed, a WMMA is still running. So each
// such instruction leaves a claim on its registers, with a ticket from the counter that software
// waits on. A claim holds until a wait retires its ticket, and touching a held register is a
// hazard.
#pragma once

#include "checker/emulator/footprint.h"
#include "checker/emulator/step.h"

namespace restep::emulator {

/// A fault, and the earlier instruction that it is about.
struct Hazard {
  Fault fault;
  std::optional<uint64_t> earlierPc;
  /// The documents forbid it, yet shipped code is full of it, so it is only ever a warning.
  bool disputed = false;
};

/// Follows one wave.
class HazardTracker {
public:
  HazardTracker(Stepping stepping, unsigned vgprs);

  /// Call before each instruction, with the wave as it is then.
  std::optional<Hazard> issue(const Footprint &footprint, const Wave &wave);

private:
  using Counter = Footprint::Counter;
  using Registers = Footprint::Registers;

  struct Claim {
    uint64_t ticket = 0, pc = 0;
  };
  /// One kind of claim, by register.
  struct Ledger {
    std::vector<Claim> claims;
    uint64_t latest = 0;
  };
  struct Count {
    uint64_t issued = 0, retired = 0;
  };
  /// What else is known to be over once a memory instruction is.
  struct Implied {
    uint64_t xcnt = 0, vmVsrc = 0;
  };
  struct Conflict;
  static constexpr unsigned counterCapacity = 64;
  /// A VALU instruction is taken to be over after this many vector instructions of any kind. It is
  /// the most that `va_vdst` can count.
  static constexpr unsigned valuLifetime = 15;

  /// The first register, and the one past the last.
  std::pair<unsigned, unsigned> rangeOf(const Registers &registers) const;
  void claim(Ledger &ledger, const Registers &registers, uint64_t ticket);
  void claimVgprs(Ledger &ledger, ArrayRef<Registers> all, uint64_t ticket);
  /// Reports the first of these registers whose ticket is above `retired`.
  void check(const Ledger &ledger, uint64_t retired, ArrayRef<Registers> all, const char *verb,
             const Conflict &conflict);
  void report(const char *verb, unsigned number, const Conflict &conflict, uint64_t earlierPc);
  void checkBoth(const Ledger &ledger, uint64_t retired, const Footprint &footprint,
                 const Conflict &conflict);
  /// The latest ticket that these registers have.
  uint64_t ticketOf(const Ledger &ledger, const Registers &registers) const;
  void wait(Counter counter, unsigned outstanding);

  void trackLoads(const Footprint &footprint);
  void trackReplay(const Footprint &footprint, const Wave &wave);
  void trackExpertMode(const Footprint &footprint);
  void trackMatrices(const Footprint &footprint);
  void trackLateMatrices(const Footprint &footprint);
  void trackNeighbours(const Footprint &footprint);
  void note(FaultKind kind, const char *cause, bool disputed, const char *rule = "");

  Stepping stepping;
  unsigned registerCount;
  std::array<Count, Footprint::counterCount> counts;
  std::array<std::array<Implied, counterCapacity>, Footprint::kmcnt> implied{};
  std::array<Ledger, Footprint::xcnt> loadResults;
  Ledger replaySources, memorySources, valuResults, valuSources, matrixSources;
  Ledger matrixResults, matrixInputs, accumulators;
  /// Of the WMMAs that end later on A0. Other VALU instructions overtake them, so their tickets
  /// count WMMAs alone.
  Ledger lateResults, lateSources;
  Count matrices;
  uint64_t lastMatrixEnds = 0; ///< In VALU slots.
  Footprint::Unit replayUnit = Footprint::Unit::salu;
  uint64_t valuSlots = 0;
  /// What `va_vdst` had issued at each of the last vector instructions, as a ring.
  std::array<uint64_t, valuLifetime> recentValu{};
  uint64_t vectorInstructions = 0;
  unsigned vectorNopsInARow = 0, clauseLeft = 0;
  std::optional<Footprint::Event> previous; ///< None at the kernel's first instruction.
  Footprint::Unit clauseUnit = Footprint::Unit::salu;

  // Of the instruction being issued.
  uint64_t pc = 0;
  uint8_t banks = 0;
  std::optional<Hazard> found;
};

} // namespace restep::emulator
