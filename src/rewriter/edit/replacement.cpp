#include "rewriter/edit/replacement.h"

#include "rewriter/dataflow/convention.h"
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

void Replacement::shareSpillsWith(Replacement &earlier) {
  const BlockId block = program.graph.blockAt(at);
  auto isLoad = [](const isa::Inst &inst) { return inst.family() == isa::Family::scratch; };
  if (scratch.spilled.empty() || scratch.spilled != earlier.scratch.spilled ||
      block != program.graph.blockAt(earlier.at) || program.mayLandAt(at) ||
      !llvm::all_of(llvm::concat<isa::Inst>(scratch.restores, earlier.scratch.restores), isLoad))
    return;
  bool isQuiet = true;
  program.forEachInst(
      block, earlier.at + earlier.original.size, at, [&](Pos, const isa::Inst &inst) {
        // The restore must find the lanes and the stack that the save found.
        isQuiet &= inst.info().kind == isa::Class::plain && !inst.has(isa::indexed);
        for (const isa::Use &use : isa::Uses(inst)) {
          auto overlaps = [&](const isa::Operand &other) {
            return use.registers.mayOverlap(other);
          };
          isQuiet &= llvm::none_of(scratch.spilled, overlaps) &&
                     !(use.writes() && (overlaps(isa::sgpr(isa::code::exec, 2)) ||
                                        overlaps(isa::sgpr(analysis::convention::stackPointer))));
        }
      });
  if (isQuiet) {
    earlier.scratch.restores.clear();
    scratch.saves.clear();
  }
}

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
