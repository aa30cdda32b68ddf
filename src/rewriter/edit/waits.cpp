#include "rewriter/edit/waits.h"

#include "rewriter/edit/banks.h"

namespace restep::hazards {
namespace {

using analysis::CounterEffects;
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

Error refuseUnknownBanks(const rules::Replacement &site) {
  analysis::Pos write = site.program.modes.findUnknownBankWrite(site.at);
  if (write == analysis::noPos)
    return refuse("it needs a VGPR bank that differs between the paths that lead here");
  Place place = site.program.placeOf(write);
  return refuse("it needs the VGPR banks, which the write of MODE at {0}+{1:x} leaves unknown",
                place.function, place.offset);
}

void addWaits(rules::Replacement &site) {
  const CounterMask counters = analysis::softwareCounters(site.modes);
  const CounterEffects original(site.original);
  // All that may be in flight, and the part of it that the new code started.
  InFlight all = site.scratch.inFlight(), own;
  all.trust(original);
  auto issue = [&](const CounterEffects &effects) {
    all.issue(effects);
    own.pass(effects);
  };
  for (size_t index = 0; index < site.code.size(); ++index) {
    const CounterEffects effects(site.code[index], counters);
    bool isAsSafe =
        isa::isMemory(site.original.family()) && site.code[index].op == site.original.op;
    if (CounterMask blocked = isAsSafe ? 0 : all.blocking(effects) & counters) {
      for (const Inst &wait : waitsFor(blocked)) {
        issue(CounterEffects(wait));
        site.code.insert(site.code.begin() + index++, wait);
      }
    }
    issue(effects);
  }

  InFlight expected;
  expected.issue(original);
  site.code.append(waitsFor(own.surplusOver(expected) & counters));
}

} // namespace

llvm::SmallVector<Inst, 0> waitsFor(CounterMask counters) {
  llvm::SmallVector<Inst, 0> waits;
  for (; counters; counters &= counters - 1)
    waits.push_back(isa::waitFor(static_cast<Counter>(std::countr_zero(counters))));
  return waits;
}

Error legalize(rules::Replacement &site) {
  // Code in front of an instruction is complete as its rule wrote it.
  if (site.keepsOriginal)
    return Error::success();
  bool needsWaits = reachesFurther(site);
  if (!addBankSwitches(site.code, site.modes.banks))
    return refuseUnknownBanks(site);
  if (needsWaits)
    addWaits(site);
  return Error::success();
}

} // namespace restep::hazards
