#include "driver/checked/checked.h"

#include "checker/verify/verify.h"

namespace restep::driver {
namespace {

using verify::Verdict;

struct Attempt {
  Checked checked;
  Verdict verdict = Verdict::same;
  verify::Finding finding; ///< The first that led to the verdict.
};

Expected<Attempt> attempt(Bytes input, const rewrite::Options &options) {
  TRY_ASSIGN(rewrite::Rewritten rewritten, rewrite::rewriteObject(input, options));
  Attempt made{{std::move(rewritten)}};
  if (!made.checked.output)
    return made;

  StageTimer timer;
  verify::Options settings{.e5m3 = options.e5m3, .jobs = options.jobs};
  for (const rules::RuleInfo &info : rules::allRules())
    settings.skippedRules.set(info.rule, !options.rules.has(info.rule));
  // These very bytes are what is written.
  Bytes output = made.checked.output->flatten(options.jobs);
  TRY_ASSIGN(verify::Result result, verify::verifyObject(input, output, settings));
  if (options.observer.onStage)
    options.observer.onStage("verify", timer.elapsed());

  made.verdict = result.verdict;
  made.checked.verified =
      result.verdict == Verdict::same ? Verified::withoutSolver : Verified::undecided;
  if (result.verdict != Verdict::same)
    made.finding = *std::ranges::find(result.findings, result.verdict, &verify::Finding::verdict);
  return made;
}

void tryOtherLayout(Bytes input, rewrite::Options options, Attempt &best) {
  options.layout = rewrite::Layout::preserve;
  std::optional<Attempt> other = llvm::expectedToOptional(attempt(input, options));
  if (!other || other->verdict == Verdict::differs || other->verdict == best.verdict)
    return;
  other->checked.costs.fallbackReason = "that output did not verify: " + best.finding.message();
  best = std::move(*other);
}

} // namespace

Expected<Checked> rewriteChecked(Bytes input, const rewrite::Options &options, bool verifies) {
  if (!verifies) {
    TRY_ASSIGN(rewrite::Rewritten rewritten, rewrite::rewriteObject(input, options));
    return Checked{std::move(rewritten)};
  }
  TRY_ASSIGN(Attempt best, attempt(input, options));
  if (best.verdict != Verdict::same && !options.layout &&
      best.checked.costs.layout == rewrite::Layout::relocate)
    tryOtherLayout(input, options, best);

  if (best.verdict == Verdict::differs)
    return makeError({Status::finding,
                      "not written, since the verifier found a difference: " + best.finding.cause,
                      best.finding.place});
  if (best.verdict == Verdict::undecided)
    best.checked.findings.warnings.push_back("the output is not verified: " +
                                             best.finding.message());
  return std::move(best.checked);
}

} // namespace restep::driver
