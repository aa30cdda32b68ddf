#include "formats/elf/write/draft.h"

namespace restep::object {

using namespace llvm::ELF;

Draft::Draft(const CodeObject &object)
    : object(object), fileHeader(load<Elf64_Ehdr>(object.file.data())),
      sections(object.sections.size()) {
  for (size_t index = 1; index < sections.size(); ++index) {
    sections[index].header =
        load<Elf64_Shdr>(&object.file[fileHeader.e_shoff + index * sizeof(Elf64_Shdr)]);
    sections[index].contents.appendView(object.sections[index].bytes);
  }
}

ByteVector &Draft::edit(unsigned index) {
  Entry &entry = sections[index];
  if (!entry.edited)
    entry.edited = std::exchange(entry.contents, {}).toBytes();
  return *entry.edited;
}

void Draft::replace(unsigned index, Image contents) {
  sections[index].contents = std::move(contents);
  sections[index].edited.reset();
}

uint64_t Draft::append(unsigned index, ByteVector bytes) {
  Image contents = take(index);
  uint64_t offset = contents.size();
  contents.append(std::move(bytes));
  replace(index, std::move(contents));
  return offset;
}

unsigned Draft::add(StringRef name, const Elf64_Shdr &header, Image contents) {
  ByteVector text(name.begin(), name.end());
  text.push_back(0);
  sections.push_back({header, std::move(contents)});
  sections.back().header.sh_name = append(fileHeader.e_shstrndx, std::move(text));
  return sections.size() - 1;
}

bool Draft::isDropped(unsigned index) const {
  const Elf64_Shdr &header = sections[index].header;
  bool patchesDropped = isRelocationTable(header.sh_type) && !(header.sh_flags & SHF_ALLOC) &&
                        sections[header.sh_info].dropped;
  return sections[index].dropped || patchesDropped;
}

uint64_t Draft::size(unsigned index) const {
  const Entry &entry = sections[index];
  if (entry.header.sh_type == SHT_NOBITS)
    return entry.header.sh_size;
  return entry.edited ? entry.edited->size() : entry.contents.size();
}

uint64_t Draft::address(unsigned index) const {
  bool assigned = object.relocatable && index < object.sections.size();
  return assigned ? object.sections[index].address : sections[index].header.sh_addr;
}

Image Draft::take(unsigned index) {
  Entry &entry = sections[index];
  entry.header.sh_size = size(index);
  Image contents = entry.edited ? Image(std::move(*entry.edited)) : std::move(entry.contents);
  replace(index, {});
  return contents;
}

} // namespace restep::object
