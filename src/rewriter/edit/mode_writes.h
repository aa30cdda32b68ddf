// The two v_nop that must stand directly before a MODE write.
//
// The input may have them already, so that the write is no site. Code added for another rule can
// still come between them, or take one away to a trampoline.
#pragma once

#include "rewriter/edit/stream.h"

namespace restep::hazards {

/// What the MODE writes of a function lack once its edits are made.
std::vector<Padding> findModePaddings(const analysis::Program &program,
                                      const analysis::Function &function, const rules::Edits &edits,
                                      bool editsStandAlone);

} // namespace restep::hazards
