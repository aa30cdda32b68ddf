// e5m3-unpack: a byte of E5M3 to f32.
//
// A0 ignores the clamp bit, and reads the byte as E4M3:
//
//   v_cvt_f32_fp8 v1, v3 byte_sel:1 clamp
//     ->  v_bfe_u32 v1, v3, 8, 8
//         v_lshl_add_u32 v1, v1, 20, 0x38000000
//         ... five more, for subnormal codes and NaN
//
// To avoid it: keep the data as E4M3 or E5M2, whose builtins do not end in `_e5m3`.
//
// Source: rocjitsu's gfx1250_b0_to_a0.cpp.
#include "rewriter/errata/e5m3.h"

namespace restep::errata {
namespace {

using namespace e5m3;

constexpr Op opcodes[] = {Op::v_cvt_f32_fp8_e64};

constexpr uint32_t unpackedNan = 0x7fa3d000;

uint32_t unpackConstant(uint32_t code) {
  if (code == nanCode)
    return unpackedNan;
  return code < 8 ? std::bit_cast<uint32_t>(code * 0x1p-17F) : (code << droppedBits) + rebias;
}

Error unpack(Replacement &site) {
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

} // namespace

const Erratum e5m3Unpack = {
    .info = {.rule = Rule::e5m3Unpack,
             .consequence = Consequence::wrongResult,
             .trigger = "v_cvt_f32_fp8 with clamp",
             .action = "convert in software",
             .reason = "A0 has no E5M3 format, and reads the byte as E4M3."},
    .opcodes = opcodes,
    .triggers = e5m3::hasClamp,
    .replace = unpack,
};

} // namespace restep::errata
