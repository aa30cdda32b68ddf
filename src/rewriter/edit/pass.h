// What a pass over one function has at hand.
#pragma once

#include "rewriter/edit/function.h"
#include "rewriter/edit/scratch.h"
#include "support/e5m3.h"

namespace restep::edit {

struct Settings {
  rules::RuleSet rules;
  E5m3Reading e5m3 = E5m3Reading::magnitude;
  bool cautious = false;
};

struct Pass {
  Function &function;
  const analysis::Program &program;
  const Settings &settings;
  /// Every function of the object. Other threads are changing the others.
  ArrayRef<Function> all;
  analysis::Registers &registers;
  analysis::Resources &needs;

  /// See Function::successors().
  bool successors(BlockId block, llvm::SmallVectorImpl<Cursor> &next) const {
    return function.successors(block, all, next);
  }
};

/// A hint to reuse A or B holds only while the neighbouring WMMA is as it was, and adjacent.
Error clearStaleReuseHints(Pass &pass);
/// Puts a v_nop behind each v_perm_pk16 that an edit may part from its follower.
Error keepFollowersSafe(Pass &pass);

} // namespace restep::edit
