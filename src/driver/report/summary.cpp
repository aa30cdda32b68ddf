#include "driver/report/summary.h"

#include "driver/report/table.h"
#include "support/text.h"

#include <llvm/ADT/MapVector.h>

#include <numeric>

namespace restep::report {
namespace {

StringRef failureName(Status status) {
  return status == Status::badInput  ? "bad-input"
         : status == Status::refused ? "refused"
                                     : "differs";
}

} // namespace

uint64_t totalOf(const rewrite::SiteCounts &counts) {
  return std::accumulate(counts.begin(), counts.end(), uint64_t{0});
}

uint64_t totalOf(const rewrite::SiteCounts &counts, rules::Consequence consequence) {
  uint64_t total = 0;
  forEachRule(counts, [&](const rules::RuleInfo &rule, uint32_t sites) {
    total += rule.consequence == consequence ? sites : 0;
  });
  return total;
}

rewrite::SiteCounts countsOf(ArrayRef<driver::FileReport> files) {
  rewrite::SiteCounts total{};
  for (const driver::FileReport &file : files)
    driver::addCounts(total, file.counts());
  return total;
}

void forEachRule(const rewrite::SiteCounts &counts,
                 llvm::function_ref<void(const rules::RuleInfo &, uint32_t sites)> visit) {
  for (auto [rule, sites] : llvm::zip(rules::allRules(), counts))
    if (sites)
      visit(rule, sites);
}

std::string ruleList(const rewrite::SiteCounts &counts) {
  std::string list;
  forEachRule(counts, [&](const rules::RuleInfo &rule, uint32_t sites) {
    list += (list.empty() ? "" : ", ") + rule.name.str() + " " + number(sites);
  });
  return list;
}

StringRef nameOf(rewrite::Layout layout) {
  return layout == rewrite::Layout::relocate ? "relocate" : "preserve";
}

StringRef checkVerdict(const driver::FileReport &file) {
  if (!file.failures.empty())
    return failureName(file.failureStatus());
  if (file.status() == Status::finding)
    return "needs-rewrite";
  if (!file.unexamined.empty())
    return "not-examined";
  return file.objects.empty() ? "no-gfx1250" : isOutdated(file) ? "outdated" : "safe";
}

StringRef checkVerdict(ArrayRef<driver::FileReport> files, const driver::Coverage &coverage) {
  Status status = driver::statusOf(files, coverage);
  driver::LeftOut leftOut = driver::LeftOut::of(files, coverage);
  if (status != Status::ok)
    return status == Status::finding ? "needs-rewrite" : failureName(status);
  return leftOut.total()                   ? "not-examined"
         : llvm::any_of(files, isOutdated) ? "outdated"
         : leftOut.foundCode               ? "safe"
                                           : "no-gfx1250";
}

bool isOutdated(const driver::FileReport &file) {
  return llvm::any_of(file.objects, [](const driver::ObjectReport &object) {
    return llvm::any_of(object.provenance, std::mem_fn(&object::Provenance::isOutdated));
  });
}

StringRef rewriteOutcome(const driver::FileReport &file) {
  if (!file.failures.empty())
    return failureName(file.failureStatus());
  return file.rewritten ? "rewritten" : "unchanged";
}

std::vector<std::string> warningsOf(const driver::ObjectReport &object) {
  std::vector<std::string> warnings = object.findings.warnings;
  if (object.costs)
    for (auto [function, cost] : llvm::zip(object.findings.functions, object.costs->functions))
      if (cost.waves.after < cost.waves.before)
        warnings.push_back(llvm::formatv(
            "{0} loses occupancy: {1} waves per SIMD instead of {2}, with {3} VGPRs instead of {4}",
            function.name, cost.waves.after, cost.waves.before, cost.vgprs.after,
            cost.vgprs.before));
  return warnings;
}

std::string functionName(StringRef symbol, uint64_t address, NameForm form) {
  return symbol.empty() ? llvm::formatv("function at {0:x}", address) : displayName(symbol, form);
}

std::string placeOf(StringRef path, StringRef location) {
  return printable((path + (path.empty() || location.empty() ? "" : ": ") + location).str());
}

void printUnexamined(llvm::raw_ostream &out, ArrayRef<const driver::FileOutcome *> files,
                     const driver::Coverage &coverage) {
  constexpr size_t shownForEachReason = 10;
  llvm::MapVector<StringRef, std::vector<std::string>> places;
  for (const driver::FileOutcome *file : files)
    for (const containers::Unexamined &each : file->unexamined)
      places[each.reason].push_back(placeOf(file->path, each.location));
  for (const std::string &path : coverage.excluded)
    places["excluded"].push_back(printable(path));
  for (const std::string &path : coverage.backups)
    places["originals that restep kept"].push_back(printable(path));
  for (const auto &[reason, list] : places) {
    out << "not examined (" << printable(reason) << "):\n";
    for (const std::string &place : ArrayRef(list).take_front(shownForEachReason))
      out << "  " << place << '\n';
    if (list.size() > shownForEachReason)
      out << "  and " << number(list.size() - shownForEachReason) << " more; --json lists all\n";
  }
}

} // namespace restep::report
