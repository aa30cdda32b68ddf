#include "frontends/hook/coverage.h"

#include "frontends/common/environment.h"

namespace restep::hook {
namespace {

using Kind = Candidate::Kind;
using Route = Candidate::Route;

bool mayReportA0(const Gpu &gpu) {
  return gpu.processor == "gfx1250" && gpu.revision.value_or(0) == 0;
}

void warnOfOtherTranslators(ArrayRef<Candidate> candidates, std::vector<std::string> &warnings) {
  for (const Candidate &found : candidates)
    if (found.kind == Kind::foreign && found.translates && found.mayBeActive())
      warnings.push_back(llvm::formatv(
          "AMD's translator ({0}) {1} run again on what restep has rewritten, even ahead of time, "
          "which takes minutes for RCCL; 'restep exec --only-restep' turns it off",
          found.name, found.isActive() ? "will" : "may"));
}

} // namespace

bool renamesA0(const Settings &settings) {
  return embed::variable("HSA_DISABLE_GFX12_STRICT") == "0" && !settings.stepping;
}

Coverage Coverage::of(ArrayRef<Gpu> gpus, ArrayRef<Candidate> candidates,
                      const Settings &settings) {
  Coverage coverage;
  // ROCr goes by the revision, whatever restep was told.
  bool reported = llvm::any_of(gpus, mayReportA0);
  if (reported)
    warnOfOtherTranslators(candidates, coverage.warnings);
  if (reported && settings.stepping == Board::b0)
    coverage.warnings.emplace_back("a board reports itself as an A0, but RESTEP_STEPPING=b0 keeps "
                                   "its code from being rewritten");
  bool assumed = settings.stepping == Board::a0 &&
                 llvm::any_of(gpus, [](const Gpu &gpu) { return gpu.processor == "gfx1250"; });
  if (settings.stepping ? !assumed : !reported)
    return coverage;

  bool hooked = false, throughComgr = false, initFails = false;
  for (const Candidate &found : candidates) {
    if (found.route != Route::toolsList && !reported)
      continue;
    initFails |= found.route == Route::byName && found.kind == Kind::missing && found.mayBeActive();
    if (found.kind == Kind::restep && found.isActive())
      (found.route == Route::comgr ? throughComgr : hooked) = true;
  }
  bool misconfigured =
      !settings.disabledBy.empty() || renamesA0(settings) || !settings.errors.empty();
  if (hooked && !initFails && !misconfigured) {
    coverage.verdict = Verdict::covered;
    return coverage;
  }
  coverage.verdict = throughComgr && !misconfigured ? Verdict::partly : Verdict::uncovered;
  coverage.remedy = misconfigured ? "correct the variables above"
                                  : "start programs with 'restep exec -- COMMAND'";
  return coverage;
}

} // namespace restep::hook
