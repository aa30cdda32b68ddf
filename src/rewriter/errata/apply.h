// Finding the sites of all errata in a function, and replacing them.
#pragma once

#include "rewriter/errata/erratum.h"
#include "rewriter/isa/sweep.h"

namespace restep::errata {

/// The erratum that stands for each rule.
using Errata = std::array<const Erratum *, rules::ruleCount>;

/// The opcodes of every erratum, for the scan to stop at.
const isa::Watchlist &watchlist();

Error findSites(edit::Pass &pass, const Errata &errata);
Error replaceSites(edit::Pass &pass, const Errata &errata);

} // namespace restep::errata
