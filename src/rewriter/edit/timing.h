// The timing of WMMAs, which take longer on A0.
//
// A WMMA runs alongside the instructions after it, and hardware does not hold back one that
// depends on it. Code scheduled for B0 leaves gaps that are too short, and waits that end too soon.
#pragma once

#include "rewriter/edit/stream.h"

namespace restep::hazards {

/// What the timing rules among `rules` add to a stream.
std::vector<Padding> findPaddings(Stream stream, rules::RuleSet rules);

/// Adds the v_nop that are missing between each WMMA and whatever depends on it.
void addSpacing(Stream &stream, ArrayRef<Node *> wmmas);

/// Adds one wait for each run of independent 8-, 6- and 4-bit float WMMAs, as late as is safe.
void addCompletionWaits(Stream &stream, ArrayRef<Node *> wmmas);

/// A hint to reuse A or B holds only while the neighbouring WMMA is as it was, and adjacent.
rules::Edits withoutStaleReuseHints(const analysis::Program &program,
                                    const analysis::Function &function, rules::Edits edits);

} // namespace restep::hazards
