// wmma-scale16: WMMAs with a scale for each 16 values.
//
// Comgr takes A0 to lack these. rocjitsu did too, and then found that it has them, and LLVM does
// not reject them for A0. So they stay as they are, and the rule has no sites.
//
// Source: llvm/test/MC/AMDGPU/gfx1250-strict_err.s.
#include "rewriter/errata/erratum.h"

namespace restep::errata {

const Erratum wmmaScale16 = {
    .info = {.rule = Rule::wmmaScale16,
             .consequence = Consequence::precaution,
             .trigger = "v_wmma_scale16_f32_16x16x128_f8f6f4",
             .action = "keep",
             .reason =
                 "A0 is taken to have block-16 scales, so only the prefix and timing rules apply."},
};

} // namespace restep::errata
