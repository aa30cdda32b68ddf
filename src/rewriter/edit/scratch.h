// Registers for generated code to use.
//
// In order of cost: a dead register; a fresh one, or one that the calling convention gives up; a
// live one, saved before and restored after; and last a fresh one that costs the kernel a wave.
#pragma once

#include "rewriter/dataflow/clobbers.h"
#include "rewriter/dataflow/in_flight.h"

namespace restep::analysis {

/// The analyses that one thread asks about registers.
struct Registers {
  Registers(const Program &program, Headrooms &headrooms, Window::Width width = Window::Width::wide)
      : program(program), headrooms(headrooms), liveness(program, width), inFlight(program, width),
        clobbers(program) {}

  const Program &program;
  Headrooms &headrooms;
  Liveness liveness;
  InFlightFlow inFlight;
  Clobbers clobbers;
};

/// Lends registers at one point of the code. Nothing is computed until the first request.
class Scratch {
public:
  /// Raises `needs` to cover what it lends.
  Scratch(Registers &registers, Pos at, Resources &needs)
      : registers(registers), at(at), needs(needs) {}

  /// Keeps these registers from being lent.
  void exclude(const isa::Inst &inst);
  /// As at a WMMA, which needs all of EXEC.
  void assumeAllLanesActive() { allLanesActive = true; }

  /// A tuple is even-aligned. On failure these set `failure` and return some register.
  isa::Operand vgprs(unsigned count = 1);
  isa::Operand sgprs(unsigned count = 1);
  /// SGPRs that need no saving. Those that need no wait either come first.
  std::optional<isa::Operand> deadSgprs(unsigned count);
  std::optional<isa::Operand> freshSgprs(unsigned count);
  /// Those that the calling convention gives up, where it applies.
  std::optional<isa::Operand> temporarySgprs(unsigned count);
  /// Any of the three.
  std::optional<isa::Operand> freeSgprs(unsigned count);
  /// Whether these SGPRs can be overwritten at once.
  bool isFree(const isa::Operand &sgprs);
  bool isFresh(const isa::Operand &sgprs);
  /// Takes registers that the caller knows to be free.
  isa::Operand claim(const isa::Operand &operand);

  bool hasLent() const { return state.has_value(); }
  /// What may be in flight at this point.
  const InFlight &inFlight() { return prepare().inFlight; }
  const Modes &modes() { return prepare().modes; }

  /// `restores` is in reverse order.
  llvm::SmallVector<isa::Inst, 0> saves, restores;
  std::string failure;
  /// The live VGPRs that it has lent, and those that the site before it in the block got.
  llvm::SmallVector<isa::Operand, 0> spilled;
  ArrayRef<isa::Operand> lastSpilled;
  /// False to give up a wave sooner than spill, as AMD's rewriters do.
  bool keepsWaves = true;

private:
  struct State {
    Live live;
    InFlight inFlight;
    Modes modes;
    uint32_t function = 0;
  };

  const State &prepare();
  const Headroom &headroom();
  bool isIdle(const isa::Operand &candidate);
  std::optional<isa::Operand> deadVgprs(unsigned count, bool inEveryLane);
  const Resources &used();
  std::optional<isa::Operand> firstAmong(const isa::RegisterSet &free, isa::Operand first,
                                         unsigned end) const;
  std::optional<isa::Operand> unusedVgprs(unsigned count, bool inEveryLane, unsigned limit);
  std::optional<isa::Operand> findVgprs(unsigned count, bool inEveryLane, const char *lacking);
  unsigned vgprsToSpillFrom();
  std::optional<isa::Operand> victimBelow(unsigned end, unsigned count);
  std::optional<isa::Operand> spilledVgprs(unsigned count, bool inEveryLane);

  Registers &registers;
  Pos at;
  Resources &needs;
  isa::RegisterSet taken;
  std::optional<State> state;
  std::optional<Headroom> knownRoom;
  std::optional<Resources> knownUse;
  std::optional<isa::Operand> parking; ///< The VGPR whose lanes hold saved SGPRs.
  bool allLanesActive = false;
  unsigned parked = 0, spilledBytes = 0;
};

} // namespace restep::analysis
