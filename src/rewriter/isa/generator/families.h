// Where each encoding family keeps its opcode and its operands.
#pragma once

#include "rewriter/isa/schema.h"

#include <array>
#include <vector>

namespace restep::isa::generator {

using Words = std::array<uint32_t, 5>;

struct FamilyLayout {
  Family family;
  /// The family's first words are those from `first` to `last` in their top nine bits. Where two
  /// ranges overlap, the family listed first wins.
  uint32_t first, last;
  unsigned opcodeShift, opcodeBits, words;
  std::vector<Field> fields;
  /// The fields, by bit, that can ask for a literal.
  std::vector<unsigned> literalFields;
  /// Operand bits to try, since LLVM rejects some opcodes when all are zero.
  std::vector<Words> seeds;
};

std::vector<FamilyLayout> familyLayouts();

} // namespace restep::isa::generator
