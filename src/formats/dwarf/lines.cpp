// Line tables.
//
// A line table is a program that moves an address and a line forward and emits rows. Only the
// opcodes that move the address are replaced, and only before a row whose distance has changed.
// The address never goes back, so where functions changed their order, a sequence is cut in two.
#include "formats/dwarf/dwarf.h"

#include <llvm/DebugInfo/DWARF/DWARFFormValue.h>

namespace restep::object::debug {

using namespace dwarf;

namespace {

/// Checks the directories or files of a version 5 header, whose count LLVM's parser trusts.
bool skipEntries(Reader &header, FormParams params) {
  std::vector<Form> forms(header.fixed(1).value);
  for (Form &form : forms) {
    header.leb();
    form = Form(header.leb().value);
    if (form == DW_FORM_indirect || getFixedFormByteSize(form, params) == 0)
      return false;
  }
  llvm::DataExtractor data(header.bytes, true, addressBytes);
  for (uint64_t left = header.leb().value; left && !forms.empty(); --left) {
    for (Form form : forms) {
      uint64_t next = header.offset();
      if (!llvm::DWARFFormValue::skipValue(form, data, &next, params) || next <= header.offset() ||
          !header.skip(next - header.offset()))
        return false;
    }
  }
  return !header.failed;
}

/// What a table's header says about its opcodes.
struct LineHeader {
  /// Leaves `reader` at the first opcode. False if the header is malformed or not supported.
  bool read(Reader &reader, unsigned offsetBytes) {
    uint16_t version = reader.fixed(2).value;
    if (version < 2 || version > 5 || (version == 5 && reader.fixed(2).value != addressBytes))
      return false;
    uint64_t headerBytes = reader.fixed(offsetBytes).value;
    Reader header = reader;
    reader.skip(headerBytes);
    header.bytes = header.bytes.take_front(reader.offset());
    unit = header.fixed(1).value;
    bool bundled = version >= 4 && header.fixed(1).value > 1;
    header.skip(1); // Whether rows are statements.
    lineBase = llvm::SignExtend64<8>(header.fixed(1).value);
    lineRange = header.fixed(1).value;
    firstSpecial = header.fixed(1).value;
    operandCounts = header.bytes.drop_front(header.offset());
    if (bundled || !unit || !lineRange || firstSpecial <= DW_LNS_fixed_advance_pc ||
        !header.skip(firstSpecial - 1))
      return false;
    FormParams params{version, addressBytes, offsetBytes == 8 ? DWARF64 : DWARF32};
    for (int table = 0; table < 2 && version == 5; ++table)
      if (!skipEntries(header, params))
        return false;
    return !reader.failed && !header.failed;
  }

  uint64_t unit = 0, lineRange = 0, firstSpecial = 0;
  int64_t lineBase = 0;
  Bytes operandCounts;
};

class LineProgram : LineHeader {
public:
  LineProgram(DebugSection &section, const Addresses &addresses, const Contribution &table)
      : section(section), addresses(addresses), reader(table.body) {
    if (!read(reader, table.offsetBytes()))
      reader.failed = true;
  }

  bool follow() {
    while (!reader.atEnd() && !reader.failed)
      step();
    return !reader.failed;
  }

private:
  /// What a row passes on to the next, and the end of a sequence forgets.
  struct State {
    uint64_t file = 1, line = 1, column = 0, isa = 0;
    bool statementNegated = false;
  };

  void step() {
    uint64_t start = reader.offset();
    unsigned opcode = reader.fixed(1).value;
    if (opcode >= firstSpecial)
      return special(start, opcode - firstSpecial);
    switch (opcode) {
    case DW_LNS_extended_op: return extended(start);
    case DW_LNS_copy: cutBefore(address); return plainRow(start, addresses.start(address));
    case DW_LNS_advance_line: {
      Field step = reader.leb();
      state.line += llvm::SignExtend64(step.value, std::min<uint64_t>(7 * step.size, 64));
      break;
    }
    case DW_LNS_set_file: state.file = reader.leb().value; break;
    case DW_LNS_set_column: state.column = reader.leb().value; break;
    case DW_LNS_negate_stmt: state.statementNegated = !state.statementNegated; break;
    case DW_LNS_advance_pc: return advance(start, reader.leb().value * unit);
    case DW_LNS_const_add_pc: return advance(start, (255 - firstSpecial) / lineRange * unit);
    case DW_LNS_fixed_advance_pc: return advance(start, reader.fixed(2).value);
    default:
      for (unsigned left = operandCounts[opcode - 1]; left; --left)
        if (uint64_t operand = reader.leb().value; opcode == DW_LNS_set_isa)
          state.isa = operand;
    }
  }

  void extended(uint64_t start) {
    uint64_t size = reader.leb().value;
    Reader operands = reader;
    if (!reader.skip(size) || size == 0)
      return;
    uint64_t opcode = operands.fixed(1).value;
    if (opcode == DW_LNE_end_sequence) {
      Ranges pieces = addresses.pieces(rowAddress, address);
      cut(pieces, pieces.back().end);
      plainRow(start, pieces.back().end);
      state = {};
      setAddress(0);
    } else if (opcode == DW_LNE_set_address) {
      Field field = operands.fixed(addressBytes);
      reader.failed |= size != 1 + addressBytes;
      cutBefore(field.value);
      addressOffset = field.offset;
      setAddress(field.value);
      section.patch(field, newRowAddress);
    }
  }

