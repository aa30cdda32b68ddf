// What a rewrite costs each kernel and function.
#pragma once

#include "rewriter/editing.h"
#include "rewriter/layout/layout.h"

namespace restep::rewrite {

/// Fills in `costs.functions`, and adds to `findings` the kernels that only grew.
void measureCosts(const analysis::Program &program, const Survey &survey, const Editing &editing,
                  ArrayRef<layout::Overhead> overheads, const object::ObjectChanges &changes,
                  std::vector<analysis::Owner> owners, Findings &findings, Costs &costs,
                  unsigned jobs);

} // namespace restep::rewrite
