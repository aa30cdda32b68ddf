#include "hazards/waits.h"

#include "hazards/banks.h"

namespace restep::hazards {
namespace {

using analysis::CounterMask;
using analysis::InFlight;
using isa::Counter;
using isa::Inst;

/// Whether the code could meet a hazard that the original could not.
bool reachesFurther(rules::Replacement &site) {
  bool wasMemory = isa::isMemory(site.original.family());
  return site.scratch.hasLent() || llvm::any_of(site.code, [&](const Inst &inst) {
           return inst.family() != isa::Family::sopp && isa::isMemory(inst.family()) != wasMemory;
         });
}

void addClosingWaits(rules::Replacement &site, CounterMask counters) {
  InFlight opened, expected;
  for (const Inst &inst : site.code) {
    opened.trust(inst);
    opened.issue(inst);
  }
  expected.issue(site.original);
  for (unsigned index = 0; index < isa::counterCount; ++index) {
    isa::RegisterSet surplus = opened.sets[index];
    surplus.subtract(expected.sets[index]);
    // Later code waits for these results, by which time the access has read its sources too.
    surplus.subtract(expected[Counter::lds]);
    if (counters >> index & 1 && !surplus.empty())
      site.emit(isa::waitFor(static_cast<Counter>(index)));
  }
}

} // namespace

void addWaitsBefore(llvm::SmallVectorImpl<Inst> &code, InFlight state, CounterMask counters,
                    const Inst *safeAsItIs) {
  for (size_t index = 0; index < code.size(); ++index) {
    bool isSafe =
        safeAsItIs && isa::isMemory(safeAsItIs->family()) && code[index].op == safeAsItIs->op;
    for (CounterMask blocked = isSafe ? 0 : state.blocking(code[index]) & counters; blocked;
         blocked &= blocked - 1) {
      Inst wait = isa::waitFor(static_cast<Counter>(std::countr_zero(blocked)));
      state.issue(wait);
      code.insert(code.begin() + index++, wait);
    }
    state.issue(code[index]);
  }
}

Error secure(rules::Replacement &site) {
  // Code in front of an instruction is complete as its rule wrote it.
  if (site.keepsOriginal)
    return Error::success();
  bool needsWaits = reachesFurther(site);
  TRY(addBankSwitches(site.code, site.modes.banks));
  if (needsWaits) {
    CounterMask counters = analysis::softwareCounters(site.modes);
    InFlight state = site.scratch.inFlight();
    state.trust(site.original);
    addWaitsBefore(site.code, state, counters, &site.original);
    addClosingWaits(site, counters);
  }
  return Error::success();
}

} // namespace restep::hazards
