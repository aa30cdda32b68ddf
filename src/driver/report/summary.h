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

/// "safe", "needs-rewrite", "outdated", "no-gfx1250", "not-examined", "refused" or "bad-input".
StringRef checkVerdict(const driver::FileReport &file);
/// The same words for a whole run.
StringRef checkVerdict(ArrayRef<driver::FileReport> files, const driver::Coverage &coverage);
/// Whether any of it was rewritten by rules that have since been corrected.
bool isOutdated(const driver::FileReport &file);
/// "rewritten", "unchanged", "differs", "refused" or "bad-input".
StringRef rewriteOutcome(const driver::FileReport &file);

/// The rewriter's warnings, and one for each kernel that lost a wave. Names are left mangled.
std::vector<std::string> warningsOf(const driver::ObjectReport &object);

/// A function's symbol for people, or its address if it has none.
std::string functionName(StringRef symbol, uint64_t address, NameForm form = NameForm::whole);
/// The non-empty ones, joined by ": " and made printable.
std::string placeOf(StringRef path, StringRef location);

/// Lists what was not examined, if anything.
void printUnexamined(llvm::raw_ostream &out, ArrayRef<const driver::FileOutcome *> files,
                     const driver::Coverage &coverage);

/// Lists and counts what was left out. Returns whether anything was.
template <typename File>
bool printLeftOut(llvm::raw_ostream &out, const driver::Reports<File> &reports) {
  std::vector<const driver::FileOutcome *> outcomes;
  outcomes.reserve(reports.files.size());
  for (const File &file : reports.files)
    outcomes.push_back(&file);
  printUnexamined(out, outcomes, reports.coverage);
  driver::LeftOut leftOut = reports.leftOut();
  if (leftOut.total())
    out << "Left out: " << leftOut.text() << ".\n";
  return leftOut.total();
}

} // namespace restep::report
