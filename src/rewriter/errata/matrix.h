// WMMAs that A0 lacks, or may not run without a scale prefix. Each becomes one or two
// scaled 16x16x128 f8f6f4 WMMAs, so that every sum is still made whole and rounded once.
#pragma once

#include "rewriter/edit/replacement.h"

namespace restep::rules {

std::optional<Rule> matrixRuleFor(const isa::Inst &inst);

Error setUnusedScaleField(Replacement &site);
Error addNeutralScale(Replacement &site);
Error replaceK128F32(Replacement &site);
Error replaceK128F16(Replacement &site);
Error splitM32(Replacement &site);

} // namespace restep::rules
