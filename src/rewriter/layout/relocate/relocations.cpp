#include "rewriter/layout/relocate/relocations.h"

#include <llvm/BinaryFormat/ELF.h>

namespace restep::layout {

using analysis::noPos;
using namespace llvm::ELF;

Error moveRelocations(const analysis::Program &program, object::ObjectChanges &changes) {
  const analysis::Text &text = program.text;
  const object::AddressMap &map = changes.addresses;
  auto inCode = [&](uint64_t address) { return text.wordHolding(address) != noPos; };
  // Of the byte itself, past anything that was inserted before it.
  auto byteAt = [&](uint64_t address) {
    return inCode(address) ? map.end(address + 1) - 1 : address;
  };

  auto read = program.pcReads.relocations.begin();
  for (const auto &[index, relocation] : llvm::enumerate(text.object->relocations)) {
    const object::Symbol *symbol = relocation.symbol;
    uint64_t base = relocation.type == R_AMDGPU_RELATIVE64 || !symbol ? 0 : symbol->address;
    bool refersToCode = relocation.type == R_AMDGPU_RELATIVE64
                            ? inCode(relocation.addend)
                            : symbol && symbol->section != SHN_UNDEF && inCode(base);
    bool viaGot = relocation.type >= R_AMDGPU_GOTPCREL && relocation.type <= R_AMDGPU_GOTPCREL32_HI;
    bool isAbsolute = analysis::absoluteTargetOf(relocation) || relocation.type == R_AMDGPU_REL16;

    // A PC-relative addend includes the distance from the PC read to the literal.
    uint64_t place = byteAt(relocation.address);
    int64_t oldDistance = 0, newDistance = 0;
    if (read != program.pcReads.relocations.end() && read->first == &relocation) {
      uint64_t getPc = text.addressOf(read->second);
      oldDistance = relocation.address - (getPc + 4);
      newDistance = place - (byteAt(getPc) + 4);
      ++read;
      if (read != program.pcReads.relocations.end() && read->first == &relocation)
        return atPlace(program.placeOf(read->second),
                       refuse("one relocation serves two reads of the PC"));
    } else if (!isAbsolute) {
      // The writer sees to descriptors and to call frame information.
      refersToCode = false;
      if (inCode(relocation.address) && symbol && symbol->type == STT_SECTION && inCode(base))
        return atPlace(program.placeOf(text.wordHolding(relocation.address)),
                       refuse("a PC-relative relocation counts from an unknown place"));
    }

    int64_t addend = relocation.addend - oldDistance;
    if (refersToCode && !viaGot) {
      bool baseMoves = base && symbol->type != STT_SECTION;
      addend = map.start(base + addend) - (baseMoves ? map.start(base) : base);
    }
    addend += newDistance;
    if (place != relocation.address || addend != relocation.addend)
      changes.relocations.push_back({index, place, addend});
  }
  return Error::success();
}

} // namespace restep::layout
