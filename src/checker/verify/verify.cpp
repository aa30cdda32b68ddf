#include "checker/verify/verify.h"

#include "checker/verify/comparison.h"

namespace restep::verify {
namespace {

Result conclude(Result result, std::vector<Finding> findings) {
  auto key = [](const Finding &finding) {
    return std::tie(finding.inputAddress, finding.check, finding.cause, finding.outputAddress);
  };
  std::ranges::sort(findings, {}, key);
  findings.erase(std::ranges::unique(findings, {}, key).begin(), findings.end());
  for (const Finding &finding : findings)
    if (result.verdict != Verdict::differs)
      result.verdict = finding.verdict;
  result.findings = std::move(findings);
  return result;
}

} // namespace

Expected<Result> verifyObject(Bytes input, Bytes output, const Options &options) {
  TRY_ASSIGN(object::CodeObject before, object::CodeObject::parse(input));
  // Words are numbered in 32 bits.
  constexpr uint64_t largest = uint64_t{4} << 30;
  if (std::max(input.size(), output.size()) > largest)
    return conclude({}, {{Check::code, Verdict::undecided, "it is larger than 4 GiB"}});
  if (object::targetOf(output) < object::Target::otherGpu)
    return badInput("the output is not an AMDGPU code object");
  Expected<object::CodeObject> after = object::CodeObject::parse(output);
  if (!after)
    return conclude({}, {{Check::loader, Verdict::differs,
                          "the output cannot be loaded: " + takeFailure(after.takeError()).cause}});

  Result result;
  Comparison comparison(before, *after, options);
  comparison.output.formBlocks();
  comparison.output.formFunctions();
  checkObject(comparison);
  checkTriggers(comparison);
  EditSummary edits = checkEdits(comparison, result);
  checkMatrixTiming(comparison);
  checkHazards(comparison, edits);
  checkResources(comparison, edits);
  result.instructions = comparison.alignment.instructions;
  return conclude(std::move(result), std::move(comparison.findings.all));
}

} // namespace restep::verify
