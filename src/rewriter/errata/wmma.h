// What the WMMA rules share. Those that replace one emit one or two scaled 16x16x128 f8f6f4 ones,
// so that every sum is still made whole, and rounded once.
#pragma once

#include "rewriter/errata/erratum.h"
#include "rewriter/isa/matrix.h"

namespace restep::errata {

using isa::Format;
using isa::ScaledWmma;
using isa::ScalePrefix;

/// The VALU slots that must pass before a dependent WMMA, and before any other dependent VALU
/// instruction. Where sources disagree, each is the largest figure.
struct Gap {
  unsigned beforeWmma, beforeValu;
};

Gap gapAfter(const edit::Pass &pass, const edit::Cursor &at, const isa::WmmaOperands &operands);

/// Operand::vgprGroups() of what an instruction reads and writes: a quick test for independence.
struct Footprint {
  explicit Footprint(const Inst &inst);

  uint64_t touched = 0, written = 0;
};

/// The formats of A and B, in a group of opcodes that runs fp8_fp8, fp8_bf8, bf8_fp8, bf8_bf8.
std::array<Format, 2> formatsInGroup(Op op, ArrayRef<Op> group);

/// A prefix that stands apart would apply to whatever replaces the WMMA after it.
Error checkNoDetachedPrefix(const Replacement &site);

/// The site's operands, modifiers and scales, or neutral ones, as a scaled WMMA.
Expected<ScaledWmma> wmmaOf(const Replacement &site, std::array<Format, 2> formats);

} // namespace restep::errata
