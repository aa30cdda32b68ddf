// The registers that unfinished instructions may still read or write.
//
// A register that looks dead can still be the destination of a load, or the address of a memory
// instruction that may be replayed. Counted waits are not modelled. Instead, the input is trusted:
// once it uses a register, whatever would have made that use unsafe has finished.
#pragma once

#include "rewriter/dataflow/window.h"
#include "rewriter/isa/encode.h"

namespace restep::analysis {

using CounterMask = uint8_t;
constexpr CounterMask maskOf(isa::Counter counter) { return 1 << static_cast<unsigned>(counter); }

/// What an instruction does with each of its registers, in terms of counters.
class CounterEffects {
public:
  struct Item {
    isa::Operand registers;
    CounterMask conflicts; ///< They must not be pending under these when it issues.
    CounterMask settles;   ///< So if it is safe to issue, they are not pending under these.
    CounterMask holds;     ///< They are pending under these once it has.
  };

  /// Leaves out holds under any counter that is not `tracked`.
  explicit CounterEffects(const isa::Inst &inst, CounterMask tracked = 0xff);

  llvm::SmallVector<Item, isa::maxFields> items;
  CounterMask drains = 0;
  bool isIndexed = false;
};

class InFlight {
public:
  /// Whatever a caller or a callee may have left unfinished.
  static InFlight anything();
  void drain(CounterMask counters);

  /// The counters under which one of `registers` may be pending.
  CounterMask pendingOn(const isa::Operand &registers) const;
  /// The counters that must reach 0 before an instruction may issue.
  CounterMask blocking(const CounterEffects &effects) const;
  /// Drops what cannot be pending, given that the instruction is safe to issue.
  void trust(const CounterEffects &effects);
  void issue(const CounterEffects &effects);
  /// Both of the above.
  void pass(const CounterEffects &effects) { trust(effects), issue(effects); }
  /// Returns whether anything was added.
  bool merge(const InFlight &other);
  /// The counters under which a register is pending here, and not in `expected`.
  CounterMask surplusOver(const InFlight &expected) const;

private:
  void add(unsigned first, unsigned end, CounterMask counters);

  std::array<CounterMask, isa::RegisterSet::capacity> byRegister{};
  /// No register is pending under any other.
  CounterMask active = 0;
};

/// The counters that software must wait for in these modes. Hardware sees to the others.
CounterMask softwareCounters(const Modes &modes);

/// For one thread. It is quickest when asked in order of position.
class InFlightFlow {
public:
  InFlightFlow(const Program &program, Window::Width width) : program(program), window(width) {}

  InFlight before(BlockId block, Pos at);
  InFlight before(Pos at) { return before(program.graph.blockAt(at), at); }

private:
  void solve();
  CounterMask loadsLeftByCall(const Block &call, unsigned depth = 0);
  CounterMask loadsLeftBy(uint32_t function, unsigned depth);

  const Program &program;
  Window window;
  std::vector<InFlight> atEntry;
  llvm::DenseMap<std::pair<uint32_t, unsigned>, CounterMask> loadsLeft; ///< By function and depth.
  /// The last answer, from which the next one in its block goes on.
  BlockId lastBlock = noBlock;
  Pos lastAt = 0;
  InFlight last;
};

} // namespace restep::analysis
