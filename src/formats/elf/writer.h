// Writes a code object again with new code in it. No data changes its address.
#pragma once

#include "formats/elf/address_map.h"
#include "formats/elf/code_object.h"
#include "support/image.h"

namespace restep::object {

/// The address up to which the code section `index` may grow where it is.
uint64_t growthLimit(const CodeObject &object, unsigned index);
/// Where an appended code section starts: past every segment, on a page boundary.
uint64_t appendAddress(const CodeObject &object);

struct ObjectChanges {
  /// New contents of a code section, at its old address. It may shrink, even to nothing.
  struct Code {
    unsigned section = 0;
    Image contents;
  };
  struct LocalFunction {
    std::string name;
    uint64_t address = 0, size = 0;
  };
  /// Counts only grow: one at or below the kernel's present count changes nothing.
  struct Resources {
    unsigned vgprs = 0, sgprs = 0, scratchBytes = 0;
    /// Set where the entry does not simply follow the address map.
    std::optional<uint64_t> entry;
    std::optional<unsigned> prefetchBytes;
  };
  /// The new place and addend of `CodeObject::relocations[index]`.
  struct MovedRelocation {
    size_t index = 0;
    uint64_t address = 0;
    int64_t addend = 0;
  };

  std::vector<Code> code;
  /// Code for a new last segment at appendAddress(), if any.
  Image appended;
  /// Symbols with their sizes, kernel entries and debug information all follow this.
  AddressMap addresses;
  std::vector<MovedRelocation> relocations;
  std::vector<LocalFunction> addedSymbols;
  /// Empty, or one for each of `CodeObject::kernels`.
  std::vector<Resources> kernels;
  /// If set, the options to record in a note; see provenance.h.
  std::optional<std::string> madeWith;
};

/// The new file, in which every `.gfx1250_revision` says A0 if `tagAsA0`. It refers to the bytes of
/// `object.file`, but not to `object`. Takes the images out of `changes`.
Expected<Image> writeObject(const CodeObject &object, ObjectChanges &changes, bool tagAsA0,
                            std::vector<std::string> &warnings);

} // namespace restep::object
