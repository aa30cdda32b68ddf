// From sites to edits: the rules, then the hazard passes, for each function on its own.
#pragma once

#include "rewriter/edit/edits.h"
#include "rewriter/survey.h"

namespace restep::rewrite {

/// Each list has an item for each function.
struct Editing {
  std::vector<rules::Edits> edits;

  std::vector<analysis::Resources> needs;
  std::array<int64_t, rules::ruleCount> instructionsByRule{};
};

Expected<Editing> makeEdits(const analysis::Program &program, analysis::Headrooms &headrooms,
                            const Survey &survey, const rules::Settings &settings, unsigned jobs);

} // namespace restep::rewrite
