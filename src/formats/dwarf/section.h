// One section of debug information, and the edits to it.
//
// DWARF is edited, never built again, so that vendor extensions survive. An address has a fixed
// size and is patched where it lies. A distance has a variable size, and replacing it shifts what
// follows; `moved` then says where each old offset went. Compression and relocations are undone on
// the way in and redone on the way out, so no other code knows of them.
#pragma once

#include "formats/dwarf/addresses.h"
#include "formats/dwarf/reader.h"

namespace restep::object::debug {

/// How many bytes the compressed sections of an object may unpack to, all together.
inline uint64_t unpackBudgetOf(const CodeObject &object) {
  return (64 << 20) + 100 * object.file.size();
}

class DebugSection {
public:
  /// Stands for a section that the object lacks.
  explicit DebugSection(StringRef name = "") : name(name) {}
  DebugSection(DebugSection &&) = default;
  DebugSection &operator=(DebugSection &&) = default;
  /// `unpackBudget` is lowered by what it takes.
  static Expected<DebugSection> open(const Addresses &addresses, const Section &input,
                                     uint64_t &unpackBudget);

  bool exists() const { return index != 0; }
  /// As they were before any edit.
  Bytes bytes() const { return original; }
  /// The old address that a relocation at `offset` names, if there is one.
  std::optional<uint64_t> relocatedAt(uint64_t offset) const;

  /// Changes a field of fixed size.
  void patch(const Field &field, uint64_t value);
  /// Replacements may come in any order, but must not overlap.
  void replace(uint64_t offset, uint64_t size, Bytes replacement);
  /// Puts bytes before the one at `offset`. Only once for each offset.
  void insert(uint64_t offset, Bytes bytes) { replace(offset, 0, bytes); }
  /// If the address at `model` has a relocation, gives one like it to the address that starts
  /// `distance` bytes before the end of what was inserted at `offset`.
  void relocateInserted(uint64_t offset, uint64_t distance, uint64_t model, uint64_t address);
  void replaceLeb(const Field &field, uint64_t value);
  /// Ends the replacements. Patches may follow, and still use the old offsets.
  void seal();
  uint64_t moved(uint64_t offset) const;
  /// Once sealed, corrects the length of a contribution.
  void resize(const Contribution &contribution);

  /// Once sealed, the offset that the next appended byte gets.
  uint64_t size() const { return moved(original.size()) + tail.size(); }
  void append(Bytes bytes) { llvm::append_range(tail, bytes); }

  /// A section that the object lacked is added, if anything was appended to it.
  Error commit(Draft &draft, const AddressMap &map);

private:
  struct Replacement {
    uint64_t offset = 0, oldSize = 0;
    size_t poolOffset = 0, newSize = 0;
    int64_t shiftAfter = 0;
  };
  struct Link {
    uint64_t offset = 0, oldValue = 0, newValue = 0;
    size_t record = 0;
    const Symbol *symbol = nullptr;
    uint64_t distance = 0; ///< Of an added one: how far it lies before `offset`.
  };

  Error unpack(uint64_t &budget);
  Error readLinks(const Addresses &addresses);
  ByteVector &ownOriginal();
  void writeLinks(Draft &draft, const AddressMap &map) const;
  ByteVector contents();

  unsigned index = 0, linkTable = 0;
  StringRef name;
  Bytes original;
  ByteVector owned;   ///< Behind `original`, if it was unpacked or relocated.
  ByteVector patched; ///< Empty until the first patch.
  ByteVector pool, tail;
  std::vector<Replacement> replacements;
  std::vector<Link> links; ///< The relocations, by offset.
  std::vector<Link> addedLinks;
  std::optional<llvm::ELF::Elf64_Chdr> compression;
  const char *fault = nullptr;
};

} // namespace restep::object::debug
