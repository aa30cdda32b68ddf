#include "rewriter/errata/conversion.h"

namespace restep::rules {
namespace {

using isa::imm;
using isa::Inst;
using isa::Op;
using isa::Operand;

constexpr uint32_t signBit = 0x80000000, infinity = 0x7f800000;
constexpr uint32_t largestCode = 0xfe, nanCode = 0xff, unpackedNan = 0x7fa3d000;
/// The f32 exponent field of the smallest normal code, and the difference between the biases.
constexpr uint32_t smallestNormalExponent = 113, rebias = 112 << 23;
/// An f32 has this many more mantissa bits.
constexpr uint32_t droppedBits = 20;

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

/// Runs `convert(destination, source)`. DPP fetches the source from another lane, and leaves the
/// destination alone where it finds none: two moves onto different backgrounds show where.
Error withLanesOf(Replacement &site, bool mergesIntoDestination, auto convert) {
  const Inst &original = site.original;
  if (original.bits(isa::vop3::omodBit, 2))
    return refuse("what an output modifier does here is undefined");
  Operand destination = original.operand(0), source = original.operand(1);
  if (!original.hasDpp())
    return convert(destination, source), Error::success();

  Operand fetched = site.scratch.vgprs(), missed = site.scratch.vgprs(),
          result = site.scratch.vgprs();
  site.emit(Op::v_mov_b32_e32, {fetched, imm(0)});
  site.emit(Op::v_mov_b32_e32, {missed, imm(-1)});
  site.emit(isa::moveWithDppOf(original, fetched, source));
  site.emit(isa::moveWithDppOf(original, missed, source));
  site.emit(Op::v_xor_b32_e32, {missed, missed, fetched});
  if (mergesIntoDestination)
    site.emit(Op::v_mov_b32_e32, {result, destination});
  convert(result, fetched);
  site.emit(Op::v_bfi_b32, {destination, missed, destination, result});
  return Error::success();
}

uint32_t unpackConstant(uint32_t code) {
  if (code == nanCode)
    return unpackedNan;
  return code < 8 ? std::bit_cast<uint32_t>(code * 0x1p-17F) : (code << droppedBits) + rebias;
}

/// Puts codes into bytes of a register.
class Packer {
public:
  Packer(Replacement &site, const Operand &destination)
      : site(site), destination(destination), clamps(site.settings.e5m3 == E5m3Reading::clamp) {}

  void toNearest(const Source &source, unsigned byte) {
    if (std::optional<uint32_t> bits = source.constant())
      return placeConstant(fold(*bits, std::nullopt), byte);
    Operand excess = temporary(0), scaled = temporary(1), value = source.operand;
    if (clamps) {
      value = temporary(2);
      site.emit(withoutNegatives(value, source));
    }
    // Scale so that a step of the mantissa is 1, round to an integer, and add the exponent back.
    site.emit(Op::v_bfe_u32, {excess, value, imm(23), imm(8)});
    site.emit(isa::saturating(
        isa::make(Op::v_sub_nc_u32_e64, {excess, excess, imm(smallestNormalExponent)})));
    site.emit(Op::v_sub_nc_u32_e32, {scaled, imm(17), excess});
    site.emit(isa::withAbsolute(isa::make(Op::v_ldexp_f32, {scaled, value, scaled}), 0));
    site.emit(Op::v_rndne_f32_e32, {scaled, scaled});
    site.emit(Op::v_cvt_u32_f32_e32, {scaled, scaled});
    site.emit(Op::v_lshl_add_u32, {scaled, excess, imm(3), scaled});
    place(scaled, source, byte);
  }

