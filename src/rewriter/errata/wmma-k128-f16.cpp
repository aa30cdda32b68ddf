// wmma-k128-f16: the FP8 and BF8 WMMAs of 128 terms with an f16 result.
//
// A0 lacks them. C is widened, the sum is made in f32, and the result is rounded once:
//
//   v_wmma_f16_16x16x128_fp8_fp8 v[0:3], v[8:23], v[24:39], 0
//     ->  v_wmma_scale_f32_16x16x128_f8f6f4 v[40:47], v[8:23], v[24:39], 0, 0, 0
//         ... v[40:47] clamped, as FP16_OVFL asks
//         v_cvt_pk_f16_f32 v0, v40, v41
//         ... and three more
//
// To avoid it: keep the sum in f32 and use the scaled f8f6f4 WMMA, or use two with K=64.
//
// Source: llvm/test/MC/AMDGPU/gfx1250-strict_err.s, and rocjitsu's gfx1250_b0_to_a0.cpp.
#include "rewriter/errata/wmma.h"

namespace restep::errata {
namespace {

using analysis::Modes;

constexpr Op opcodes[] = {Op::v_wmma_f16_16x16x128_fp8_fp8, Op::v_wmma_f16_16x16x128_fp8_bf8,
                          Op::v_wmma_f16_16x16x128_bf8_fp8, Op::v_wmma_f16_16x16x128_bf8_bf8};

/// Runs `convert` with rounding to nearest even and 16-bit denormals kept, as a WMMA has them.
void withMatrixFloatMode(Replacement &site, auto convert) {
  constexpr uint16_t floatMode = Modes::rounding | Modes::denormals, halfDenormals = 0xc0;
  const Modes &modes = site.modes;
  if (modes.has(Modes::rounding | halfDenormals, halfDenormals))
    return convert();

  std::optional<Operand> saved;
  Inst save = isa::withImm16(Op::s_getreg_b32,
                             isa::HardwareField{isa::HardwareField::mode, 0, 32}.encoded());
  save.banks = modes.banks;
  if ((modes.known & floatMode) != floatMode) {
    save.setOperand(0, saved.emplace(site.scratch.sgprs()));
    site.emit(save);
  }
  site.emit(isa::withImm16(Op::s_round_mode, 0));
  site.emit(isa::withImm16(Op::s_denorm_mode, Modes::denormals >> 4));
  convert();
  if (!saved) {
    site.emit(isa::withImm16(Op::s_round_mode, modes.value & Modes::rounding));
    site.emit(isa::withImm16(Op::s_denorm_mode, (modes.value & Modes::denormals) >> 4));
    return;
  }
  // The write also loads the banks that were saved, so switch back to those first.
  Inst nop = isa::make(Op::v_nop);
  nop.banks = modes.banks;
  site.code.append(2, nop);
  site.emit(isa::withImm16(Op::s_setreg_b32,
                           isa::HardwareField{isa::HardwareField::mode, 0, 8}.encoded(), {*saved}));
  site.emit(isa::waitFor(isa::Counter::translation));
  site.emit(isa::switchBanks(modes.banks.value, modes.banks.value));
}

Error sumInF32(Replacement &site) {
  TRY_ASSIGN(ScaledWmma wmma, wmmaOf(site, formatsInGroup(site.original.op, opcodes)));
  // Zero and the powers of two mean the same in both widths.
  std::optional<uint32_t> constant = wmma.c.constant();
  if (constant && *constant << 9)
    return refuse("its constant accumulator has no exact f32 form");

  site.scratch.assumeAllLanesActive();
  Operand halves = wmma.d, accumulator = wmma.c, wide = site.scratch.vgprs(8);
  wmma.d = wide;
  withMatrixFloatMode(site, [&] {
    if (!constant) {
      wmma.c = wide;
      for (unsigned index = 0; index < wide.count; ++index) {
        Inst widen = isa::make(Op::v_cvt_f32_f16_e64, {wide[index], accumulator[index / 2]});
        site.emit(index % 2 ? isa::withHighHalf(widen, 0) : widen);
      }
    }
    site.emit(isa::encode(wmma));
    // Under FP16_OVFL the original turns infinities into the largest f16, but packing keeps them.
    // So clamp to whatever a finite overflow becomes.
    Operand bound = halves[0];
    site.emit(Op::v_cvt_pk_f16_f32, {bound, isa::immFloat(0x1p17F), imm(0)});
    site.emit(Op::v_cvt_f32_f16_e64, {bound, bound});
    for (unsigned index = 0; index < wide.count; ++index)
      site.emit(isa::withNegated(
          isa::make(Op::v_minimummaximum_f32, {wide[index], wide[index], bound, bound}), 2));
    for (unsigned index = 0; index < halves.count; ++index)
      site.emit(Op::v_cvt_pk_f16_f32, {halves[index], wide[2 * index], wide[2 * index + 1]});
  });
  return Error::success();
}

} // namespace

const Erratum wmmaK128F16 = {
    .info = {.rule = Rule::wmmaK128F16,
             .consequence = Consequence::fault,
             .trigger = "v_wmma_f16_16x16x128_{fp8,bf8}_{fp8,bf8}",
             .action = "multiply in f32, then round once",
             .reason = "A0 lacks the K=128 FP8 WMMAs with an f16 result."},
    .opcodes = opcodes,
    .replace = sumInF32,
};

} // namespace restep::errata