  void setAddress(uint64_t to) {
    address = rowAddress = to;
    newRowAddress = addresses.start(to);
    live = addresses.isCode(to); // A linker points the rows of discarded code elsewhere.
    advances.clear();
    rowState = state;
    afterRow = reader.offset();
  }

  /// Before a row at `next`.
  void cutBefore(uint64_t next) {
    if (addresses.isReordered() && next > rowAddress)
      cut(addresses.pieces(rowAddress, next + 1), addresses.start(next));
  }

  /// Starts a new sequence for each later piece of what the last row covers, up to the next row.
  void cut(ArrayRef<Range> pieces, uint64_t nextRow) {
    if (!live || pieces.size() == 1)
      return;
    scratch.clear();
    auto emit = [&](uint8_t opcode, uint64_t operand) {
      scratch.push_back(opcode);
      appendLeb(scratch, operand);
    };
    std::vector<std::pair<uint64_t, uint64_t>> placed;
    for (auto [last, piece] : llvm::zip(pieces, pieces.drop_front())) {
      emit(DW_LNS_advance_pc, last.size() / unit);
      scratch.insert(scratch.end(), {DW_LNS_extended_op, 1, DW_LNE_end_sequence, DW_LNS_extended_op,
                                     1 + addressBytes, DW_LNE_set_address});
      placed.emplace_back(scratch.size(), piece.begin);
      appendFixed(scratch, addresses.draft.object.relocatable ? 0 : piece.begin, addressBytes);
      emit(DW_LNS_set_file, rowState.file);
      emit(DW_LNS_set_column, rowState.column);
      if (rowState.isa)
        emit(DW_LNS_set_isa, rowState.isa);
      if (rowState.statementNegated)
        scratch.push_back(DW_LNS_negate_stmt);
      scratch.push_back(DW_LNS_advance_line);
      appendSignedLeb(scratch, int64_t(rowState.line - 1));
      if (piece.begin != nextRow)
        scratch.push_back(DW_LNS_copy);
    }
    section.insert(afterRow, scratch);
    for (auto [offset, newAddress] : placed)
      section.relocateInserted(afterRow, scratch.size() - offset, addressOffset, newAddress);
    newRowAddress = pieces.back().begin;
  }

  void advance(uint64_t start, uint64_t bytes) {
    address += bytes;
    advances.push_back({0, start, reader.offset() - start});
  }

  /// Ends a row. If its distance from the last has changed, removes the advances between them and
  /// returns the new distance in units.
  std::optional<uint64_t> endRow(uint64_t newAddress) {
    uint64_t distance = newAddress - newRowAddress;
    bool changed = live && distance != address - rowAddress;
    reader.failed |= changed && (newAddress < newRowAddress || distance % unit);
    if (changed)
      for (const Field &old : advances)
        section.replace(old.offset, old.size, {});
    advances.clear();
    rowAddress = address;
    newRowAddress = newAddress;
    rowState = state;
    afterRow = reader.offset();
    return changed ? std::optional(distance / unit) : std::nullopt;
  }

  void emitRow(uint64_t start, uint64_t units, uint8_t opcode) {
    scratch.clear();
    if (units) {
      scratch.push_back(DW_LNS_advance_pc);
      appendLeb(scratch, units);
    }
    scratch.push_back(opcode);
    section.replace(start, 1, scratch);
  }

  void plainRow(uint64_t start, uint64_t newAddress) {
    if (std::optional<uint64_t> units = endRow(newAddress))
      emitRow(start, *units, reader.bytes[start]);
  }

  /// One byte that advances the address and the line, and emits a row.
  void special(uint64_t start, unsigned code) {
    address += code / lineRange * unit;
    state.line += lineBase + code % lineRange;
    cutBefore(address);
    std::optional<uint64_t> units = endRow(addresses.start(address));
    if (!units)
      return;
    uint64_t lineOnly = firstSpecial + code % lineRange;
    if (*units <= (255 - lineOnly) / lineRange)
      emitRow(start, 0, lineOnly + *units * lineRange);
    else
      emitRow(start, *units, lineOnly);
  }

  DebugSection &section;
  const Addresses &addresses;
  Reader reader;

  uint64_t address = 0, rowAddress = 0, newRowAddress = 0;
  bool live = false;
  State state, rowState;
  uint64_t afterRow = 0;       ///< The offset that follows the last row's opcode.
  uint64_t addressOffset = 0;  ///< That of the last absolute address.
  std::vector<Field> advances; ///< The opcodes that moved the address since the last row.
  ByteVector scratch;
};

} // namespace

std::vector<uint64_t> soundLineTables(Bytes lines) {
  std::vector<uint64_t> offsets;
  for (Reader reader(lines); !reader.atEnd();)
    if (Contribution table(reader); LineHeader().read(table.body, table.offsetBytes()))
      offsets.push_back(table.start);
  return offsets;
}

Error followLineTables(DebugSection &lines, const Addresses &addresses) {
  for (Reader reader(lines.bytes()); !reader.atEnd();) {
    Contribution table(reader);
    if (!LineProgram(lines, addresses, table).follow())
      return badInput("cannot follow the line table at {0:x}", table.start);
  }
  lines.seal();
  for (Reader reader(lines.bytes()); !reader.atEnd();)
    lines.resize(Contribution(reader));
  return Error::success();
}

} // namespace restep::object::debug
