// wmma-scale-wrap: an f8f6f4 WMMA without a scale prefix.
//
// When a wave stops at this opcode, A0's trap handler steps back to the prefix, whether or not
// there is one. So it gets one with scales of 1:
//
//   v_wmma_f32_16x16x128_f8f6f4 v[0:7], v[8:23], v[24:39], v[0:7]
//     ->  v_wmma_scale_f32_16x16x128_f8f6f4 v[0:7], v[8:23], v[24:39], v[0:7], 0, 0
//
// To avoid it: use the scaled form, with a constant 0 for each scale.
//
// Source: rocjitsu's gfx1250_b0_to_a0.cpp.
#include "rewriter/errata/wmma.h"

namespace restep::errata {
namespace {

constexpr Op opcodes[] = {Op::v_wmma_f32_16x16x128_f8f6f4};

bool isBare(const Candidate &wmma) { return !wmma.inst.isScaled(); }

Error addNeutralScale(Replacement &site) {
  TRY(checkNoDetachedPrefix(site));
  Inst scaled = site.original;
  constexpr ScalePrefix prefix = ScalePrefix::neutral();
  scaled.words = {prefix.first, prefix.second, scaled.words[0], scaled.words[1]};
  scaled.size = 4;
  site.emit(scaled);
  return Error::success();
}

} // namespace

const Erratum wmmaScaleWrap = {
    .info = {.rule = Rule::wmmaScaleWrap,
             .consequence = Consequence::wrongResult,
             .trigger = "v_wmma_f32_16x16x128_f8f6f4 without scales",
             .action = "add neutral scales",
             .reason =
                 "A0's trap handler steps back to a scale prefix, whether or not there is one."},
    .opcodes = opcodes,
    .triggers = isBare,
    .replace = addNeutralScale,
};

} // namespace restep::errata
