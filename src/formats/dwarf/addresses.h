// The address map as debug information needs it.
//
// Functions may change their order, so that one old range becomes several new ones. A "piece" is a
// stretch of old code that is still in order, with no other code amid it. Most objects have one.
#pragma once

#include "formats/elf/write/draft.h"

namespace restep::object::debug {

struct Range {
  uint64_t begin = 0, end = 0;
  uint64_t size() const { return end - begin; }
};
using Ranges = llvm::SmallVector<Range, 1>;

/// An address outside the code keeps its value.
class Addresses {
public:
  Addresses(const Draft &draft, const AddressMap &map);

  bool isCode(uint64_t address) const;
  bool isReordered() const { return !breaks.empty(); }
  /// An address within a replaced sequence goes to the end of its replacement, so that ranges
  /// which did not overlap still do not.
  uint64_t start(uint64_t address) const;
  /// The new end of [begin, end), or of its first piece: for a range within one function.
  uint64_t end(uint64_t begin, uint64_t end) const;
  uint64_t length(uint64_t begin, uint64_t length) const {
    return end(begin, begin + length) - start(begin);
  }

  /// Where each piece of [begin, end) now is. The first is at start(begin), and only it may be
  /// empty.
  Ranges pieces(uint64_t begin, uint64_t end) const;
  /// The least range that holds them all.
  Range hull(uint64_t begin, uint64_t end) const;
  /// The pieces, but in a relocatable object their hull, since each would need a relocation.
  Ranges cover(uint64_t begin, uint64_t end) const;
  /// Whether ranges had so many pieces, for the size of the file, that some were left out.
  bool gaveUp() const { return piecesLeft == 0; }

  const Draft &draft;
  const AddressMap &map;

private:
  /// One address after another lies in the same run that was kept. Its ends need more care.
  bool isWithinRecent(uint64_t address) const {
    return recent && address > recent->oldAddress && address - recent->oldAddress < recent->oldSize;
  }
  mutable const AddressMap::Run *recent = nullptr;

  /// Where one piece ends and the next begins.
  struct Break {
    uint64_t oldAddress = 0, newEnd = 0, newBegin = 0;
  };

  void attachPadding();
  void findBreaks();
  ArrayRef<Break> breaksAfter(uint64_t address) const;

  AddressMap whole; ///< With padding, as runs of no size at the end of the function before it.
  std::vector<Break> breaks;
  mutable uint64_t piecesLeft;
};

} // namespace restep::object::debug
