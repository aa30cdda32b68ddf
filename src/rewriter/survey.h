// Finding every site of every rule, without changing anything.
#pragma once

#include "rewriter/errata/sites.h"
#include "rewriter/results.h"

namespace restep::rewrite {

struct Survey {
  /// One list for each function, by position.
  std::vector<std::vector<rules::Site>> sites;
  std::vector<rules::Notice> notices;
};

Survey survey(const analysis::Program &program, const rules::Settings &settings, unsigned jobs);

/// Groups the sites by kernel or function. `owners` gets where each of those begins.
Findings summarise(const analysis::Program &program, const Survey &survey, bool listSites,
                   std::vector<analysis::Owner> &owners);

} // namespace restep::rewrite
