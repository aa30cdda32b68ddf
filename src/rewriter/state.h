// All that the stages of the pipeline hand on to one another.
#pragma once

#include "rewriter/errata/apply.h"
#include "rewriter/policy.h"
#include "rewriter/rewrite.h"

namespace restep::rewrite {

struct State {
  Bytes input;
  const Options &options;
  const Policy &policy;
  bool onlyChecks = false;

  object::CodeObject object;
  analysis::Program program;
  std::optional<analysis::Headrooms> headrooms;

  // Each has one item for each function of the program.
  std::vector<edit::Function> functions;
  std::vector<analysis::Resources> needs;
  std::vector<layout::Overhead> overheads;

  /// Where each of `result.findings.functions` lies.
  std::vector<analysis::Owner> owners;
  std::optional<object::ObjectChanges> changes; ///< Set by the layout.
  Rewritten result;
};

/// Groups the sites by kernel or function.
Error summarise(State &state);
/// Lays the code out as the options say, or else in the first layout that can take it.
Error chooseLayout(State &state);
/// Fills in the costs, and adds to the findings the kernels that only grew.
Error measureCosts(State &state);

/// Tells `options.observer` what the functions look like now.
void listFunctions(const State &state, StringRef stage);
/// Fails, as a fault in restep, unless all that later stages rely on holds.
Error checkInvariants(const State &state, StringRef stage);

} // namespace restep::rewrite
