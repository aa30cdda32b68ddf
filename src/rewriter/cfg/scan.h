// The one pass over all of the code.
//
// It finds where every instruction starts, and keeps an event for each of the few that are not
// plain. Everything later works from those, and decodes operands only where it must.
#pragma once

#include "rewriter/cfg/text.h"

namespace restep::analysis {

/// Scans from each symbol, and from each of `restarts`, to the next.
void scanText(Text &text, ArrayRef<Pos> restarts, unsigned jobs);

} // namespace restep::analysis
