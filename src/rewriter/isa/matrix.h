// WMMA and SWMMAC instructions. Their operands are D, A, B, and C or the sparse index.
#pragma once

#include "rewriter/isa/instruction.h"

namespace restep::isa {

/// An element format of the f8f6f4 WMMA.
enum class Format : uint8_t { fp8, bf8, fp6, bf6, fp4 };

/// The registers that a 16x128 operand of this format takes.
unsigned registersOf(Format format);

/// The formats of A and B in an f8f6f4 WMMA.
std::array<Format, 2> formatsOf(const Inst &wmma);

/// The scale operands of A and B in a scaled WMMA.
std::array<Operand, 2> scalesOf(const Inst &wmma);

/// False for a scale prefix that stands alone.
inline bool isWmma(const Inst &inst) {
  return inst.info().kind == Class::matrix && inst.fields().size() == 4;
}
/// D, A, B, and C or the sparse index.
using WmmaOperands = std::array<Operand, 4>;
inline WmmaOperands wmmaOperandsOf(const Inst &wmma) {
  return {wmma.operand(0), wmma.operand(1), wmma.operand(2), wmma.operand(3)};
}
inline bool isSparse(const Inst &inst) { return inst.fields()[0].access == Access::merge; }

/// Clears the hints that A or B is the same as in the adjacent WMMA. Returns whether any was
/// set.
bool clearReuseHints(Inst &wmma);

/// The first two words of a scaled WMMA.
struct ScalePrefix {
  /// Both scales are 1.
  static constexpr ScalePrefix neutral() { return {0xcc350000, 0x04010080}; }
  static ScalePrefix of(const Inst &wmma) { return {wmma.words[0], wmma.words[1]}; }

  bool unusedFieldIsV0() const { return (second >> 18 & 0x1ff) == code::vgpr0; }
  ScalePrefix withUnusedFieldV0() const {
    return {first, (second & ~(0x1ffU << 18)) | 0x100 << 18};
  }
  /// Row 1 takes A's scales from lanes 16 to 31.
  ScalePrefix withScaleRowOfA(unsigned row) const {
    return {(first & ~(1U << 11)) | row << 11, second};
  }

  uint32_t first, second;
};

struct AccumulatorModifiers {
  static AccumulatorModifiers of(const Inst &wmma);
  bool negate = false, absolute = false;
};

/// Whether a dense float WMMA has a modifier bit set that has no documented meaning for it.
bool hasUndefinedModifiers(const Inst &wmma);

struct ScaledWmma {
  ScalePrefix prefix;
  std::array<Format, 2> formats;
  Operand d, a, b, c;
  AccumulatorModifiers modifiers;
};

/// A v_wmma_scale*_f32_16x16x128_f8f6f4 without reuse hints.
Inst encode(const ScaledWmma &wmma);

} // namespace restep::isa
