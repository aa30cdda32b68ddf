// Waits for generated code.
//
// The code around a site was scheduled for the original instruction. A replacement must wait for
// whatever else it touches, and must leave nothing in flight that the original would not have.
#pragma once

#include "rewriter/edit/replacement.h"

namespace restep::hazards {

/// Adds bank switches and waits to a replacement, and only those that it needs.
Error legalize(rules::Replacement &site);

/// The instructions that bring each of `counters` to 0.
llvm::SmallVector<isa::Inst, 0> waitsFor(analysis::CounterMask counters);

} // namespace restep::hazards