  void stochastically(const Source &source, const Operand &seed, unsigned byte) {
    std::optional<uint32_t> bits = source.constant(), fixedSeed = seed.constant();
    if (bits && fold(*bits, fixedSeed.value_or(0)) == fold(*bits, fixedSeed.value_or(-1)))
      return placeConstant(fold(*bits, fixedSeed.value_or(0)), byte);

    Operand shortfall = temporary(0), sum = temporary(1), noise = temporary(2);
    if (bits) {
      site.emit(Op::v_mov_b32_e32, {sum, imm(*bits & ~signBit)});
    } else {
      if (clamps)
        site.emit(withoutNegatives(sum, source));
      site.emit(Op::v_and_b32_e64, {sum, clamps ? sum : source.operand, imm(~signBit)});
    }
    // A subnormal result is worked out as the smallest normal one, shifted by its shortfall.
    site.emit(Op::v_lshrrev_b32_e32, {shortfall, imm(23), sum});
    site.emit(isa::saturating(
        isa::make(Op::v_sub_nc_u32_e64, {shortfall, imm(smallestNormalExponent), shortfall})));
    site.emit(Op::v_lshl_add_u32, {sum, shortfall, imm(23), sum});
    site.emit(Op::v_sub_nc_u32_e32, {noise, imm(32 - droppedBits), shortfall});
    site.emit(Op::v_lshrrev_b32_e64, {noise, noise, seed});
    site.emit(Op::v_add3_u32, {sum, sum, noise, imm(-rebias)});
    site.emit(Op::v_lshrrev_b32_e32, {sum, imm(droppedBits), sum});
    // Past the largest shortfall, the shift jumps to 31 and leaves nothing.
    site.emit(Op::v_mad_i32_i24, {noise, shortfall, imm(27), imm(-26 * largestShortfall)});
    site.emit(Op::v_maxmin_i32, {shortfall, shortfall, noise, imm(31)});
    site.emit(Op::v_lshrrev_b32_e32, {sum, shortfall, sum});
    place(sum, source, byte);
  }

  /// A copy, for a source that the first byte would overwrite.
  Operand keep(const Operand &source) {
    site.emit(Op::v_mov_b32_e32, {temporary(3), source});
    return temporary(3);
  }

  void finish() {
    if (constantBytes)
      site.emit(Op::v_and_b32_e64, {destination, destination, imm(~constantBytes)});
    if (constantBits)
      site.emit(Op::v_or_b32_e64, {destination, destination, imm(constantBits)});
  }

private:
  static constexpr uint32_t largestShortfall = 4, overflow = 0x100;

  /// A NaN stays one, so that its code is at least that of an overflow.
  static Inst withoutNegatives(const Operand &result, const Source &source) {
    return source.modify(isa::make(Op::v_maximum_f32, {result, source.operand, imm(0)}));
  }

  /// The code for a constant, or `overflow`.
  uint32_t fold(uint32_t bits, std::optional<uint32_t> seed) const {
    uint32_t magnitude = bits & ~signBit, exponent = magnitude >> 23;
    uint32_t shortfall = smallestNormalExponent - std::min(exponent, smallestNormalExponent);
    if (magnitude > infinity)
      return nanCode;
    if (shortfall > largestShortfall || (clamps && bits & signBit))
      return 0;
    uint32_t sum = magnitude + (shortfall << 23) - rebias, shift = droppedBits + shortfall;
    sum += seed ? *seed >> (32 - shift) : (1 << (shift - 1)) - 1 + (sum >> shift & 1);
    return sum >> shift <= largestCode ? sum >> shift : clamps ? largestCode : overflow;
  }

  void placeConstant(uint32_t code, unsigned byte) {
    if (code == overflow)
      return insert(limit(), byte);
    constantBytes |= 0xffU << 8 * byte;
    constantBits |= code << 8 * byte;
  }

  void place(const Operand &code, const Source &source, unsigned byte) {
    Operand bound = limit();
    if (!source.constant()) {
      // The minimum is 0, or a NaN whose bits raise the bound to the code of NaN.
      bound = temporary(0);
      site.emit(
          isa::withAbsolute(isa::make(Op::v_minimum_f32, {bound, source.operand, imm(0)}), 0));
      if (clamps)
        site.emit(Op::v_min_u32_e32, {bound, imm(1), bound});
      site.emit(clamps ? isa::make(Op::v_or_b32_e32, {bound, limit(), bound})
                       : isa::make(Op::v_med3_u32, {bound, bound, limit(), imm(nanCode)}));
    }
    site.emit(Op::v_min_u32_e64, {code, code, bound});
    insert(code, byte);
  }

  void insert(const Operand &code, unsigned byte) {
    // Selectors 0 to 3 keep the destination's bytes, and 4 is the low byte of the code.
    uint32_t selector = (0x03020100 & ~(0xffU << 8 * byte)) | 4 << 8 * byte;
    site.emit(Op::v_perm_b32, {destination, code, destination, imm(selector)});
  }

