// Source positions for trampolines.
//
// A trampoline lies outside its function, so covering it in place would turn each enclosing scope's
// range into a list and change the size of its entry. Instead each stretch of trampolines gets a
// small unit of its own: a line table, and nested scopes that point at the original functions.
// A new .debug_aranges sends readers there, even for a trampoline amid another unit's code.
#include "formats/dwarf/llvm_reader.h"

#include <llvm/DebugInfo/DWARF/DWARFCompileUnit.h>

#include <algorithm>

namespace restep::object::debug {

using namespace dwarf;

namespace {

/// Each kind has two abbreviations: this one, and the next for an entry without children.
enum Abbreviation : uint8_t { unitEntry = 1, functionEntry = 3, inlinedEntry = 5 };

ByteVector abbreviationTable() {
  ByteVector table;
  auto declare = [&](Abbreviation code, uint8_t tag, Bytes attributes) {
    for (uint8_t children : {DW_CHILDREN_yes, DW_CHILDREN_no}) {
      table.insert(table.end(), {uint8_t(code + !children), tag, children});
      table.insert(table.end(), {DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_data4});
      llvm::append_range(table, attributes);
      table.insert(table.end(), {0, 0});
    }
  };
  declare(unitEntry, DW_TAG_compile_unit,
          {DW_AT_stmt_list, DW_FORM_sec_offset, DW_AT_name, DW_FORM_string});
  declare(functionEntry, DW_TAG_subprogram, {DW_AT_abstract_origin, DW_FORM_ref_addr});
  declare(inlinedEntry, DW_TAG_inlined_subroutine,
          {DW_AT_abstract_origin, DW_FORM_ref_addr, DW_AT_call_file, DW_FORM_udata, DW_AT_call_line,
           DW_FORM_udata, DW_AT_call_column, DW_FORM_udata});
  table.push_back(0);
  return table;
}

void appendText(ByteVector &out, StringRef text) {
  llvm::append_range(out, text);
  out.push_back(0);
}

void appendWithLength(DebugSection &section, Bytes body) {
  ByteVector length;
  appendFixed(length, body.size(), 4);
  section.append(length);
  section.append(body);
}

/// A DWARF 4 unit for one stretch of addresses, which it is given in order.
class UnitWriter {
public:
  UnitWriter(LlvmReader &original, Sections &sections, uint64_t begin)
      : original(original), sections(sections), begin(begin), address(begin) {
    open(unitEntry, {}, begin);
    appendFixed(entries, sections[".debug_line"].size(), 4);
    appendText(entries, "restep trampolines");
    rows = {DW_LNS_extended_op, 1 + addressBytes, DW_LNE_set_address};
    appendFixed(rows, begin, addressBytes);
  }

  /// From `newAddress` on, the code stands for that at `oldAddress`.
  void add(uint64_t newAddress, uint64_t oldAddress) {
    llvm::DWARFCompileUnit *unit = original.context().getCompileUnitForCodeAddress(oldAddress);
    llvm::SmallVector<llvm::DWARFDie, 8> chain;
    if (unit)
      unit->getInlinedChainForAddress(oldAddress, chain);
    std::ranges::reverse(chain);
    size_t shared = 0;
    while (shared < chain.size() && shared + 1 < scopes.size() &&
           scopes[shared + 1].source == chain[shared])
      ++shared;
    closeTo(shared + 1, newAddress);
    for (const llvm::DWARFDie &scope : ArrayRef(chain).drop_front(shared))
      openScope(scope, newAddress);
    addRow(newAddress, unit, oldAddress);
  }

  void finish(uint64_t end, uint64_t abbreviationsAt) {
    closeTo(0, end);
    advanceTo(end);
    rows.insert(rows.end(), {DW_LNS_extended_op, 1, DW_LNE_end_sequence});
    appendWithLength(sections[".debug_line"], lineTable());

    ByteVector unit = {4, 0};
    appendFixed(unit, abbreviationsAt, 4);
    unit.push_back(addressBytes);
    llvm::append_range(unit, entries);
    appendWithLength(sections[".debug_info"], unit);
  }

private:
  struct Scope {
    llvm::DWARFDie source;
    size_t entry = 0;
    bool hasChildren = false;
  };
  struct Position {
    uint64_t file = 1, line = 1, column = 0;
    bool operator==(const Position &) const = default;
  };

