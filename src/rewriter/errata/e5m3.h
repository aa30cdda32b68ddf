// The unsigned E5M3 format, which B0 converts in one instruction and A0 not at all.
//
// A code is a 5-bit exponent with bias 15 and a 3-bit mantissa; 0xFF is NaN. The sequences round
// once, and only with instructions that ignore MODE's rounding and denormal settings. They use no
// lane masks, since a device function may have no SGPR that its callers cannot be using.
#pragma once

#include "rewriter/errata/erratum.h"

namespace restep::errata::e5m3 {

constexpr uint32_t signBit = 0x80000000, largestCode = 0xfe, nanCode = 0xff;
/// The difference between the biases, in an f32's exponent field.
constexpr uint32_t rebias = 112 << 23;
/// An f32 has this many more mantissa bits.
constexpr uint32_t droppedBits = 20;

/// The bit that turns an FP8 conversion into one of E5M3.
inline bool hasClamp(const Candidate &conversion) {
  return conversion.inst.bits(isa::vop3::clampBit, 1);
}

/// Runs `convert(destination, source)` on the lanes that the original would have.
Error withLanesOf(Replacement &site, bool mergesIntoDestination,
                  llvm::function_ref<void(const Operand &, const Operand &)> convert);

/// A source of a VOP3 instruction, with its modifiers.
struct Source {
  Source(const Inst &inst, unsigned index, const Operand &operand)
      : operand(operand), absolute(inst.bits(isa::vop3::absBit + index, 1)),
        negated(inst.bits(isa::vop3::negBit + index, 1)) {}

  std::optional<uint32_t> constant() const {
    std::optional<uint32_t> bits = operand.constant();
    return bits ? std::optional((*bits & ~(absolute ? signBit : 0)) ^ (negated ? signBit : 0))
                : bits;
  }
  /// `inst` has this as its first source.
  Inst modify(Inst inst) const {
    inst.setBits(isa::vop3::absBit, 1, absolute);
    inst.setBits(isa::vop3::negBit, 1, negated);
    return inst;
  }

  Operand operand;
  bool absolute, negated;
};

/// Puts codes into bytes of a register.
class Packer {
public:
  Packer(Replacement &site, const Operand &destination)
      : site(site), destination(destination), clamps(site.settings.e5m3 == E5m3Reading::clamp) {}

  /// The code for a constant, with a seed if it rounds stochastically. It may be `overflow`.
  uint32_t fold(uint32_t bits, std::optional<uint32_t> seed) const;
  void placeConstant(uint32_t code, unsigned byte);
  /// Saturates `code`, a VGPR, as the value of `source` requires, and places it.
  void place(const Operand &code, const Source &source, unsigned byte);
  /// Places the constants, all at once.
  void finish();

  /// A NaN stays one, so that its code is at least that of an overflow.
  static Inst withoutNegatives(const Operand &result, const Source &source) {
    return source.modify(isa::make(Op::v_maximum_f32, {result, source.operand, imm(0)}));
  }
  Operand temporary(unsigned index);

  /// The f32 exponent field of the smallest normal code, and how far below it a code can lie.
  static constexpr uint32_t smallestNormalExponent = 113, largestShortfall = 4;

  Replacement &site;
  const Operand destination;
  const bool clamps;

private:
  static constexpr uint32_t infinity = 0x7f800000, overflow = 0x100;

  void insert(const Operand &code, unsigned byte);
  Operand limit();

  std::optional<Operand> temporaries[4], limitRegister;
  uint32_t constantBytes = 0, constantBits = 0;
};

} // namespace restep::errata::e5m3
