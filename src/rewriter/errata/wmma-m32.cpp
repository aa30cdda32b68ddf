// wmma-m32: the FP4 WMMAs of 32 rows.
//
// A0 lacks them. Each half of the rows gets a WMMA of its own:
//
//   v_wmma_scale_f32_32x16x128_f4 v[0:15], v[16:31], v[32:39], v[0:15], v48, v50
//     ->  v_wmma_scale_f32_16x16x128_f8f6f4 v[0:7], v[16:23], v[32:39], v[0:7], v48, v50 ...
//         v_wmma_scale_f32_16x16x128_f8f6f4 v[8:15], v[24:31], v[32:39], v[8:15], v48, v50 ...
//
// To avoid it: use tiles of 16 rows, with the scaled f8f6f4 WMMA.
//
// Source: llvm/test/MC/AMDGPU/gfx1250-strict_err.s, and rocjitsu's gfx1250_b0_to_a0.cpp.
#include "rewriter/errata/wmma.h"

namespace restep::errata {
namespace {

constexpr Op opcodes[] = {Op::v_wmma_f32_32x16x128_f4};

bool overwritesInputOf(const ScaledWmma &first, const ScaledWmma &second) {
  return llvm::any_of(isa::Uses(isa::encode(second)), [&](const isa::Use &use) {
    return use.reads() && use.registers.mayOverlap(first.d);
  });
}

Error split(Replacement &site) {
  TRY_ASSIGN(ScaledWmma whole, wmmaOf(site, {Format::fp4, Format::fp4}));
  auto halfOf = [&](unsigned index) {
    ScaledWmma half = whole;
    for (Operand *operand : {&half.d, &half.a, &half.c})
      if (operand->isVgpr())
        *operand = operand->slice(8 * index, 8);
    // Rows 16 to 31 take their scales from lanes 16 to 31.
    if (site.original.isScaled())
      half.prefix = half.prefix.withScaleRowOfA(index);
    return half;
  };
  ScaledWmma first = halfOf(0), second = halfOf(1);
  if (overwritesInputOf(first, second))
    std::swap(first, second);
  std::optional<Operand> deferred;
  if (overwritesInputOf(first, second))
    deferred = std::exchange(first.d, site.scratch.vgprs(8));

  site.emit(isa::encode(first));
  site.emit(isa::encode(second));
  for (unsigned index = 0; deferred && index < deferred->count; ++index)
    site.emit(Op::v_mov_b32_e32, {(*deferred)[index], first.d[index]});
  return Error::success();
}

} // namespace

const Erratum wmmaM32 = {
    .info = {.rule = Rule::wmmaM32,
             .consequence = Consequence::fault,
             .trigger = "v_wmma_*_32x16x128_f4",
             .action = "two M=16 WMMAs",
             .reason = "A0 lacks the FP4 WMMAs of 32 rows."},
    .opcodes = opcodes,
    .replace = split,
};

} // namespace restep::errata
