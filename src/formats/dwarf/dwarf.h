// The parts of DWARF that name code, and how each follows it.
#pragma once

#include "formats/dwarf/section.h"

#include <map>

namespace restep::object::debug {

/// The sections that describe the source. They refer to each other, and so stand or fall together.
struct Sections {
  /// An empty section, if the object has none of that name.
  DebugSection &operator[](StringRef name) { return byName.try_emplace(name, name).first->second; }
  std::map<StringRef, DebugSection> byName;
};

// lines.cpp
Error followLineTables(DebugSection &lines, const Addresses &addresses);
/// The offsets of the line tables whose headers are sound, in order.
std::vector<uint64_t> soundLineTables(Bytes lines);

// lists.cpp
/// What a unit's lists are relative to.
struct ListContext {
  uint64_t base = 0, newBase = 0;
  Bytes addressTable; ///< The unit's part of .debug_addr, before any edit.

  /// Widens `range` down to the nearest address in the table, whose index it returns.
  std::optional<uint64_t> widenToIndexed(Range &range, const Addresses &addresses) const;

  std::optional<uint64_t> indexedAddress(uint64_t index) const {
    if (index >= addressTable.size() / addressBytes)
      return std::nullopt;
    return load<uint64_t>(&addressTable[index * addressBytes]);
  }
};

/// One of the four sections of range lists and location lists.
class ListSection {
public:
  ListSection(DebugSection &section, const Addresses &addresses, bool version5, bool locations)
      : section(section), addresses(addresses), version5(version5), locations(locations),
        seen(section.bytes().size()) {}

  Error follow(uint64_t offset, ListContext context);
  /// Seals the section, and corrects its headers.
  Error finish();
  /// After that, adds a range list and returns its offset.
  uint64_t add(ArrayRef<Range> ranges, uint64_t newBase);

  DebugSection &section;

private:
  /// Each returns whether the list goes on.
  bool followPair(Reader &reader, ListContext &context);
  bool followEntry(Reader &reader, ListContext &context);
  Ranges piecesFrom(const ListContext &context, uint64_t first, uint64_t second) const;
  /// Reads the rest of an entry that now covers the first of `pieces`, and adds one for each other.
  void finishEntry(Reader &reader, ArrayRef<Range> pieces, uint64_t newBase);
  void appendEntry(ByteVector &out, Range range, uint64_t newBase, Bytes location) const;

  const Addresses &addresses;
  bool version5, locations;
  std::vector<bool> seen; ///< The offsets of entries already done: lists can be shared.
};

Error followAddressTables(DebugSection &tables, const Addresses &addresses);
Error followAddressRanges(DebugSection &ranges, const Addresses &addresses);

// units.cpp
/// Follows .debug_info and the lists that it uses. The line tables must be done.
Error followUnits(Sections &sections, const Addresses &addresses);

// trampolines.cpp
/// Adds units that give each trampoline the line and the inline stack of the code it stands for.
/// Returns the new contents of .debug_aranges, or nothing if it added none.
ByteVector describeTrampolines(Sections &sections, const Addresses &addresses);

// frames.cpp
/// `loadedAt` is the address of .eh_frame, which cannot change size, or none for .debug_frame.
Error followFrames(DebugSection &frames, const Addresses &addresses,
                   std::optional<uint64_t> loadedAt);
Error followFrameIndex(DebugSection &index, const Addresses &addresses, uint64_t loadedAt);

} // namespace restep::object::debug
