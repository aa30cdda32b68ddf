#include "rewriter/layout/relocate/relocations.h"

#include <llvm/BinaryFormat/ELF.h>

namespace restep::layout {

using analysis::noPos;
using namespace llvm::ELF;

Error moveRelocations(const analysis::Program &program, const Pins &pins,
                      object::ObjectChanges &changes) {
  const analysis::Text &text = program.text;
  const object::AddressMap &map = changes.addresses;
  auto inCode = [&](uint64_t address) { return text.wordHolding(address) != noPos; };
  // Of the byte itself, past anything that was inserted before it.
  auto byteAt = [&](uint64_t address) {
    return inCode(address) ? map.end(address + 1) - 1 : address;
  };

  // Where a symbol is now, for the relocations that count from it.
  auto baseOf = [&](const object::Symbol &symbol) {
    bool stays =
        symbol.type == STT_SECTION || !inCode(symbol.address) || map.jumpAt(symbol.address);
    return stays ? symbol.address : map.start(symbol.address);
  };

  auto read = program.pcReads.relocations.begin();
  for (const auto &[index, relocation] : llvm::enumerate(text.object->relocations)) {
    const object::Symbol *symbol = relocation.symbol;
    const uint64_t place = byteAt(relocation.address);
    int64_t addend = relocation.addend;
    // A branch follows the code. Any other value keeps its bits, unless only jumps see it.
    bool follows = relocation.type == R_AMDGPU_REL16, isKnown = follows;
    int64_t distance = 0;
    if (read != program.pcReads.relocations.end() && read->first == &relocation) {
      // A PC-relative addend includes the distance from the PC read to the literal.
      uint64_t getPc = text.addressOf(read->second);
      addend -= relocation.address - (getPc + 4);
      distance = place - (byteAt(getPc) + 4);
      follows = pins.follows(*program.pcReads.find(read->second));
      isKnown = true;
      ++read;
      if (read != program.pcReads.relocations.end() && read->first == &relocation)
        return atPlace(program.placeOf(read->second),
                       refuse("one relocation serves two reads of the PC"));
    }

    bool viaGot = relocation.type >= R_AMDGPU_GOTPCREL && relocation.type <= R_AMDGPU_GOTPCREL32_HI;
    if (symbol && symbol->section != SHN_UNDEF && inCode(symbol->address) && !viaGot) {
      if (!isKnown && inCode(relocation.address) && !analysis::absoluteTargetOf(relocation))
        return atPlace(program.placeOf(text.wordHolding(relocation.address)),
                       refuse("a PC-relative relocation counts from an unknown place"));
      uint64_t target = symbol->address + addend;
      // The writer sees to descriptors and to call frame information.
      if (isKnown || analysis::absoluteTargetOf(relocation))
        addend = (follows ? map.start(target) : target) - baseOf(*symbol);
    }
    addend += distance;
    if (place != relocation.address || addend != relocation.addend)
      changes.relocations.push_back({index, place, addend});
  }
  return Error::success();
}

} // namespace restep::layout
