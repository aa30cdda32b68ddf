// Addresses that A0 gets wrong: paired and lane-indexed LDS accesses, and the flat scratch base.
#pragma once

#include "rewriter/edit/replacement.h"

namespace restep::rules {

Error splitPairedAccess(Replacement &site);
Error addLaneAddress(Replacement &site);

bool readsScratchBaseWrongly(const isa::Inst &inst);
Error replaceScratchBase(Replacement &site);

} // namespace restep::rules
