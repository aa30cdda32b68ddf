// wmma-scale-src2: the unused third source of a scale prefix.
//
// Hardware takes anything but v0 there for a read of an SGPR, and stalls the scalar unit. The
// assembly reads the same before and after:
//
//   CC350000 00010080  ->  CC350000 04010080
//
// To avoid it: assemble with LLVM 22 or later, which sets the field.
//
// Source: ROCm/llvm-project, amd/comgr/src/hotswap.
#include "rewriter/errata/wmma.h"

namespace restep::errata {
namespace {

constexpr Op opcodes[] = {Op::v_wmma_f32_16x16x128_f8f6f4, Op::v_wmma_ld_scale_paired_b32,
                          Op::v_wmma_ld_scale16_paired_b64};

bool namesAnother(const Candidate &wmma) {
  bool hasPrefix = wmma.inst.isScaled() || !isa::isWmma(wmma.inst);
  return hasPrefix && !ScalePrefix::of(wmma.inst).unusedFieldIsV0();
}

Error setUnusedScaleField(Replacement &site) {
  Inst fixed = site.original;
  fixed.words[1] = ScalePrefix::of(fixed).withUnusedFieldV0().second;
  site.emit(fixed);
  return Error::success();
}

} // namespace

const Erratum wmmaScaleSrc2 = {
    .info = {.rule = Rule::wmmaScaleSrc2,
             .consequence = Consequence::precaution,
             .trigger = "scale prefix with its unused field not v0",
             .action = "set the field",
             .reason = "Any other value counts as an SGPR read and stalls the scalar unit."},
    .opcodes = opcodes,
    .triggers = namesAnother,
    .replace = setUnusedScaleField,
};

} // namespace restep::errata
