// cvt-scale-block16: a conversion with a scale for each 16 values.
//
// A0 lacks these values of scale_sel, and no equivalent is known, so an object with one is refused:
//
//   v_cvt_scale_pk8_f16_fp8 v[10:13], v[20:21], v8 scale_sel:8
//
// To avoid it: give each 32 values one scale, with a lower scale_sel.
//
// Source: llvm/test/MC/AMDGPU/gfx1250-strict_err.s.
#include "rewriter/errata/erratum.h"

namespace restep::errata {
namespace {

constexpr Op opcodes[] = {
    Op::v_cvt_scale_pk8_f16_fp4,  Op::v_cvt_scale_pk8_bf16_fp4,  Op::v_cvt_scale_pk8_f32_fp4,
    Op::v_cvt_scale_pk8_f16_fp8,  Op::v_cvt_scale_pk8_bf16_fp8,  Op::v_cvt_scale_pk8_f32_fp8,
    Op::v_cvt_scale_pk8_f16_bf8,  Op::v_cvt_scale_pk8_bf16_bf8,  Op::v_cvt_scale_pk8_f32_bf8,
    Op::v_cvt_scale_pk16_f16_fp6, Op::v_cvt_scale_pk16_bf16_fp6, Op::v_cvt_scale_pk16_f32_fp6,
    Op::v_cvt_scale_pk16_f16_bf6, Op::v_cvt_scale_pk16_bf16_bf6, Op::v_cvt_scale_pk16_f32_bf6};

/// 8-bit sources have twice as many choices of scale as the others, so theirs start higher.
bool usesBlock16(const Candidate &conversion) {
  bool hasBytes = conversion.inst.fields()[1].registers == 2;
  return conversion.inst.bits(isa::vop3::opSelBit, 4) >= (hasBytes ? 8 : 4);
}

Error reject(Replacement &) { return refuse("A0 has no block-16 scales for this conversion"); }

} // namespace

const Erratum cvtScaleBlock16 = {
    .info = {.rule = Rule::cvtScaleBlock16,
             .consequence = Consequence::wrongResult,
             .trigger = "v_cvt_scale_pk* with a block-16 scale_sel",
             .action = "refuse",
             .reason = "A0 lacks these scale selections, and no equivalent is known."},
    .opcodes = opcodes,
    .triggers = usesBlock16,
    .replace = reject,
};

} // namespace restep::errata
