// Rewriting one code object, and verifying the result before anyone sees it.
//
// This is what every front end calls. It needs no solver, and opens no container.
#pragma once

#include "rewriter/rewrite.h"

namespace restep::driver {

/// How far an output was verified. Each is more than the one before.
enum class Verified : uint8_t { no, undecided, withoutSolver, fully };

struct Checked : rewrite::Rewritten {
  Verified verified = Verified::no;
};

/// Fails with Status::finding if the output differs. One that cannot be decided comes with a
/// warning. Where the layout is left open, the other one is tried first.
Expected<Checked> rewriteChecked(Bytes input, const rewrite::Options &options,
                                 bool verifies = true);

} // namespace restep::driver