  const LineTable *linesOf(llvm::DWARFUnit *unit) {
    std::optional<uint64_t> offset =
        unit ? toSectionOffset(unit->getUnitDIE().find(DW_AT_stmt_list)) : std::nullopt;
    return offset ? original.lineTableAt(*offset, unit) : nullptr;
  }

  /// Our number for a file of `unit`.
  uint64_t fileNumber(llvm::DWARFUnit *unit, uint64_t file) {
    auto [found, added] = fileNumbers.try_emplace({unit, file}, fileNumbers.size() + 1);
    if (!added)
      return found->second;
    std::string path;
    if (const auto *lines = linesOf(unit))
      lines->getFileNameByIndex(file, unit->getCompilationDir(),
                                llvm::DILineInfoSpecifier::FileLineInfoKind::AbsoluteFilePath,
                                path);
    appendText(files, path.empty() ? "<unknown>" : StringRef(path).take_front(4096));
    files.insert(files.end(), {0, 0, 0}); // No directory, time or size.
    return found->second;
  }

  void open(Abbreviation kind, llvm::DWARFDie source, uint64_t at) {
    if (!scopes.empty())
      scopes.back().hasChildren = true;
    scopes.push_back({source, entries.size()});
    entries.push_back(kind);
    appendFixed(entries, at, addressBytes);
    appendFixed(entries, 0, 4);
  }

  void openScope(const llvm::DWARFDie &scope, uint64_t at) {
    bool inlined = scopes.size() > 1;
    llvm::DWARFDie origin = scope.getAttributeValueAsReferencedDie(DW_AT_abstract_origin);
    open(inlined ? inlinedEntry : functionEntry, scope, at);
    appendFixed(entries, (origin ? origin : scope).getOffset(), 4);
    if (!inlined)
      return;
    uint32_t file = 0, line = 0, column = 0, discriminator = 0;
    scope.getCallerFrame(file, line, column, discriminator);
    appendLeb(entries, fileNumber(scope.getDwarfUnit(), file));
    appendLeb(entries, line);
    appendLeb(entries, column);
  }

  void closeTo(size_t depth, uint64_t end) {
    for (; scopes.size() > depth; scopes.pop_back()) {
      uint8_t *entry = &entries[scopes.back().entry];
      store<uint32_t>(entry + 1 + addressBytes, end - load<uint64_t>(entry + 1));
      if (scopes.back().hasChildren)
        entries.push_back(0);
      else
        ++*entry;
    }
  }

  void advanceTo(uint64_t to) {
    rows.push_back(DW_LNS_advance_pc);
    appendLeb(rows, to - std::exchange(address, to));
  }

  void addRow(uint64_t newAddress, llvm::DWARFUnit *unit, uint64_t oldAddress) {
    const auto *lines = linesOf(unit);
    uint32_t index = lines ? lines->lookupAddress({oldAddress}) : UINT32_MAX;
    Position next;
    if (lines && index < lines->Rows.size()) {
      const auto &row = lines->Rows[index];
      next = {fileNumber(unit, row.File), row.Line, row.Column};
    } else {
      next = {fileNumber(nullptr, 0), 0, 0};
    }
    if (next == position && newAddress != begin)
      return;
    advanceTo(newAddress);
    rows.push_back(DW_LNS_set_file);
    appendLeb(rows, next.file);
    rows.push_back(DW_LNS_set_column);
    appendLeb(rows, next.column);
    rows.push_back(DW_LNS_advance_line);
    appendSignedLeb(rows, int64_t(next.line - position.line));
    rows.push_back(DW_LNS_copy);
    position = next;
  }

  /// No row is a statement, so that a debugger sets a line's breakpoint in the function alone.
  ByteVector lineTable() const {
    // Instruction size, operations, is_stmt, line base and range, then the standard opcodes.
    ByteVector header = {1, 1, 0, 0, 1, 13, 0, 1, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1};
    header.push_back(0); // No directories.
    llvm::append_range(header, files);
    header.push_back(0);
    ByteVector table = {4, 0};
    appendFixed(table, header.size(), 4);
    llvm::append_range(table, header);
    llvm::append_range(table, rows);
    return table;
  }

