#include "rewriter/isa/matrix.h"

namespace restep::isa {
namespace {

// Bits of the body.
constexpr unsigned absoluteCBit = 10, formatABit = 11, formatBHighBit = 14, clampBit = 15;
constexpr unsigned formatBLowBit = 59, negateCBit = 63;
constexpr unsigned absoluteABBit = 8, negateABBit = 61;
/// In the prefix if there is one, and otherwise in the body.
constexpr unsigned reuseBit = 13;

uint32_t bodyBits(const Inst &wmma, unsigned first, unsigned count) {
  return wmma.bits(first + (wmma.isScaled() ? 64 : 0), count);
}

} // namespace

unsigned registersOf(Format format) {
  return format == Format::fp4 ? 8 : format == Format::fp6 || format == Format::bf6 ? 12 : 16;
}

std::array<Format, 2> formatsOf(const Inst &wmma) {
  return {static_cast<Format>(bodyBits(wmma, formatABit, 3)),
          static_cast<Format>(bodyBits(wmma, formatBHighBit, 1) << 2 |
                              bodyBits(wmma, formatBLowBit, 2))};
}

std::array<Operand, 2> scalesOf(const Inst &wmma) {
  bool block16 =
      wmma.bits(16, 8) == (infoOf(Op::v_wmma_ld_scale16_paired_b64).encoding >> 16 & 0xff);
  // These ignore the bank settings, so the field is the register's number.
  return {sgpr(wmma.bits(32, 9), block16 ? 2 : 1), sgpr(wmma.bits(41, 9), block16 ? 2 : 1)};
}

bool clearReuseHints(Inst &wmma) {
  // Without a prefix, these two use the bits for other things.
  bool hasHints = wmma.isScaled() || (wmma.op != Op::v_wmma_f32_16x16x128_f8f6f4 &&
                                      wmma.op != Op::v_wmma_f32_32x16x128_f4);
  if (!hasHints || !wmma.bits(reuseBit, 2))
    return false;
  wmma.setBits(reuseBit, 2, 0);
  return true;
}

AccumulatorModifiers AccumulatorModifiers::of(const Inst &wmma) {
  return {bodyBits(wmma, negateCBit, 1) != 0, bodyBits(wmma, absoluteCBit, 1) != 0};
}

bool hasUndefinedModifiers(const Inst &wmma) {
  return wmma.bits(clampBit, 1) || bodyBits(wmma, clampBit, 1) ||
         bodyBits(wmma, absoluteABBit, 2) || bodyBits(wmma, negateABBit, 2);
}

Inst encode(const ScaledWmma &wmma) {
  constexpr Op op = Op::v_wmma_f32_16x16x128_f8f6f4;
  Inst inst{{wmma.prefix.first, wmma.prefix.second, infoOf(op).encoding, 0}, op, 4};
  unsigned index = 0;
  for (const Operand &operand : {wmma.d, wmma.a, wmma.b, wmma.c})
    inst.setOperand(index++, operand);
  auto formatB = static_cast<unsigned>(wmma.formats[1]);
  inst.setBits(64 + formatABit, 3, static_cast<unsigned>(wmma.formats[0]));
  inst.setBits(64 + formatBHighBit, 1, formatB >> 2);
  inst.setBits(64 + formatBLowBit, 2, formatB);
  inst.setBits(64 + negateCBit, 1, wmma.modifiers.negate);
  inst.setBits(64 + absoluteCBit, 1, wmma.modifiers.absolute);
  clearReuseHints(inst);
  return inst;
}

} // namespace restep::isa
