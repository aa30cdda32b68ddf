#include "rewriter/isa/matrix.h"

namespace restep::isa {
namespace {

// Bits of the body.
constexpr unsigned absoluteCBit = 10, formatABit = 11, formatBHighBit = 14, clampBit = 15;
constexpr unsigned formatBLowBit = 59, negateCBit = 63;
constexpr unsigned absoluteABBit = 8, negateABBit = 61;
/// In the prefix if there is one, and otherwise in the body.
constexpr unsigned reuseBit = 13;

uint32_t bodyBits(const Inst &product, unsigned first, unsigned count) {
  return product.bits(first + (product.isScaled() ? 64 : 0), count);
}

} // namespace

unsigned registersOf(Format format) {
  return format == Format::fp4 ? 8 : format == Format::fp6 || format == Format::bf6 ? 12 : 16;
}

std::array<Format, 2> formatsOf(const Inst &product) {
  return {static_cast<Format>(bodyBits(product, formatABit, 3)),
          static_cast<Format>(bodyBits(product, formatBHighBit, 1) << 2 |
                              bodyBits(product, formatBLowBit, 2))};
}

std::array<Operand, 2> scalesOf(const Inst &product) {
  bool block16 =
      product.bits(16, 8) == (infoOf(Op::v_wmma_ld_scale16_paired_b64).encoding >> 16 & 0xff);
  // These ignore the bank settings, so the field is the register's number.
  return {sgpr(product.bits(32, 9), block16 ? 2 : 1), sgpr(product.bits(41, 9), block16 ? 2 : 1)};
}

bool clearReuseHints(Inst &product) {
  // Without a prefix, these two use the bits for other things.
  bool hasHints = product.isScaled() || (product.op != Op::v_wmma_f32_16x16x128_f8f6f4 &&
                                         product.op != Op::v_wmma_f32_32x16x128_f4);
  if (!hasHints || !product.bits(reuseBit, 2))
    return false;
  product.setBits(reuseBit, 2, 0);
  return true;
}

AccumulatorModifiers AccumulatorModifiers::of(const Inst &product) {
  return {bodyBits(product, negateCBit, 1) != 0, bodyBits(product, absoluteCBit, 1) != 0};
}

bool hasUndefinedModifiers(const Inst &product) {
  return product.bits(clampBit, 1) || bodyBits(product, clampBit, 1) ||
         bodyBits(product, absoluteABBit, 2) || bodyBits(product, negateABBit, 2);
}

Inst encode(const ScaledProduct &product) {
  constexpr Op op = Op::v_wmma_f32_16x16x128_f8f6f4;
  Inst inst{{product.prefix.first, product.prefix.second, infoOf(op).encoding, 0}, op, 4};
  unsigned index = 0;
  for (const Operand &operand : {product.d, product.a, product.b, product.c})
    inst.setOperand(index++, operand);
  auto formatB = static_cast<unsigned>(product.formats[1]);
  inst.setBits(64 + formatABit, 3, static_cast<unsigned>(product.formats[0]));
  inst.setBits(64 + formatBHighBit, 1, formatB >> 2);
  inst.setBits(64 + formatBLowBit, 2, formatB);
  inst.setBits(64 + negateCBit, 1, product.modifiers.negate);
  inst.setBits(64 + absoluteCBit, 1, product.modifiers.absolute);
  clearReuseHints(inst);
  return inst;
}

} // namespace restep::isa