  LlvmReader &original;
  Sections &sections;
  uint64_t begin, address;
  Position position;
  std::vector<Scope> scopes; ///< Those still open, the unit first.
  std::map<std::pair<llvm::DWARFUnit *, uint64_t>, uint64_t> fileNumbers;
  ByteVector entries, files, rows;
};

struct Claim {
  uint64_t begin = 0, end = 0, unit = 0;
};

/// What the original units cover, less the trampolines, which may lie among their code.
std::vector<Claim> originalClaims(llvm::DWARFContext &context, const Addresses &addresses,
                                  ArrayRef<Claim> trampolines) {
  std::vector<Claim> whole, cut;
  for (const auto &unit : context.compile_units())
    if (auto ranges = llvm::expectedToOptional(unit->collectAddressRanges()))
      for (const llvm::DWARFAddressRange &range : *ranges)
        if (addresses.isCode(range.LowPC))
          for (Range piece : addresses.pieces(range.LowPC, range.HighPC))
            whole.push_back({piece.begin, piece.end, unit->getOffset()});
  std::ranges::sort(whole, {}, [](const Claim &it) { return std::pair(it.begin, it.unit); });

  uint64_t done = 0;
  for (const Claim &claim : whole) {
    auto claimUpTo = [&](uint64_t end) {
      if (std::max(done, claim.begin) < end)
        cut.push_back({std::max(done, claim.begin), end, claim.unit});
    };
    while (!trampolines.empty() && trampolines.front().begin < claim.end) {
      claimUpTo(trampolines.front().begin);
      done = std::max(done, trampolines.consume_front().end);
    }
    claimUpTo(claim.end);
    done = std::max(done, claim.end);
  }
  return cut;
}

ByteVector encodeAddressRanges(std::vector<Claim> claims) {
  std::ranges::sort(claims, {}, [](const Claim &it) { return std::pair(it.unit, it.begin); });
  ByteVector out;
  for (ArrayRef<Claim> rest = claims; !rest.empty();) {
    uint64_t start = out.size(), unit = rest.front().unit;
    out.insert(out.end(), {0, 0, 0, 0, 2, 0}); // The length and the version.
    appendFixed(out, unit, 4);
    out.insert(out.end(), {addressBytes, 0, 0, 0, 0, 0});
    while (!rest.empty() && rest.front().unit == unit) {
      const Claim &claim = rest.consume_front();
      appendFixed(out, claim.begin, addressBytes);
      appendFixed(out, claim.end - claim.begin, addressBytes);
    }
    out.resize(out.size() + 2 * addressBytes);
    store<uint32_t>(&out[start], out.size() - start - 4);
  }
  return out;
}

} // namespace

ByteVector describeTrampolines(Sections &sections, const Addresses &addresses) {
  std::vector<AddressMap::Run> detours = addresses.map.detours;
  std::erase_if(detours, [](const AddressMap::Run &run) { return run.newSize == 0; });
  if (detours.empty() || addresses.draft.object.relocatable ||
      sections[".debug_info"].bytes().empty() || !sections[".debug_line"].exists())
    return {};
  std::ranges::sort(detours, {}, &AddressMap::Run::newAddress);

  LlvmReader original(sections);
  uint64_t abbreviationsAt = sections[".debug_abbrev"].size();
  sections[".debug_abbrev"].append(abbreviationTable());
  // Other code can lie between two trampolines, except in a section that was appended for them.
  uint64_t appended =
      addresses.map.runs.empty() ? appendAddress(addresses.draft.object) : UINT64_MAX;
  std::vector<Claim> claims;
  for (ArrayRef<AddressMap::Run> rest = detours; !rest.empty();) {
    uint64_t begin = rest.front().newAddress, end = begin;
    UnitWriter unit(original, sections, begin);
    while (!rest.empty() && (rest.front().newAddress <= end || begin >= appended)) {
      const AddressMap::Run &run = rest.consume_front();
      for (uint32_t at = 0; at < (run.kept ? run.newSize : 1); at += 4)
        unit.add(run.newAddress + at, run.oldAddress + at);
      end = run.newAddress + run.newSize;
    }
    claims.push_back({begin, end, sections[".debug_info"].size()});
    unit.finish(end, abbreviationsAt);
  }
  llvm::append_range(claims, originalClaims(original.context(), addresses, claims));
  return encodeAddressRanges(std::move(claims));
}

} // namespace restep::object::debug
