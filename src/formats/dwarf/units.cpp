// The entries of .debug_info.
//
// Every entry keeps its size and offset, so references between entries, and every index of them,
// stay right. What changes are addresses, lengths, and offsets into sections that were edited.
//
// A unit whose functions changed their order needs a list of ranges in place of its length. Both
// take four bytes, so it is enough to change the abbreviation.
#include "formats/dwarf/dwarf.h"

#include <llvm/DebugInfo/DWARF/DWARFAttribute.h>
#include <llvm/DebugInfo/DWARF/DWARFDebugAbbrev.h>

#include <set>

namespace restep::object::debug {

using namespace dwarf;

namespace {

/// LLVM's readers recurse over nested entries.
constexpr unsigned maxDepth = 1000;

struct Value {
  Attribute attribute;
  Form form;
  Field field; ///< The number is read only if it is one.
};

bool isIndexedAddress(Form form) {
  return form == DW_FORM_addrx || (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

bool isLeb(Form form) {
  return form == DW_FORM_udata || form == DW_FORM_addrx || form == DW_FORM_rnglistx ||
         form == DW_FORM_loclistx;
}

class Units {
public:
  Units(Sections &sections, const Addresses &addresses)
      : sections(sections), addresses(addresses), info(sections[".debug_info"]),
        abbreviations(llvm::DataExtractor(sections[".debug_abbrev"].bytes(), true, addressBytes)),
        ranges{{sections[".debug_ranges"], addresses, false, false},
               {sections[".debug_rnglists"], addresses, true, false}},
        locations{{sections[".debug_loc"], addresses, false, true},
                  {sections[".debug_loclists"], addresses, true, true}},
        workLeft(64 * (info.bytes().size() + sections[".debug_abbrev"].bytes().size())) {}

  Error follow() {
    for (Reader reader(info.bytes()); !reader.atEnd();) {
      Contribution unit(reader);
      if (Error error = followUnit(unit))
        return within(llvm::formatv("the unit at {0:x}", unit.start).str(), std::move(error));
    }
    for (ListSection *lists : {&ranges[0], &ranges[1], &locations[0], &locations[1]})
      TRY(lists->finish());
    for (const auto &[field, target] : offsets)
      info.patch(field, target->moved(field.value));
    for (const NewList &list : newLists)
      info.patch(list.field, list.section->add(list.ranges, list.newBase));
    return Error::success();
  }

private:
  struct NewList {
    Field field;
    ListSection *section;
    Ranges ranges;
    uint64_t newBase;
  };

  /// Keeps the time linear, whatever the abbreviations say.
  Error spend(uint64_t work) {
    if (work > workLeft)
      return badInput("its abbreviations are out of all proportion");
    workLeft -= work;
    return Error::success();
  }

  /// Returns the offset of the unit's abbreviations.
  Expected<uint64_t> readHeader(Contribution &unit) {
    Reader &reader = unit.body;
    params.Version = reader.fixed(2).value;
    params.Format = unit.offsetBytes() == 8 ? DWARF64 : DWARF32;
    uint64_t type = DW_UT_compile;
    if (params.Version == 5) {
      type = reader.fixed(1).value;
      params.AddrSize = reader.fixed(1).value;
    }
    uint64_t table = reader.fixed(unit.offsetBytes()).value;
    if (params.Version != 5)
      params.AddrSize = reader.fixed(1).value;
    if (type == DW_UT_type)
      reader.skip(8 + unit.offsetBytes());
    if (reader.failed || params.Version < 2 || params.Version > 5 ||
        params.AddrSize != addressBytes)
      return badInput("not DWARF 2 to 5 with 64-bit addresses");
    if (type != DW_UT_compile && type != DW_UT_partial && type != DW_UT_type)
      return badInput("it is split, or of an unknown type");
    return table;
  }

  Error followUnit(Contribution &unit) {
    TRY_ASSIGN(uint64_t tableOffset, readHeader(unit));
    TRY_ASSIGN(const auto *table, abbreviations.getAbbreviationDeclarationSet(tableOffset));
    if (tableOffset != std::exchange(lastTable, tableOffset))
      for (const llvm::DWARFAbbreviationDeclaration &declaration : *table)
        TRY(spend(1 + declaration.getNumAttributes()));
    uint64_t lookupWork =
        table->getFirstAbbrCode() == UINT32_MAX ? table->end() - table->begin() : 0;

    Reader &reader = unit.body;
    context = {};
    rangesBase = locationsBase = 0;
    unsigned depth = 0;
    for (bool first = true; !reader.atEnd(); first = false) {
      uint64_t code = reader.leb().value;
      if (code == 0) {
        depth -= depth != 0;
        continue;
      }
      const auto *declaration = table->getAbbreviationDeclaration(code);
      if (!declaration || !readEntry(reader, *declaration))
        return badInput("malformed entry before {0:x}", reader.offset());
      depth += declaration->hasChildren();
      if (depth > maxDepth)
        return badInput("entries nest more than {0} deep", maxDepth);
      TRY(spend(values.size() + lookupWork / 8));
      if (first)
        readBases();
      if (first && addresses.isReordered())
        TRY(followUnitRange(tableOffset, code));
      for (const Value &value : values)
        TRY(followValue(value));
    }
    return Error::success();
  }

  bool readEntry(Reader &reader, const llvm::DWARFAbbreviationDeclaration &declaration) {
    llvm::DataExtractor data(reader.bytes, true, addressBytes);
    values.clear();
    for (const auto &spec : declaration.attributes()) {
      Field field{0, reader.offset(), 0};
      std::optional<uint8_t> size = getFixedFormByteSize(spec.Form, params);
      if (size && *size <= 8) {
        field = reader.fixed(*size);
      } else if (isLeb(spec.Form)) {
        field = reader.leb();
      } else {
        uint64_t next = field.offset;
        if (spec.Form == DW_FORM_indirect ||
            !llvm::DWARFFormValue::skipValue(spec.Form, data, &next, params) ||
            next <= field.offset)
          return false;
        field.size = next - field.offset;
        reader.skip(field.size);
      }
      values.push_back({spec.Attr, spec.Form, field});
    }
    return !reader.failed;
  }

  /// The unit's own entry says what the others are relative to.
  void readBases() {
    Bytes table = sections[".debug_addr"].bytes();
    for (const Value &value : values) {
      if (value.attribute == DW_AT_addr_base && value.field.value <= table.size())
        context.addressTable = table.drop_front(value.field.value);
      else if (value.attribute == DW_AT_rnglists_base)
        rangesBase = value.field.value;
      else if (value.attribute == DW_AT_loclists_base)
        locationsBase = value.field.value;
    }
    context.base = lowAddress().value_or(0);
    context.newBase = addresses.start(context.base);
  }

  /// Takes the values that it has followed out of `values`.
  Error followUnitRange(uint64_t tableOffset, uint64_t code) {
    auto low = std::ranges::find(values, DW_AT_low_pc, &Value::attribute);
    auto high = std::ranges::find(values, DW_AT_high_pc, &Value::attribute);
    if (!lowAddress() || high == values.end())
      return Error::success();
    if (isIndexedAddress(high->form))
      return badInput("its end is an indexed address");
    uint64_t end = high->field.value + (high->form == DW_FORM_addr ? 0 : context.base);
    if (high->form == DW_FORM_data4 && params.Version >= 4 && params.Format == DWARF32 &&
        !addresses.draft.object.relocatable) {
      newLists.push_back({high->field, &ranges[params.Version == 5],
                          addresses.pieces(context.base, end), context.newBase});
      values.erase(high);
      return turnLengthIntoRanges(tableOffset, code);
    }

    // There is no room for a list, so the unit claims all from its first function to its last.
    Range hull = addresses.hull(context.base, end);
    if (low->form == DW_FORM_addr) {
      info.patch(low->field, hull.begin);
    } else if (hull.begin != context.newBase) {
      TRY(spend(context.addressTable.size() / addressBytes));
      std::optional<uint64_t> index = context.widenToIndexed(hull, addresses);
      if (!index)
        return badInput("its table of addresses lacks the function that now comes first");
      TRY(setNumber(*low, *index));
    }
    context.newBase = hull.begin;
    TRY(setNumber(*high, high->form == DW_FORM_addr ? hull.end : hull.size()));
    std::erase_if(values, [](const Value &value) {
      return value.attribute == DW_AT_low_pc || value.attribute == DW_AT_high_pc;
    });
    return Error::success();
  }

  /// Units may share the abbreviation, but then each of them comes here.
  Error turnLengthIntoRanges(uint64_t tableOffset, uint64_t code) {
    if (!turned.insert({tableOffset, code}).second)
      return Error::success();
    DebugSection &table = sections[".debug_abbrev"];
    Reader reader(table.bytes(), tableOffset);
    for (uint64_t found = 0; found != code && !reader.failed;) {
      found = reader.leb().value;
      reader.leb();   // The tag.
      reader.skip(1); // Whether it has children.
      for (bool more = true; more;) {
        Field attribute = reader.leb(), form = reader.leb();
        if (form.value == DW_FORM_implicit_const)
          reader.leb();
        if (found == code && attribute.value == DW_AT_high_pc) {
          reader.failed |= attribute.size != 1 || form.size != 1;
          table.patch(attribute, DW_AT_ranges);
          table.patch(form, DW_FORM_sec_offset);
        }
        more = attribute.value || form.value;
      }
    }
    TRY(spend(reader.offset() - tableOffset));
    return reader.failed ? badInput("its abbreviation cannot be changed") : Error::success();
  }

  /// Changes a number without changing its size.
  Error setNumber(const Value &value, uint64_t number) {
    const Field &field = value.field;
    uint8_t encoded[10] = {};
    if (field.size == 0 || field.size > 8 ||
        (isLeb(value.form) && llvm::encodeULEB128(number, encoded, field.size) > field.size))
      return badInput("the number at {0:x} has no room to grow", field.offset);
    if (isLeb(value.form))
      info.patch({UINT64_MAX, field.offset, field.size}, load<uint64_t>(encoded));
    else
      info.patch(field, number);
    return Error::success();
  }

  std::optional<uint64_t> lowAddress() const {
    auto low = std::ranges::find(values, DW_AT_low_pc, &Value::attribute);
    if (low == values.end())
      return std::nullopt;
    return low->form == DW_FORM_addr ? low->field.value : context.indexedAddress(low->field.value);
  }

  Error followValue(const Value &value) {
    const auto &[attribute, form, field] = value;
    // Before version 4, an offset is told from a constant by its attribute.
    bool oldOffset = params.Version < 4 && (form == DW_FORM_data4 || form == DW_FORM_data8) &&
                     (attribute == DW_AT_stmt_list || attribute == DW_AT_ranges ||
                      llvm::DWARFAttribute::mayHaveLocationList(attribute));
    if (attribute == DW_AT_dwo_name || attribute == DW_AT_GNU_dwo_name)
      return badInput("it is split");
    if (attribute == DW_AT_high_pc || (attribute == DW_AT_entry_pc && form != DW_FORM_addr))
      return followEnd(value);
    if (form == DW_FORM_sec_offset || oldOffset)
      return followOffset(value);
    if (form == DW_FORM_rnglistx)
      return followIndexedList(ranges[1], rangesBase, field.value);
    if (form == DW_FORM_loclistx)
      return followIndexedList(locations[1], locationsBase, field.value);
    if (form == DW_FORM_addr)
      info.patch(field, addresses.start(field.value));
    else if (form == DW_FORM_exprloc)
      followExpression(field);
    return Error::success();
  }

  /// An address, or a distance from DW_AT_low_pc.
  Error followEnd(const Value &value) {
    const Field &field = value.field;
    if (isIndexedAddress(value.form))
      return Error::success();
    std::optional<uint64_t> low = lowAddress();
    TRY(spend(values.size()));
    if (!low)
      return badInput("the range at {0:x} has no start", field.offset);
    return setNumber(value, value.form == DW_FORM_addr ? addresses.end(*low, field.value)
                                                       : addresses.length(*low, field.value));
  }

  /// The address of a function can be a value, as in a template argument.
  void followExpression(const Field &field) {
    Reader reader(info.bytes(), field.offset);
    if (reader.leb().value <= addressBytes || reader.fixed(1).value != DW_OP_addr)
      return;
    Field address = reader.fixed(addressBytes);
    if (addresses.isCode(address.value))
      info.patch(address, addresses.start(address.value));
  }

  Error followOffset(const Value &value) {
    auto follows = [&](DebugSection &target) {
      offsets.emplace_back(value.field, &target);
      return Error::success();
    };
    auto list = [&](ListSection &lists) {
      offsets.emplace_back(value.field, &lists.section);
      return lists.follow(value.field.value, context);
    };
    switch (value.attribute) {
    case DW_AT_stmt_list:
    case DW_AT_LLVM_stmt_sequence: return follows(sections[".debug_line"]);
    case DW_AT_rnglists_base: return follows(ranges[1].section);
    case DW_AT_loclists_base: return follows(locations[1].section);
    case DW_AT_ranges:
    case DW_AT_start_scope: return list(ranges[params.Version == 5]);
    case DW_AT_macros:
    case DW_AT_GNU_macros: followMacros(value.field.value); return Error::success();
    case DW_AT_addr_base:
    case DW_AT_str_offsets_base:
    case DW_AT_macro_info: return Error::success();
    default:
      // Vendors' attributes of this form, such as the PCs of lanes, are all location lists.
      if (value.attribute == DW_AT_GNU_locviews)
        return badInput("location views are not supported");
      return list(locations[params.Version == 5]);
    }
  }

  Error followIndexedList(ListSection &lists, uint64_t base, uint64_t index) {
    unsigned size = params.getDwarfOffsetByteSize();
    Reader table(lists.section.bytes(), base + index * size);
    uint64_t offset = table.fixed(size).value;
    if (table.failed || base == 0)
      return badInput("list {0} does not exist", index);
    return lists.follow(base + offset, context);
  }

  /// A table of macros names its line table in its header.
  void followMacros(uint64_t offset) {
    DebugSection &macros = sections[".debug_macro"];
    Reader header(macros.bytes(), offset + 2);
    uint64_t flags = header.fixed(1).value;
    if (flags & 2) {
      Field lines = header.fixed(flags & 1 ? 8 : 4);
      macros.patch(lines, sections[".debug_line"].moved(lines.value));
    }
  }

  Sections &sections;
  const Addresses &addresses;
  DebugSection &info;
  llvm::DWARFDebugAbbrev abbreviations;
  ListSection ranges[2], locations[2]; ///< Before version 5, and since.
  uint64_t workLeft, lastTable = UINT64_MAX;
  /// Offsets into other sections, to patch once those are sealed.
  std::vector<std::pair<Field, const DebugSection *>> offsets;
  std::vector<NewList> newLists;
  std::set<std::pair<uint64_t, uint64_t>> turned; ///< Abbreviations, by table and code.

  FormParams params{};
  ListContext context;
  uint64_t rangesBase = 0, locationsBase = 0;
  std::vector<Value> values; ///< Of the present entry.
};

} // namespace

Error followUnits(Sections &sections, const Addresses &addresses) {
  return Units(sections, addresses).follow();
}

} // namespace restep::object::debug
