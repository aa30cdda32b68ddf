// e5m3-sr: an f32 to a byte of E5M3, rounded stochastically.
//
// A0 ignores the clamp bit, and rounds to E4M3. The top bits of the seed are added below the last
// bit that is kept, and the sum is truncated. Where no seed can matter, the code is a constant:
//
//   v_cvt_sr_fp8_f32 v2, 1.0, v3 byte_sel:1 clamp
//     ->  v_and_b32 v2, 0xffff00ff, v2
//         v_or_b32 v2, 0x7800, v2
//
// To avoid it: keep the data as E4M3 or E5M2, whose builtins do not end in `_e5m3`.
//
// Source: rocjitsu's gfx1250_b0_to_a0.cpp.
#include "rewriter/errata/e5m3.h"

namespace restep::errata {
namespace {

using namespace e5m3;

constexpr Op opcodes[] = {Op::v_cvt_sr_fp8_f32};

void stochastically(Packer &packer, const Source &source, const Operand &seed, unsigned byte) {
  Replacement &site = packer.site;
  std::optional<uint32_t> bits = source.constant(), fixedSeed = seed.constant();
  if (bits &&
      packer.fold(*bits, fixedSeed.value_or(0)) == packer.fold(*bits, fixedSeed.value_or(-1)))
    return packer.placeConstant(packer.fold(*bits, fixedSeed.value_or(0)), byte);

  Operand shortfall = packer.temporary(0), sum = packer.temporary(1), noise = packer.temporary(2);
  if (bits) {
    site.emit(Op::v_mov_b32_e32, {sum, imm(*bits & ~signBit)});
  } else {
    if (packer.clamps)
      site.emit(Packer::withoutNegatives(sum, source));
    site.emit(Op::v_and_b32_e64, {sum, packer.clamps ? sum : source.operand, imm(~signBit)});
  }
  // A subnormal result is worked out as the smallest normal one, shifted by its shortfall.
  site.emit(Op::v_lshrrev_b32_e32, {shortfall, imm(23), sum});
  site.emit(isa::saturating(isa::make(
      Op::v_sub_nc_u32_e64, {shortfall, imm(Packer::smallestNormalExponent), shortfall})));
  site.emit(Op::v_lshl_add_u32, {sum, shortfall, imm(23), sum});
  site.emit(Op::v_sub_nc_u32_e32, {noise, imm(32 - droppedBits), shortfall});
  site.emit(Op::v_lshrrev_b32_e64, {noise, noise, seed});
  site.emit(Op::v_add3_u32, {sum, sum, noise, imm(-rebias)});
  site.emit(Op::v_lshrrev_b32_e32, {sum, imm(droppedBits), sum});
  // Past the largest shortfall, the shift jumps to 31 and leaves nothing.
  site.emit(Op::v_mad_i32_i24, {noise, shortfall, imm(27), imm(-26 * Packer::largestShortfall)});
  site.emit(Op::v_maxmin_i32, {shortfall, shortfall, noise, imm(31)});
  site.emit(Op::v_lshrrev_b32_e32, {sum, shortfall, sum});
  packer.place(sum, source, byte);
}

Error pack(Replacement &site) {
  const Inst &original = site.original;
  return withLanesOf(site, true, [&](const Operand &result, const Operand &value) {
    Packer packer(site, result);
    stochastically(packer, {original, 0, value}, original.operand(2),
                   original.bits(isa::vop3::opSelBit + 2, 2));
    packer.finish();
  });
}

} // namespace

const Erratum e5m3Sr = {
    .info = {.rule = Rule::e5m3Sr,
             .consequence = Consequence::wrongResult,
             .trigger = "v_cvt_sr_fp8_f32 with clamp",
             .action = "convert in software",
             .reason = "A0 has no E5M3 format, and rounds stochastically to E4M3 instead."},
    .opcodes = opcodes,
    .triggers = e5m3::hasClamp,
    .replace = pack,
};

} // namespace restep::errata
