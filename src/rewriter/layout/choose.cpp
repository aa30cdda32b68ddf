// Both layouts take the same edits, so one that refuses leaves the other free to try.
#include "rewriter/state.h"

namespace restep::rewrite {
namespace {

layout::Job jobOf(State &state) {
  state.overheads.assign(state.functions.size(), {});
  return {state.program,   *state.headrooms, state.options.jobs,
          state.functions, state.needs,      state.overheads};
}

Error relocate(State &state) {
  if (const auto &immovable = state.program.immovable)
    return atPlace(state.program.placeOf(immovable->at),
                   refuse("a code address is not accounted for: {0}", immovable->cause));
  TRY_ASSIGN(state.changes, layout::relocate(jobOf(state)));
  return Error::success();
}

Error preserve(State &state) {
  layout::PreserveOptions options{!state.program.immovable || state.program.knowsEveryTarget()};
  state.policy.configure(state.program, options);
  TRY_ASSIGN(state.changes, layout::preserve(jobOf(state), options));
  return Error::success();
}

} // namespace

Error chooseLayout(State &state) {
  Costs &costs = state.result.costs;
  if (state.options.layout == Layout::relocate)
    return relocate(state);
  if (!state.options.layout) {
    std::vector<analysis::Resources> forEdits = state.needs;
    Error refusal = relocate(state);
    if (!refusal)
      return refusal;
    costs.fallbackReason = takeFailure(std::move(refusal)).message();
    state.needs = std::move(forEdits);
  }

  costs.layout = Layout::preserve;
  Error refusal = preserve(state);
  if (!refusal || costs.fallbackReason.empty())
    return refusal;
  Failure failure = takeFailure(std::move(refusal));
  failure.cause += "; nor can the code move: " + costs.fallbackReason;
  return makeError(std::move(failure));
}

} // namespace restep::rewrite
