// The tables of a 64-bit ELF file for the host, and the changes that moving a section needs.
#pragma once

#include "formats/containers/editor.h"

#include <llvm/BinaryFormat/ELF.h>

namespace restep::containers {

using SectionHeader = llvm::ELF::Elf64_Shdr;
using ProgramHeader = llvm::ELF::Elf64_Phdr;
using ElfSymbol = llvm::ELF::Elf64_Sym;
using ElfRelocation = llvm::ELF::Elf64_Rela;

/// The file may lie anywhere in an archive, so its records are copied out, never pointed at.
struct HostElf {
  /// Checks that the tables and every section lie within the file.
  static Expected<HostElf> parse(Bytes file);

  bool isRelocatable() const { return header.e_type == llvm::ELF::ET_REL; }
  StringRef nameOf(const SectionHeader &section) const;
  /// Empty for a section that takes no room in the file.
  Bytes bytesOf(const SectionHeader &section) const;
  std::optional<ElfSymbol> symbolOf(const SectionHeader &table,
                                    const ElfRelocation &relocation) const;

  /// Calls `visit(fileOffset, record)` for each record of a section.
  template <typename Record, typename Visit>
  void forEach(const SectionHeader &section, Visit visit) const {
    Bytes bytes = bytesOf(section);
    for (uint64_t at = 0; at + sizeof(Record) <= bytes.size(); at += sizeof(Record))
      visit(section.sh_offset + at, load<Record>(&bytes[at]));
  }

  Bytes file;
  llvm::ELF::Elf64_Ehdr header{};
  std::vector<SectionHeader> sections;
  std::vector<ProgramHeader> segments;
  StringRef names;
};

/// Maps an address in a section (an offset, in a relocatable file) to its new value.
using Move = llvm::function_ref<uint64_t(uint64_t)>;

/// A host file being changed. `old` stays as it was read; the tables here are the new ones.
struct HostEditor : Editor {
  HostEditor(const HostElf &old, std::vector<Bytes> kept)
      : Editor(old.file, std::move(kept)), old(old), header(old.header), sections(old.sections),
        segments(old.segments) {}

  void moveSymbols(size_t section, Move move);
  /// Corrects the tables' file offsets. Call it once, after the last edit that changes a size.
  void shiftOffsets();
  /// Puts `contents` at the end, `remainder` past a multiple of `alignment`. Returns the offset.
  uint64_t append(Image contents, uint64_t alignment, uint64_t remainder = 0);
  Expected<Image> finishFile();

  const HostElf &old;
  llvm::ELF::Elf64_Ehdr header;
  std::vector<SectionHeader> sections;
  std::vector<ProgramHeader> segments;

private:
  Image tail;
};

} // namespace restep::containers