  /// What an overflow gives: 0xFF, or 0xFE under FP16_OVFL.
  Operand limit() {
    if (clamps)
      return imm(largestCode);
    if (limitRegister)
      return *limitRegister;
    std::optional<Operand> flag = site.scratch.freeSgprs(1);
    limitRegister = flag ? site.scratch.freeSgprs(1) : std::nullopt;
    if (limitRegister) {
      // Bit 1 is set already, so only a clear flag changes anything. Nothing here writes SCC.
      site.emit(isa::withImm16(Op::s_getreg_b32, isa::fp16Overflow.encoded(), {*flag}));
      site.emit(isa::withImm16(Op::s_movk_i32, largestCode, {*limitRegister}));
      site.emit(Op::s_bitset1_b32, {*limitRegister, *flag});
      return *limitRegister;
    }
    // With no SGPR to read MODE into, ask E4M3: its overflow ends in the same bit.
    Operand probe = limitRegister.emplace(site.scratch.vgprs());
    site.emit(Op::v_cvt_pk_fp8_f32, {probe, isa::immFloat(0x1p16F), imm(0)});
    site.emit(Op::v_and_or_b32, {probe, probe, imm(1), imm(largestCode)});
    return probe;
  }

  Operand temporary(unsigned index) {
    return temporaries[index] ? *temporaries[index]
                              : temporaries[index].emplace(site.scratch.vgprs());
  }

  Replacement &site;
  Operand destination;
  bool clamps;
  std::optional<Operand> temporaries[4], limitRegister;
  uint32_t constantBytes = 0, constantBits = 0;
};

} // namespace

Error unpackE5m3(Replacement &site) {
  // The two bits of the selector are in reverse order.
  const Inst &original = site.original;
  unsigned byte =
      2 * original.bits(isa::vop3::opSelBit, 1) + original.bits(isa::vop3::opSelBit + 1, 1);
  return withLanesOf(site, false, [&](const Operand &result, const Operand &source) {
    if (std::optional<uint32_t> bits = source.constant())
      return site.emit(Op::v_mov_b32_e32, {result, imm(unpackConstant(*bits >> 8 * byte & 0xff))});

    // Read as if normal, a subnormal code gives a value n that is too high. The true one is
    // 2n - 2^-14, which for every normal code is at least n.
    Operand other = site.scratch.vgprs();
    site.emit(Op::v_bfe_u32, {result, source, imm(8 * byte), imm(8)});
    site.emit(Op::v_lshl_add_u32, {result, result, imm(droppedBits), imm(rebias)});
    site.emit(Op::v_fma_f32, {other, result, isa::immFloat(2), isa::immFloat(-0x1p-14F)});
    site.emit(isa::withAbsolute(isa::make(Op::v_min_num_f32_e64, {result, result, other}), 1));
    site.emit(Op::v_sub_nc_u32_e32, {other, imm(unpackConstant(largestCode)), result});
    site.emit(Op::v_ashrrev_i32_e32, {other, imm(31), other});
    site.emit(Op::v_bfi_b32, {result, other, imm(unpackedNan), result});
  });
}

Error packE5m3(Replacement &site) {
  const Inst &original = site.original;
  unsigned lowByte = 2 * original.bits(isa::vop3::opSelBit + 3, 1);
  return withLanesOf(site, true, [&](const Operand &result, const Operand &low) {
    Packer packer(site, result);
    Source sources[] = {{original, 0, low}, {original, 1, original.operand(2)}};
    // A source that is the destination has to be read before either byte is written.
    unsigned first = sources[1].operand.mayOverlap(result);
    if (sources[!first].operand.mayOverlap(result))
      sources[!first].operand = packer.keep(sources[!first].operand);
    packer.toNearest(sources[first], lowByte + first);
    packer.toNearest(sources[!first], lowByte + !first);
    packer.finish();
  });
}

Error packE5m3Stochastically(Replacement &site) {
  const Inst &original = site.original;
  return withLanesOf(site, true, [&](const Operand &result, const Operand &value) {
    Packer packer(site, result);
    packer.stochastically({original, 0, value}, original.operand(2),
                          original.bits(isa::vop3::opSelBit + 2, 2));
    packer.finish();
  });
}

} // namespace restep::rules
