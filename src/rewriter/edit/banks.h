// Bank switches for generated code, whose operands may lie in any of the four banks of VGPRs.
#pragma once

#include "rewriter/isa/instruction.h"

#include <llvm/ADT/SmallVector.h>

namespace restep::edit {

/// Adds the fewest switches that give each instruction the banks it needs, and a last one back to
/// `current`. Afterwards each instruction carries the banks that are in force. Returns false if
/// that takes a bank which is not known.
bool addBankSwitches(llvm::SmallVectorImpl<isa::Inst> &code, isa::Banks current);

} // namespace restep::edit
