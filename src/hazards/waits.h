// Waits for generated code.
//
// The code around a site was scheduled for the original instruction. A replacement must wait for
// whatever else it touches, and must leave nothing in flight that the original would not have.
#pragma once

#include "rules/replacement.h"

namespace restep::hazards {

/// Adds bank switches and waits to a replacement, and only those that it needs.
Error secure(rules::Replacement &site);

/// Adds to `code` the waits that let it run where `state` is in flight.
void addWaitsBefore(llvm::SmallVectorImpl<isa::Inst> &code, analysis::InFlight state,
                    analysis::CounterMask counters, const isa::Inst *safeAsItIs = nullptr);

} // namespace restep::hazards
