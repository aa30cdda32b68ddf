// Waits for generated code.
//
// The code around a site was scheduled for the original instruction. A replacement must wait for
// whatever else it touches, and must leave nothing in flight that the original would not have.
#pragma once

#include "rewriter/dataflow/in_flight.h"

namespace restep::edit {

/// Adds to the code that replaces `original` the waits that it needs, given what is in flight
/// before it and the counters that software must wait for.
void addWaits(llvm::SmallVectorImpl<isa::Inst> &code, const isa::Inst &original,
              analysis::InFlight inFlight, analysis::CounterMask counters);

/// The instructions that bring each of `counters` to 0.
llvm::SmallVector<isa::Inst, 0> waitsFor(analysis::CounterMask counters);

} // namespace restep::edit
