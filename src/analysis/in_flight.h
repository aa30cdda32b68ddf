// The registers that unfinished instructions may still read or write.
//
// A register that looks dead can still be the destination of a load, or the address of a memory
// instruction that may be replayed. Counted waits are not modelled. Instead, the input is trusted:
// once it uses a register, whatever would have made that use unsafe has finished.
#pragma once

#include "analysis/window.h"
#include "isa/encode.h"

namespace restep::analysis {

using CounterMask = uint8_t;
constexpr CounterMask maskOf(isa::Counter counter) { return 1 << static_cast<unsigned>(counter); }

struct InFlight {
  /// The counters that must reach 0 before `inst` may issue.
  CounterMask blocking(const isa::Inst &inst) const;
  /// Drops what cannot be pending, given that `inst` is safe to issue.
  void trust(const isa::Inst &inst);
  void issue(const isa::Inst &inst);
  /// Both of the above.
  void pass(const isa::Inst &inst);
  bool merge(const InFlight &other);

  isa::RegisterSet &operator[](isa::Counter counter) { return sets[static_cast<size_t>(counter)]; }
  const isa::RegisterSet &operator[](isa::Counter counter) const {
    return sets[static_cast<size_t>(counter)];
  }

  std::array<isa::RegisterSet, isa::counterCount> sets;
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

  const Program &program;
  Window window;
  std::vector<InFlight> atEntry;
  /// The last answer, from which the next one in its block goes on.
  BlockId lastBlock = noBlock;
  Pos lastAt = 0;
  InFlight last;
};

} // namespace restep::analysis
