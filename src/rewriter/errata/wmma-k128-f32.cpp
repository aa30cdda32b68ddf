// wmma-k128-f32: the FP8 and BF8 WMMAs of 128 terms with an f32 result.
//
// A0 lacks them, but its mixed-format WMMA does the same:
//
//   v_wmma_f32_16x16x128_fp8_bf8 v[0:7], v[8:23], v[24:39], 1.0
//     ->  v_wmma_scale_f32_16x16x128_f8f6f4 v[0:7], v[8:23], v[24:39], 1.0, 0, 0
//             matrix_b_fmt:MATRIX_FMT_BF8
//
// To avoid it: use the scaled f8f6f4 WMMA, or two with K=64.
//
// Source: llvm/test/MC/AMDGPU/gfx1250-strict_err.s, and rocjitsu's gfx1250_b0_to_a0.cpp.
#include "rewriter/errata/wmma.h"

namespace restep::errata {
namespace {

constexpr Op opcodes[] = {Op::v_wmma_f32_16x16x128_fp8_fp8, Op::v_wmma_f32_16x16x128_fp8_bf8,
                          Op::v_wmma_f32_16x16x128_bf8_fp8, Op::v_wmma_f32_16x16x128_bf8_bf8};

Error useMixedFormat(Replacement &site) {
  TRY_ASSIGN(ScaledWmma wmma, wmmaOf(site, formatsInGroup(site.original.op, opcodes)));
  site.emit(isa::encode(wmma));
  return Error::success();
}

} // namespace

const Erratum wmmaK128F32 = {
    .info = {.rule = Rule::wmmaK128F32,
             .consequence = Consequence::fault,
             .trigger = "v_wmma_f32_16x16x128_{fp8,bf8}_{fp8,bf8}",
             .action = "one scaled f8f6f4 WMMA",
             .reason = "A0 lacks the K=128 FP8 WMMAs with an f32 result."},
    .opcodes = opcodes,
    .replace = useMixedFormat,
};

} // namespace restep::errata
