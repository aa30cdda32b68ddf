// Keeping IR away from two faults in LLVM 22's back end.
//
// `insertelement` with an index out of range only gives poison, so LLVM hoists it above its guard.
// It then becomes `v_movreld_b32`, which writes whichever register the index names. Reads are
// alike.
//
// From a vector of bytes that it can trace to a right shift, instruction selection makes a wrong
// `v_perm_b32`: one that takes a byte of the operand where a zero was shifted in.
//
// InstCombine would undo these changes, so it must not run after them.
#pragma once

#include <llvm/Analysis/UniformityAnalysis.h>

namespace restep::passes {

/// Keeps the variable index of `access`, an `insertelement` or `extractelement`, within its vector,
/// even where the access is executed for nothing. Returns whether that took a change.
bool boundIndex(llvm::Instruction &access);

/// Works round both faults. Returns whether anything changed.
bool applyWorkarounds(llvm::Function &function, const llvm::UniformityInfo &uniformity);

} // namespace restep::passes
