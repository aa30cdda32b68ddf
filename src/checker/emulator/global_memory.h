// The device's address space. Each buffer or module has 64 GiB of it to itself, so an address names
// its region at once and no overrun can land in a neighbour.
#pragma once

#include "checker/emulator/memory.h"

namespace restep::emulator {

class GlobalMemory {
public:
  /// Offsets within a region.
  struct Span {
    uint64_t begin = 0, end = 0;
  };

  /// Returns the region's address.
  uint64_t add(ByteVector contents, std::vector<Span> readOnly = {});
  /// Unmaps the region that starts at `address`.
  void remove(uint64_t address);

  /// From `address` to the end of its region.
  MutableBytes bytesAt(uint64_t address);
  bool read(uint64_t address, MutableBytes bytes);
  bool write(uint64_t address, Bytes bytes);

private:
  struct Region {
    ByteVector bytes;
    std::vector<Span> readOnly;
  };
  static constexpr uint64_t regionSize = uint64_t{1} << 36;

  /// The first stays empty, for null pointers.
  std::vector<Region> regions = std::vector<Region>(1);
};

} // namespace restep::emulator
