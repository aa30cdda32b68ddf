// usage: restep_isa_tables OPCODES.inc TABLES.inc
//
// Writes the list of gfx1250 opcodes, their descriptions, and the scanner's two tables.
#include "rewriter/isa/generator/probe.h"

#include <algorithm>
#include <fstream>
#include <iostream>
#include <set>
#include <span>
#include <utility>

namespace restep::isa::generator {
namespace {

struct Tables {
  std::vector<ProbedOp> ops = {{"invalid", {"", 0, 0, Family::invalid, Class::invalid, 1}},
                               {"zero_word", {"", 0, 0, Family::invalid, Class::padding, 1}}};
  std::vector<ScanEntry> entries = {{}};
  FamilyTable families{};
  std::array<bool, 512> claimed{};
};

/// An entry accounts for at most one 32-bit literal.
uint16_t slowMarksOf(const FamilyLayout &layout, const OpInfo &info) {
  uint16_t marks = 0;
  for (size_t index = 0; index < layout.literalFields.size(); ++index) {
    std::span fields(info.fields, info.fieldCount);
    auto field = std::ranges::find(fields, layout.literalFields[index], &Field::bit);
    unsigned slow = longLiteral | dpp;
    if (field == fields.end() || layout.family == Family::vopd3 || info.kind == Class::matrix)
      slow |= extraWord;
    if (field != fields.end() && field->registers == 2)
      slow |= scratchBase;
    marks |= slow << index * marksPerField;
  }
  return marks;
}

void fillRow(FamilyTable &table, size_t row, const FamilyLayout &layout, uint32_t firstEntry) {
  table.words[row] = layout.words;
  table.firstEntry[row] = firstEntry;
  table.opcodeMask[row] = (1U << layout.opcodeBits) - 1;
  table.opcodeShift[row] = layout.opcodeShift;
  for (unsigned shift : layout.literalFields) {
    uint64_t mask = layout.fields.back().kind == FieldKind::scalarSource ? 0xff : 0x1ff;
    table.sourceShift[table.sourceCount[row]++][row] = shift;
    table.sourceMask[row] = mask;
    table.flipped[row] |= (mask & 0x100) << shift;
    table.tops[row] |= (mask & ~31U) << shift;
    table.ones[row] |= uint64_t{32} << shift;
    table.carries[row] |= (mask + 1) << shift;
  }
}

void addFamily(Tables &tables, const FamilyLayout &layout) {
  const uint32_t firstEntry = tables.entries.size();
  for (unsigned opcode = 0; opcode < 1U << layout.opcodeBits; ++opcode) {
    ScanEntry &entry = tables.entries.emplace_back();
    uint32_t word = layout.first << 23 | opcode << layout.opcodeShift;
    // LLVM reads the zero word as an instruction, and unknown tensor opcodes as v_fma_mix.
    bool misread = word == 0 || (layout.family == Family::tensor && opcode >> 1 != 0x62);
    std::optional<ProbedOp> op = probe(layout, opcode);
    if (!op || misread || tables.claimed[word >> 23])
      continue;
    completeTraits(*op);
    const OpInfo &info = op->info;
    entry = {static_cast<uint16_t>(tables.ops.size()), slowMarksOf(layout, info), info.kind};
    if (!info.has(ownLiteral) && !op->name.starts_with("v_wmma_ld_scale"))
      entry.notes = notesOf(info, info.kind);
    tables.ops.push_back(*op);
  }

  for (uint32_t top = layout.first; top <= layout.last; ++top)
    if (!std::exchange(tables.claimed[top], true))
      fillRow(tables.families, top, layout, firstEntry);
}

void writeOpcodes(std::ostream &out, const Tables &tables) {
  std::set<std::string> names;
  for (size_t index = 0; index < tables.ops.size(); ++index) {
    const ProbedOp &op = tables.ops[index];
    // LLVM prints a few VOP3 forms just as their short forms.
    if (op.info.family != Family::vopd && op.info.family != Family::vopd3)
      out << op.name << (names.insert(op.name).second ? "" : "_e64") << " = " << index << ",\n";
  }
}

void writeColumn(std::ostream &out, const auto &column) {
  out << "{";
  for (uint64_t value : column)
    out << value << "U, ";
  out << "},\n";
}

void writeTables(std::ostream &out, const Tables &tables) {
  out << "const OpInfo opTable[] = {\n";
  for (const auto &[name, info] : tables.ops) {
    out << "{\"" << name << "\", " << info.encoding << "U, " << info.traits << ", Family("
        << int(info.family) << "), Class(" << int(info.kind) << "), " << +info.words << ", "
        << +info.fieldCount << ", {";
    for (const Field &field : std::span(info.fields, info.fieldCount))
      out << "{" << +field.bit << ", FieldKind(" << int(field.kind) << "), Role(" << int(field.role)
          << "), Access(" << int(field.access) << "), " << +field.registers << ", "
          << field.halfSelect << ", " << field.mask << ", " << field.base << "}, ";
    out << "}},\n";
  }
  out << "};\nconst size_t opCount = " << tables.ops.size() << ";\n";

  out << "const ScanEntry scanEntries[] = {\n";
  for (const ScanEntry &entry : tables.entries)
    out << "{" << entry.op << ", " << entry.slowMarks << ", Class(" << int(entry.kind) << "), "
        << +entry.notes << "},\n";

  out << "};\nconst size_t scanEntryCount = " << tables.entries.size() << ";\n";

  out << "const FamilyTable families = {\n";
  const auto &[flipped, tops, ones, carries, words, firstEntry, opcodeMask, opcodeShift,
               sourceShift, sourceMask, sourceCount] = tables.families;
  auto write = [&](const auto &...columns) { (writeColumn(out, columns), ...); };
  write(flipped, tops, ones, carries, words, firstEntry, opcodeMask, opcodeShift);
  out << "{{";
  write(sourceShift[0], sourceShift[1], sourceShift[2]);
  out << "}},";
  write(sourceMask, sourceCount);
  out << "};\n";
}

} // namespace
} // namespace restep::isa::generator

int main(int argc, char **argv) {
  using namespace restep::isa::generator;
  if (argc != 3) {
    std::cerr << "usage: restep_isa_tables OPCODES.inc TABLES.inc\n";
    return 2;
  }
  Tables tables;
  for (const FamilyLayout &layout : familyLayouts())
    addFamily(tables, layout);

  std::ofstream opcodes(argv[1]), descriptions(argv[2]);
  writeOpcodes(opcodes, tables);
  writeTables(descriptions, tables);
  return opcodes.flush() && descriptions.flush() ? 0 : 1;
}
