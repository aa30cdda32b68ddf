#include "rewriter/edit/waits.h"

namespace restep::edit {

using analysis::CounterEffects;
using analysis::CounterMask;
using analysis::InFlight;
using isa::Counter;
using isa::Inst;

void addWaits(llvm::SmallVectorImpl<Inst> &code, const Inst &original, InFlight inFlight,
              CounterMask counters) {
  const CounterEffects replaced(original);
  // The part of what is in flight that the new code started.
  InFlight own;
  inFlight.trust(replaced);
  auto issue = [&](const CounterEffects &effects) {
    inFlight.issue(effects);
    own.pass(effects);
  };
  for (size_t index = 0; index < code.size(); ++index) {
    const CounterEffects effects(code[index], counters);
    bool isAsSafe = isa::isMemory(original.family()) && code[index].op == original.op;
    if (CounterMask blocked = isAsSafe ? 0 : inFlight.blocking(effects) & counters) {
      for (const Inst &wait : waitsFor(blocked)) {
        issue(CounterEffects(wait));
        code.insert(code.begin() + index++, wait);
      }
    }
    issue(effects);
  }

  InFlight expected;
  expected.issue(replaced);
  code.append(waitsFor(own.surplusOver(expected) & counters));
}

llvm::SmallVector<Inst, 0> waitsFor(CounterMask counters) {
  llvm::SmallVector<Inst, 0> waits;
  for (; counters; counters &= counters - 1)
    waits.push_back(isa::waitFor(static_cast<Counter>(std::countr_zero(counters))));
  return waits;
}

} // namespace restep::edit
