#include "rewriter/edit/replacement.h"

#include "rewriter/edit/banks.h"
#include "rewriter/edit/waits.h"

namespace restep::edit {
namespace {

Error refuseUnknownBanks(const Replacement &site) {
  Pos write = site.program.modes.findUnknownBankWrite(site.at);
  if (write == analysis::noPos)
    return refuse("it needs a VGPR bank that differs between the paths that lead here");
  Place place = site.program.placeOf(write);
  return refuse("it needs the VGPR banks, which the write of MODE at {0}+{1:x} leaves unknown",
                place.function, place.offset);
}

/// Whether the code could meet a hazard that the original could not.
bool reachesFurther(const Replacement &site) {
  bool wasMemory = isa::isMemory(site.original.family());
  return site.scratch.hasLent() || llvm::any_of(site.code, [&](const isa::Inst &inst) {
           return inst.family() != isa::Family::sopp && isa::isMemory(inst.family()) != wasMemory;
         });
}

} // namespace

Error Replacement::make(Rule rule) {
  if (!scratch.failure.empty())
    return refuse("{0}", scratch.failure);
  if (keepsOriginal)
    return pass.function.insert({at}, code, rule), Error::success();
  if (program.text.relocationIn(at, at + original.size))
    return refuse("a relocation patches the instruction");

  code.insert(code.begin(), scratch.saves.begin(), scratch.saves.end());
  code.append(scratch.restores.rbegin(), scratch.restores.rend());
  const bool needsWaits = reachesFurther(*this);
  if (!addBankSwitches(code, modes.banks))
    return refuseUnknownBanks(*this);
  if (needsWaits)
    addWaits(code, original, scratch.inFlight(), analysis::softwareCounters(modes));
  pass.function.replace(pass.function.lastOf(at), code, rule);
  return Error::success();
}

} // namespace restep::edit
