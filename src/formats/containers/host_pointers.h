// How a host program finds its GPU code, and how that follows when the code moves.
//
// HIP has a wrapper in `.hipFatBinSegment` for each bundle, which a constructor hands to the
// runtime. OpenMP has a record in ordinary data that says where each image starts and ends. In
// either, a pointer is stored in place or given by a relocation, as the linker saw fit.
#pragma once

#include "formats/containers/host_elf.h"

namespace restep::containers {

/// A bundle or offload binary in a linked file.
struct LoadedEntry {
  uint64_t address = 0;
  Bytes bytes;
};

class HostPointers {
public:
  static constexpr uint64_t noEntry = UINT64_MAX;

  HostPointers() = default;
  HostPointers(const HostElf &elf, ArrayRef<LoadedEntry> entries);

  /// For each wrapper and record, the index of the entry that it leads to.
  const std::vector<uint64_t> &wiring() const { return targets; }

  /// Corrects these pointers, and every dynamic relocation into `section`.
  Error follow(HostEditor &editor, const SectionHeader &section, Move move) const;

private:
  struct Pointer {
    uint64_t target = 0; ///< Once the file is loaded at 0.
    std::optional<uint64_t> storedAt;
  };

  void findWrappers(const HostElf &elf, ArrayRef<LoadedEntry> entries);
  void findImageRecords(const HostElf &elf, ArrayRef<LoadedEntry> entries);

  std::map<uint64_t, Pointer> pointers; ///< By their own address.
  std::vector<uint64_t> targets;
};

/// Whether it has wrappers, and kpack has turned every one away from `.hip_fatbin`.
bool allWrappersLeadToKpack(const HostElf &elf);

/// In a relocatable file, corrects the relocations into a section whose contents were laid out
/// again. Returns false if there may be one that cannot follow an entry that moved.
bool followInObject(HostEditor &editor, size_t section, Move move);

} // namespace restep::containers
