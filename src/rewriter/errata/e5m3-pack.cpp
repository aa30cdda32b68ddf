// e5m3-pack: two f32 to bytes of E5M3, rounded to nearest even.
//
// A0 ignores the clamp bit, and packs E4M3. Each source is scaled so that a step of the mantissa is
// 1, rounded, saturated and put in its byte. Constants are folded:
//
//   v_cvt_pk_fp8_f32 v1, 1.0, -2.0 clamp
//     ->  v_and_b32 v1, 0xffff0000, v1
//         v_or_b32 v1, 0x8078, v1
//
// To avoid it: keep the data as E4M3 or E5M2, whose builtins do not end in `_e5m3`.
//
// Source: rocjitsu's gfx1250_b0_to_a0.cpp.
#include "rewriter/errata/e5m3.h"

namespace restep::errata {
namespace {

using namespace e5m3;

constexpr Op opcodes[] = {Op::v_cvt_pk_fp8_f32, Op::v_cvt_pk_fp8_f16};

bool packsE5m3(const Candidate &pack) {
  return pack.inst.op == Op::v_cvt_pk_fp8_f32 && hasClamp(pack);
}

const char *warnOfHalves(const Candidate &pack) {
  return pack.inst.op == Op::v_cvt_pk_fp8_f16 && hasClamp(pack)
             ? "what A0 does with clamp here is unconfirmed"
             : nullptr;
}

void toNearest(Packer &packer, const Source &source, unsigned byte) {
  Replacement &site = packer.site;
  if (std::optional<uint32_t> bits = source.constant())
    return packer.placeConstant(packer.fold(*bits, std::nullopt), byte);
  Operand excess = packer.temporary(0), scaled = packer.temporary(1), value = source.operand;
  if (packer.clamps) {
    value = packer.temporary(2);
    site.emit(Packer::withoutNegatives(value, source));
  }
  // Scale so that a step of the mantissa is 1, round to an integer, and add the exponent back.
  site.emit(Op::v_bfe_u32, {excess, value, imm(23), imm(8)});
  site.emit(isa::saturating(
      isa::make(Op::v_sub_nc_u32_e64, {excess, excess, imm(Packer::smallestNormalExponent)})));
  site.emit(Op::v_sub_nc_u32_e32, {scaled, imm(17), excess});
  site.emit(isa::withAbsolute(isa::make(Op::v_ldexp_f32, {scaled, value, scaled}), 0));
  site.emit(Op::v_rndne_f32_e32, {scaled, scaled});
  site.emit(Op::v_cvt_u32_f32_e32, {scaled, scaled});
  site.emit(Op::v_lshl_add_u32, {scaled, excess, imm(3), scaled});
  packer.place(scaled, source, byte);
}

Error pack(Replacement &site) {
  const Inst &original = site.original;
  unsigned lowByte = 2 * original.bits(isa::vop3::opSelBit + 3, 1);
  return withLanesOf(site, true, [&](const Operand &result, const Operand &low) {
    Packer packer(site, result);
    Source sources[] = {{original, 0, low}, {original, 1, original.operand(2)}};
    // A source that is the destination has to be read before either byte is written.
    unsigned first = sources[1].operand.mayOverlap(result);
    if (sources[!first].operand.mayOverlap(result)) {
      site.emit(Op::v_mov_b32_e32, {packer.temporary(3), sources[!first].operand});
      sources[!first].operand = packer.temporary(3);
    }
    toNearest(packer, sources[first], lowByte + first);
    toNearest(packer, sources[!first], lowByte + !first);
    packer.finish();
  });
}

} // namespace

const Erratum e5m3Pack = {
    .info = {.rule = Rule::e5m3Pack,
             .consequence = Consequence::wrongResult,
             .trigger = "v_cvt_pk_fp8_f32 with clamp",
             .action = "convert in software",
             .reason = "A0 has no E5M3 format, and packs E4M3 instead."},
    .opcodes = opcodes,
    .triggers = packsE5m3,
    .warns = warnOfHalves,
    .replace = pack,
};

} // namespace restep::errata
