#include "formats/elf/writer.h"

#include "formats/elf/write/steps.h"
#include "support/limits.h"

#include <algorithm>

namespace restep::object {

using namespace llvm::ELF;

namespace {

Error placeCode(Draft &draft, ObjectChanges &changes) {
  const CodeObject &object = draft.object;
  for (ObjectChanges::Code &code : changes.code) {
    const Section &section = object.sections[code.section];
    if (section.address + code.contents.size() > growthLimit(object, code.section))
      return refuse("the new code does not fit in {0}", section.name);
    draft.replace(code.section, std::move(code.contents));
  }
  if (changes.appended.size() == 0)
    return Error::success();
  if (object.relocatable)
    return refuse("a relocatable object cannot take a new segment");
  Elf64_Shdr header{.sh_type = SHT_PROGBITS,
                    .sh_flags = SHF_ALLOC | SHF_EXECINSTR,
                    .sh_addr = appendAddress(object),
                    .sh_addralign = 256};
  if (!fitsWithin(header.sh_addr, changes.appended.size() + limits::objectBytes, maxAddress))
    return refuse("no addresses are left for new code");
  draft.appended = draft.add(".text.restep", header, std::move(changes.appended));
  return Error::success();
}

/// A linker keeps these only on request, as a record. They would now describe other bytes.
void dropStaticRelocations(Draft &draft, std::vector<std::string> &warnings) {
  bool any = false;
  for (const Section &section : draft.object.sections) {
    if (isRelocationTable(section.type) && !section.isAllocated() && section.info) {
      draft.drop(draft.object.indexOf(section));
      any = true;
    }
  }
  if (any)
    warnings.emplace_back("dropped the relocations kept by --emit-relocs: the code has changed");
}

} // namespace

uint64_t growthLimit(const CodeObject &object, unsigned index) {
  const Section &section = object.sections[index];
  if (section.size == 0)
    return section.address;
  if (object.relocatable)
    return section.address + (limits::objectBytes + 1) / 2;
  uint64_t limit = appendAddress(object);
  auto next = std::ranges::upper_bound(object.sectionsByAddress, section.address, {},
                                       [&](unsigned at) { return object.sections[at].address; });
  if (next != object.sectionsByAddress.end())
    limit = object.sections[*next].address;
  for (const Segment &segment : object.segments)
    if (segment.type == PT_LOAD && segment.memorySize && segment.address > section.address)
      limit = std::min(limit, segment.address);
  return std::max(section.end(), llvm::alignDown(limit, 4));
}

uint64_t appendAddress(const CodeObject &object) {
  uint64_t end = 0;
  if (!object.sectionsByAddress.empty())
    end = object.sections[object.sectionsByAddress.back()].end();
  for (const Segment &segment : object.segments)
    if (segment.type == PT_LOAD)
      end = std::max(end, segment.address + segment.memorySize);
  return llvm::alignTo(end, pageBytes);
}

Expected<Image> writeObject(const CodeObject &object, ObjectChanges &changes, bool tagAsA0,
                            std::vector<std::string> &warnings) {
  Draft draft(object);
  bool codeChanged = !changes.code.empty();
  TRY(placeCode(draft, changes));
  moveRelocations(draft, changes);
  moveEntryPoints(draft, changes.addresses);
  TRY(updateDescriptors(draft, changes));
  TRY(updateMetadata(draft, changes, tagAsA0));
  if (codeChanged && !object.relocatable)
    dropStaticRelocations(draft, warnings);
  followDebugInformation(draft, changes.addresses, warnings);
  moveSymbols(draft, changes.addresses);
  addSymbols(draft, changes.addedSymbols);
  if (changes.madeWith)
    addProvenance(draft, *changes.madeWith);
  return layOutFile(draft);
}

} // namespace restep::object
