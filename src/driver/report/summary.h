// What the text and JSON reports both say about a file.
#pragma once

#include "driver/files/results.h"
#include "support/text.h"

namespace restep::report {

uint64_t totalOf(const rewrite::SiteCounts &counts);
uint64_t totalOf(const rewrite::SiteCounts &counts, rules::Consequence consequence);
rewrite::SiteCounts countsOf(ArrayRef<driver::FileReport> files);

/// Calls `visit` for each rule that has a site.
void forEachRule(const rewrite::SiteCounts &counts,
                 llvm::function_ref<void(const rules::RuleInfo &, uint32_t sites)> visit);
/// "clause 12, ds-2addr 3".
std::string ruleList(const rewrite::SiteCounts &counts);

StringRef nameOf(rewrite::Layout layout);

/// "safe", "needs-rewrite", "no-gfx1250", "not-examined", "refused" or "bad-input".
StringRef checkVerdict(const driver::FileReport &file);
/// "rewritten", "unchanged", "differs", "refused" or "bad-input".
StringRef rewriteOutcome(const driver::FileReport &file);

/// The rewriter's warnings, and one for each kernel that lost a wave. Names are left mangled.
std::vector<std::string> warningsOf(const driver::ObjectReport &object);

/// A function's symbol for people, or its address if it has none.
std::string functionName(StringRef symbol, uint64_t address, NameForm form = NameForm::whole);
/// The non-empty ones, joined by ": " and made printable.
std::string placeOf(StringRef path, StringRef location);

/// Lists what was not examined, if anything. Returns how many such places there are.
size_t printUnexamined(llvm::raw_ostream &out, ArrayRef<const driver::FileOutcome *> files);

template <typename File>
std::vector<const driver::FileOutcome *> outcomesOf(const driver::Reports<File> &reports) {
  std::vector<const driver::FileOutcome *> outcomes;
  outcomes.reserve(reports.files.size());
  for (const File &file : reports.files)
    outcomes.push_back(&file);
  return outcomes;
}

} // namespace restep::report
