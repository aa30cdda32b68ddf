// Lists and tables of addresses: range lists, location lists, .debug_addr and .debug_aranges.
#include "formats/dwarf/dwarf.h"

namespace restep::object::debug {

using namespace dwarf;

std::optional<uint64_t> ListContext::widenToIndexed(Range &range,
                                                    const Addresses &addresses) const {
  std::optional<uint64_t> nearest;
  uint64_t nearestAddress = 0;
  const Section *section = addresses.draft.object.sectionAt(range.begin);
  for (uint64_t index = 0; std::optional<uint64_t> old = indexedAddress(index); ++index) {
    uint64_t address = addresses.start(*old);
    if (section && section->contains(*old) && address <= range.begin && address > nearestAddress) {
      nearest = index;
      nearestAddress = address;
    }
  }
  range.begin = nearestAddress;
  return nearest;
}

void ListSection::appendEntry(ByteVector &out, Range range, uint64_t newBase,
                              Bytes location) const {
  auto pair = [&](uint64_t first, uint64_t second) {
    appendFixed(out, first, addressBytes);
    appendFixed(out, second, addressBytes);
  };
  if (version5) {
    out.push_back(locations ? uint8_t{DW_LLE_start_length} : uint8_t{DW_RLE_start_length});
    appendFixed(out, range.begin, addressBytes);
    appendLeb(out, range.size());
    llvm::append_range(out, location);
  } else {
    pair(UINT64_MAX, range.begin);
    pair(0, range.size());
    llvm::append_range(out, location);
    pair(UINT64_MAX, newBase);
  }
}

void ListSection::finishEntry(Reader &reader, ArrayRef<Range> pieces, uint64_t newBase) {
  uint64_t start = reader.offset();
  if (locations)
    reader.skip(version5 ? reader.leb().value : reader.fixed(2).value);
  ByteVector entries;
  for (Range piece : pieces.drop_front())
    appendEntry(entries, piece, newBase, reader.bytes.slice(start, reader.offset() - start));
  if (!entries.empty())
    section.insert(reader.offset(), entries);
}

// An offset from the base cannot be negative, so code that now lies before it leaves an empty entry
// and gets a new one. A relocatable object has no use for that address: there the sum wraps round.
Ranges ListSection::piecesFrom(const ListContext &context, uint64_t first, uint64_t second) const {
  Ranges pieces = addresses.cover(context.base + first, context.base + second);
  Range front = pieces.front();
  if (front.begin < context.newBase && !addresses.draft.object.relocatable) {
    pieces.front() = {context.newBase, context.newBase};
    if (front.size())
      pieces.insert(pieces.begin() + 1, front);
  }
  return pieces;
}

// Before version 5, an entry is two offsets from the base, or -1 and a new base.
bool ListSection::followPair(Reader &reader, ListContext &context) {
  Field first = reader.fixed(addressBytes), second = reader.fixed(addressBytes);
  if (first.value == 0 && second.value == 0)
    return false;
  if (first.value == UINT64_MAX) {
    context.base = second.value;
    context.newBase = addresses.start(second.value);
    section.patch(second, context.newBase);
    return true;
  }
  Ranges pieces = piecesFrom(context, first.value, second.value);
  uint64_t newFirst = pieces[0].begin - context.newBase,
           newSecond = pieces[0].end - context.newBase;
  if (newFirst == 0 && newSecond == 0) // Two zeros would end the list.
    newFirst = newSecond = 1;
  section.patch(first, newFirst);
  section.patch(second, newSecond);
  finishEntry(reader, pieces, context.newBase);
  return true;
}

bool ListSection::followEntry(Reader &reader, ListContext &context) {
  auto indexed = [&](const Field &index) {
    std::optional<uint64_t> address = context.indexedAddress(index.value);
    reader.failed |= !address;
    return address.value_or(0);
  };
  auto setBase = [&](uint64_t base) {
    context.base = base;
    context.newBase = addresses.start(base);
  };

  // The two kinds of list number their entries alike, but for one that only locations have.
  uint64_t kind = reader.fixed(1).value;
  if (!locations && kind >= DW_LLE_default_location)
    ++kind;
  Ranges pieces(1);
  switch (kind) {
  case DW_LLE_end_of_list: return false;
  case DW_LLE_base_addressx: setBase(indexed(reader.leb())); return true;
  case DW_LLE_base_address: {
    Field base = reader.fixed(addressBytes);
    setBase(base.value);
    section.patch(base, context.newBase);
    return true;
  }
  case DW_LLE_default_location: break;
  case DW_LLE_startx_length: {
    Field index = reader.leb(), length = reader.leb();
    uint64_t begin = indexed(index);
    pieces = addresses.cover(begin, begin + length.value);
    if (pieces[0].begin != addresses.start(begin)) {
      std::optional<uint64_t> other = context.widenToIndexed(pieces[0], addresses);
      reader.failed |= !other;
      section.replaceLeb(index, other.value_or(0));
    }
    section.replaceLeb(length, pieces[0].size());
    break;
  }
  case DW_LLE_startx_endx: {
    // Both addresses follow in their table, which is right unless the range has come apart.
    uint64_t begin = indexed(reader.leb()), end = indexed(reader.leb());
    reader.failed |= addresses.pieces(begin, end + 1).size() > 1;
    break;
  }
  case DW_LLE_start_length: {
    Field begin = reader.fixed(addressBytes), length = reader.leb();
    pieces = addresses.cover(begin.value, begin.value + length.value);
    section.patch(begin, pieces[0].begin);
    section.replaceLeb(length, pieces[0].size());
    break;
  }
  case DW_LLE_start_end: {
    Field begin = reader.fixed(addressBytes), end = reader.fixed(addressBytes);
    pieces = addresses.cover(begin.value, end.value);
    section.patch(begin, pieces[0].begin);
    section.patch(end, pieces[0].end);
    break;
  }
  case DW_LLE_offset_pair: {
    Field first = reader.leb(), second = reader.leb();
    pieces = piecesFrom(context, first.value, second.value);
    section.replaceLeb(first, pieces[0].begin - context.newBase);
    section.replaceLeb(second, pieces[0].end - context.newBase);
    break;
  }
  default: reader.failed = true;
  }
  finishEntry(reader, pieces, context.newBase);
  return true;
}

Error ListSection::follow(uint64_t offset, ListContext context) {
  Reader reader(section.bytes(), offset);
  while (!reader.atEnd() && !reader.failed) {
    if (seen[reader.offset()])
      return Error::success();
    seen[reader.offset()] = true;
    bool more = version5 ? followEntry(reader, context) : followPair(reader, context);
    if (!more && !reader.failed)
      return Error::success();
  }
  return badInput("cannot follow the {0} list at {1:x}", locations ? "location" : "range", offset);
}

Error ListSection::finish() {
  section.seal();
  for (Reader reader(section.bytes()); version5 && !reader.atEnd();) {
    Contribution table(reader);
    table.body.skip(4); // The version and the sizes of addresses.
    uint64_t count = table.body.fixed(4).value, base = table.body.offset();
    for (; count && !table.body.failed; --count) {
      Field entry = table.body.fixed(table.offsetBytes());
      section.patch(entry, section.moved(base + entry.value) - section.moved(base));
    }
    if (table.body.failed)
      return badInput("the table of lists at {0:x} is cut short", table.start);
    section.resize(table);
  }
  return Error::success();
}

uint64_t ListSection::add(ArrayRef<Range> ranges, uint64_t newBase) {
  // A header of its own: the length, the version, the sizes of addresses, and no offsets.
  ByteVector out =
      version5 ? ByteVector{0, 0, 0, 0, 5, 0, addressBytes, 0, 0, 0, 0, 0} : ByteVector{};
  uint64_t offset = section.size() + out.size();
  for (Range range : ranges)
    if (range.size())
      appendEntry(out, range, newBase, {});
  out.resize(out.size() + (version5 ? 1 : 2 * addressBytes));
  if (version5)
    store<uint32_t>(out.data(), out.size() - 4);
  section.append(out);
  return offset;
}

Error followAddressTables(DebugSection &tables, const Addresses &addresses) {
  for (Reader reader(tables.bytes()); !reader.atEnd();) {
    Contribution table(reader);
    Reader &body = table.body;
    body.failed |= body.fixed(2).value != 5 || body.fixed(2).value != addressBytes;
    while (!body.atEnd() && !body.failed) {
      Field entry = body.fixed(addressBytes);
      tables.patch(entry, addresses.start(entry.value));
    }
    if (body.failed)
      return badInput("cannot follow the address table at {0:x}", table.start);
  }
  return Error::success();
}

Error followAddressRanges(DebugSection &ranges, const Addresses &addresses) {
  for (Reader reader(ranges.bytes()); !reader.atEnd();) {
    Contribution table(reader);
    Reader &body = table.body;
    body.skip(2 + table.offsetBytes()); // The version and the unit.
    body.failed |= body.fixed(2).value != addressBytes;
    body.seek(table.start + llvm::alignTo(body.offset() - table.start, 2 * addressBytes));
    while (!body.atEnd() && !body.failed) {
      Field begin = body.fixed(addressBytes), length = body.fixed(addressBytes);
      Ranges pieces = addresses.cover(begin.value, begin.value + length.value);
      ranges.patch(begin, pieces[0].begin);
      ranges.patch(length, pieces[0].size());
      ByteVector others;
      for (Range piece : llvm::drop_begin(pieces)) {
        appendFixed(others, piece.begin, addressBytes);
        appendFixed(others, piece.size(), addressBytes);
      }
      if (!others.empty())
        ranges.insert(body.offset(), others);
    }
    if (body.failed)
      return badInput("cannot follow the address ranges at {0:x}", table.start);
  }
  ranges.seal();
  for (Reader reader(ranges.bytes()); !reader.atEnd();)
    ranges.resize(Contribution(reader));
  return Error::success();
}

} // namespace restep::object::debug
