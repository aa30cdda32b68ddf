// Lists and tables of addresses: range lists, location lists, .debug_addr and .debug_aranges.
#include "formats/dwarf/dwarf.h"

namespace restep::object::debug {

using namespace dwarf;

// Before version 5, an entry is two offsets from the base, or -1 and a new base.
bool ListSection::followPair(Reader &reader, ListContext &context) {
  Field first = reader.fixed(addressBytes), second = reader.fixed(addressBytes);
  if (first.value == 0 && second.value == 0)
    return false;
  if (first.value == UINT64_MAX) {
    context.base = second.value;
    section.patch(second, addresses.start(second.value));
    return true;
  }
  uint64_t base = addresses.start(context.base), begin = context.base + first.value;
  uint64_t newFirst = addresses.start(begin) - base;
  uint64_t newSecond = addresses.end(begin, context.base + second.value) - base;
  if (newSecond == 0) // Its code is gone, and two zeros would end the list.
    newFirst = newSecond = 1;
  section.patch(first, newFirst);
  section.patch(second, newSecond);
  if (locations)
    reader.skip(reader.fixed(2).value);
  return true;
}

bool ListSection::followEntry(Reader &reader, ListContext &context) {
  auto indexed = [&] {
    std::optional<uint64_t> address = context.indexedAddress(reader.leb().value);
    reader.failed |= !address;
    return address.value_or(0);
  };
  auto direct = [&] {
    Field field = reader.fixed(addressBytes);
    section.patch(field, addresses.start(field.value));
    return field.value;
  };
  auto lengthFrom = [&](uint64_t begin) {
    Field length = reader.leb();
    section.replaceLeb(length, addresses.length(begin, length.value));
  };

  // The two kinds of list number their entries alike, but for one that only locations have.
  uint64_t kind = reader.fixed(1).value;
  if (!locations && kind >= DW_LLE_default_location)
    ++kind;
  switch (kind) {
  case DW_LLE_end_of_list: return false;
  case DW_LLE_base_addressx: context.base = indexed(); return true;
  case DW_LLE_base_address: context.base = direct(); return true;
  case DW_LLE_default_location: break;
  case DW_LLE_startx_length: lengthFrom(indexed()); break;
  case DW_LLE_start_length: lengthFrom(direct()); break;
  case DW_LLE_startx_endx:
    indexed();
    indexed();
    break;
  case DW_LLE_start_end: {
    uint64_t begin = direct();
    Field end = reader.fixed(addressBytes);
    section.patch(end, addresses.end(begin, end.value));
    break;
  }
  case DW_LLE_offset_pair: {
    Field first = reader.leb(), second = reader.leb();
    uint64_t base = addresses.start(context.base), begin = context.base + first.value;
    section.replaceLeb(first, addresses.start(begin) - base);
    section.replaceLeb(second, addresses.end(begin, context.base + second.value) - base);
    break;
  }
  default: reader.failed = true;
  }
  if (locations)
    reader.skip(reader.leb().value);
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
      ranges.patch(begin, addresses.start(begin.value));
      ranges.patch(length, addresses.length(begin.value, length.value));
    }
    if (body.failed)
      return badInput("cannot follow the address ranges at {0:x}", table.start);
  }
  return Error::success();
}

} // namespace restep::object::debug
