#include "formats/containers/host_elf.h"

#include <llvm/Support/MathExtras.h>

namespace restep::containers {
namespace {

using namespace llvm::ELF;

template <typename Record>
Expected<std::vector<Record>> readTable(Bytes file, uint64_t offset, uint64_t count,
                                        uint64_t recordSize, StringRef what) {
  if (!count)
    return std::vector<Record>();
  if (recordSize != sizeof(Record) || count > file.size() / sizeof(Record) ||
      !fitsWithin(offset, count * sizeof(Record), file.size()))
    return badInput("the {0} headers lie outside the file: is it cut short?", what);
  std::vector<Record> records(count);
  std::memcpy(records.data(), &file[offset], count * sizeof(Record));
  return records;
}

template <typename Record> Bytes bytesOfTable(const std::vector<Record> &records) {
  return {reinterpret_cast<const uint8_t *>(records.data()), records.size() * sizeof(Record)};
}

bool takesRoom(const SectionHeader &section) {
  return section.sh_type != SHT_NOBITS && section.sh_type != SHT_NULL;
}

} // namespace

Expected<HostElf> HostElf::parse(Bytes file) {
  HostElf elf{file, load<Elf64_Ehdr>(file.data())};
  const Elf64_Ehdr &header = elf.header;
  TRY_ASSIGN(elf.segments, readTable<ProgramHeader>(file, header.e_phoff, header.e_phnum,
                                                    header.e_phentsize, "program"));
  if (!header.e_shoff)
    return elf;

  // Numbers that do not fit the header are in the null section.
  auto readSections = [&](uint64_t count) {
    return readTable<SectionHeader>(file, header.e_shoff, count, header.e_shentsize, "section");
  };
  TRY_ASSIGN(std::vector<SectionHeader> first, readSections(1));
  TRY_ASSIGN(elf.sections, readSections(header.e_shnum ? header.e_shnum : first[0].sh_size));
  uint64_t total = 0;
  for (const SectionHeader &section : elf.sections) {
    if (takesRoom(section) && !fitsWithin(section.sh_offset, section.sh_size, file.size()))
      return badInput("a section lies outside the file: is it cut short?");
    // Sections that share their bytes would be read over and over.
    total += elf.bytesOf(section).size();
    if (total / 2 > file.size())
      return badInput("its sections overlap");
  }
  uint64_t names = header.e_shstrndx == SHN_XINDEX ? first[0].sh_link : header.e_shstrndx;
  if (names < elf.sections.size())
    elf.names = asText(elf.bytesOf(elf.sections[names]));
  return elf;
}

StringRef HostElf::nameOf(const SectionHeader &section) const {
  return names.substr(section.sh_name, 256).split('\0').first;
}

Bytes HostElf::bytesOf(const SectionHeader &section) const {
  return takesRoom(section) ? file.slice(section.sh_offset, section.sh_size) : Bytes();
}

std::optional<ElfSymbol> HostElf::symbolOf(const SectionHeader &table,
                                           const ElfRelocation &relocation) const {
  if (!relocation.getSymbol() || table.sh_link >= sections.size())
    return std::nullopt;
  Bytes symbols = bytesOf(sections[table.sh_link]);
  if (relocation.getSymbol() >= symbols.size() / sizeof(ElfSymbol))
    return std::nullopt;
  return load<ElfSymbol>(&symbols[relocation.getSymbol() * sizeof(ElfSymbol)]);
}

void HostEditor::moveSymbols(size_t section, Move move) {
  for (const SectionHeader &table : old.sections) {
    if (table.sh_type != SHT_SYMTAB && table.sh_type != SHT_DYNSYM)
      continue;
    old.forEach<ElfSymbol>(table, [&](uint64_t offset, ElfSymbol symbol) {
      if (symbol.st_shndx != section || section >= SHN_LORESERVE)
        return;
      uint64_t start = move(symbol.st_value);
      symbol.st_size = move(symbol.st_value + symbol.st_size) - start;
      symbol.st_value = start;
      put(offset, symbol);
    });
  }
}

void HostEditor::shiftOffsets() {
  for (SectionHeader &section : sections)
    section.sh_offset = newOffset(section.sh_offset);
  for (ProgramHeader &segment : segments)
    segment.p_offset = newOffset(segment.p_offset);
  header.e_shoff = newOffset(header.e_shoff);
  header.e_phoff = newOffset(header.e_phoff);
}

uint64_t HostEditor::append(Image contents, uint64_t alignment, uint64_t remainder) {
  uint64_t end = newOffset(old.file.size());
  uint64_t offset = llvm::alignTo(end + tail.size(), alignment, remainder);
  tail.padTo(offset - end);
  tail.append(std::move(contents));
  return offset;
}

Expected<Image> HostEditor::finishFile() {
  header.e_phnum = segments.size();
  put(0, header);
  overwrite(old.header.e_shoff, bytesOfTable(sections));
  if (!segments.empty())
    overwrite(old.header.e_phoff, bytesOfTable(segments));
  TRY_ASSIGN(Image image, finish());
  image.append(std::move(tail));
  return image;
}

} // namespace restep::containers
