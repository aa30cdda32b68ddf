// What must be known of an instruction's bits before LLVM may see them, and what LLVM leaves out.
#pragma once

#include "checker/decode/instruction.h"

#include <optional>

namespace restep::mc {

using Words = std::array<uint32_t, 4>;

struct Shape {
  Format format = Format::invalid;
  unsigned size = 4;
};

/// With a matrix instruction behind it, the two are one.
constexpr bool isScalePrefix(uint32_t word) { return word >> 16 == 0xCC35 || word >> 16 == 0xCC3A; }

/// The format and length of the instruction that starts with `words`.
Shape shapeOf(const Words &words);

/// The word of a constant that LLVM may take for an operand code, as it does in fmamk and fmaak. It
/// then shows another value, or crashes.
std::optional<unsigned> misreadConstantOf(const Words &words, Format format);

/// Whether these words would crash LLVM's decoder or printer. No valid instruction does.
bool crashesLlvm(const Words &words, Format format);

/// `words` with the bits that hardware ignores set the way LLVM insists on.
Words normalised(Words words, Format format);

/// `words` with `src_flat_scratch_base_lo` for `_hi`, which LLVM rejects as a 64-bit source.
Words withScratchBaseLo(Words words, Format format);

/// `words` of a VOP3 or VOP3P with `code` in each source field from number `first` on.
Words withSourcesFrom(Words words, unsigned first, unsigned code);

/// The operand code in a source field, if the format has that field and it can hold a constant.
std::optional<unsigned> sourceCode(const Instruction &instruction, Role role, unsigned part);

/// Fills in modifiers, DPP controls and the immediate. The operands must be there already.
void readFields(Instruction &instruction);

} // namespace restep::mc
