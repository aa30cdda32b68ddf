// Code addresses that the object holds outside its code: in relocations and in dynamic tags.
#include "formats/elf/write/steps.h"

namespace restep::object {

using namespace llvm::ELF;

namespace {

uint8_t *recordOf(Draft &draft, const Relocation &relocation) {
  uint64_t offset = relocation.fileOffset - draft.object.sections[relocation.table].offset;
  return &draft.edit(relocation.table)[offset];
}

/// A linker may store the addend at the place as well. The loader overwrites it, but a reader of
/// the file should not find the old value there.
void refreshStoredAddend(Draft &draft, const Relocation &relocation, int64_t addend) {
  const Section *section = draft.object.sectionAt(relocation.address);
  if (relocation.type != R_AMDGPU_RELATIVE64 || !section || section->type != SHT_PROGBITS ||
      section->isCode() || addend == relocation.addend)
    return;
  uint64_t offset = relocation.address - section->address;
  if (load<int64_t>(&section->bytes[offset]) == relocation.addend)
    store(&draft.edit(draft.object.indexOf(*section))[offset], addend);
}

} // namespace

void setAddend(Draft &draft, const Relocation &relocation, int64_t addend) {
  store(recordOf(draft, relocation) + offsetof(Elf64_Rela, r_addend), addend);
}

void moveRelocations(Draft &draft, const ObjectChanges &changes) {
  const CodeObject &object = draft.object;
  for (const ObjectChanges::MovedRelocation &moved : changes.relocations) {
    const Relocation &relocation = object.relocations[moved.index];
    uint64_t base = object.relocatable ? draft.address(object.sections[relocation.table].info) : 0;
    store(recordOf(draft, relocation) + offsetof(Elf64_Rela, r_offset), moved.address - base);
    setAddend(draft, relocation, moved.addend);
    refreshStoredAddend(draft, relocation, moved.addend);
  }
}

void moveEntryPoints(Draft &draft, const AddressMap &map) {
  const CodeObject &object = draft.object;
  if (object.relocatable || map.runs.empty())
    return;
  draft.fileHeader.e_entry = map.start(draft.fileHeader.e_entry);
  for (const Section &section : object.sections) {
    if (section.type != SHT_DYNAMIC || section.isCode())
      continue;
    updateRecords<Elf64_Dyn>(draft.edit(object.indexOf(section)), [&](Elf64_Dyn &tag, size_t) {
      if (tag.d_tag == DT_INIT || tag.d_tag == DT_FINI)
        tag.d_un.d_ptr = map.start(tag.d_un.d_ptr);
    });
  }
}

} // namespace restep::object
