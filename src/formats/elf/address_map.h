// Where each piece of old code is in the new object.
#pragma once

#include <cstdint>
#include <vector>

namespace restep::object {

struct AddressMap {
  struct Run {
    uint64_t oldAddress = 0, newAddress = 0;
    uint32_t oldSize = 0, newSize = 0;
    /// The instructions are the old ones, at the same distances. Otherwise the new bytes as a whole
    /// stand for the old; with no old bytes, they were inserted before the instruction there.
    bool kept = false;
  };

  /// Where a jump to `address` must now go: the start of anything inserted before it. An address
  /// outside every run has not moved.
  uint64_t start(uint64_t address) const;
  /// The new end of a range of code that ended at `address`.
  uint64_t end(uint64_t address) const;
  /// The size of the jump at a pinned address, or else 0.
  uint32_t jumpAt(uint64_t address) const;

  /// In order of old address. Within a function they are in order of new address too, but functions
  /// may change places. Empty if nothing moved; otherwise only padding may lack a run.
  std::vector<Run> runs;
  /// Code that executes in place of old code: trampolines, and with no old bytes, jumps to an
  /// entry.
  std::vector<Run> detours;
  /// Sorted. Code has moved away from each of these old addresses, and left a jump of that many
  /// bytes. A symbol that relocations or other objects can refer to stays on the jump.
  std::vector<std::pair<uint64_t, uint32_t>> pinned;
};

} // namespace restep::object
