// The sections of a code object while they are being changed, before they have a place in a file.
#pragma once

#include "formats/elf/writer.h"

#include <llvm/BinaryFormat/ELF.h>
#include <llvm/Support/MathExtras.h>

namespace restep::object {

inline constexpr uint64_t pageBytes = 4096;

/// A section stays a view of the input until it is edited. Sections keep the input's indices, and
/// its addresses as CodeObject gives them; added sections follow.
class Draft {
public:
  explicit Draft(const CodeObject &object);

  /// The contents, to change at will. The reference lasts until a section is added.
  ByteVector &edit(unsigned index);
  void replace(unsigned index, Image contents);
  /// Returns the offset of `bytes` in the section.
  uint64_t append(unsigned index, ByteVector bytes);
  /// Returns the new section's index.
  unsigned add(StringRef name, const llvm::ELF::Elf64_Shdr &header, Image contents);
  /// Leaves a section that is not loaded out of the file, with its relocations.
  void drop(unsigned index) { sections[index].dropped = true; }

  unsigned count() const { return sections.size(); }
  bool isDropped(unsigned index) const;
  uint64_t size(unsigned index) const;
  uint64_t address(unsigned index) const;
  llvm::ELF::Elf64_Shdr &header(unsigned index) { return sections[index].header; }
  /// Moves the contents out, and puts their size in the header.
  Image take(unsigned index);

  const CodeObject &object;
  llvm::ELF::Elf64_Ehdr fileHeader;
  /// The section of appended code, or 0.
  unsigned appended = 0;
  /// The loaded image must reach this address, because instruction prefetch may.
  uint64_t prefetchEnd = 0;

private:
  struct Entry {
    llvm::ELF::Elf64_Shdr header;
    Image contents;
    std::optional<ByteVector> edited; ///< If set, it stands for `contents`.
    bool dropped = false;
  };

  std::vector<Entry> sections;
};

/// Calls `change` on each record of a table, and stores the result.
template <typename Record, typename Change> void updateRecords(ByteVector &table, Change change) {
  for (size_t index = 0; index < table.size() / sizeof(Record); ++index) {
    uint8_t *at = &table[index * sizeof(Record)];
    auto record = load<Record>(at);
    change(record, index);
    store(at, record);
  }
}

} // namespace restep::object
