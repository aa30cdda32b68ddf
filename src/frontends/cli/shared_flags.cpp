#include "frontends/cli/shared_flags.h"

#include "driver/report/summary.h"
#include "driver/report/table.h"
#include "support/text.h"

#include <llvm/ADT/StringExtras.h>

namespace restep::cli {

void TreeArguments::declare(Arguments &arguments) {
  arguments.option("-j,--jobs", jobCount, "Threads to use (default: one for each core)");
  arguments.option("--exclude", excludes, "Skip the files and folders that match; may be repeated")
      .valueName("GLOB");
  arguments.flag("--follow-links", followLinks, "Take in what lies behind links out of the tree");
}

void TreeArguments::declareStrict(Arguments &arguments) {
  arguments.flag("--strict", strict,
                 "Exit 3 if anything but --exclude is left out, or there is no gfx1250 code");
}

unsigned TreeArguments::jobs() const {
  constexpr uint64_t mostJobs = 1024;
  return std::min(jobCount, mostJobs);
}

driver::TreeOptions TreeArguments::options(bool wantsHashes) {
  return {excludes, [this](const driver::Progress &progress) { bar.update(progress); }, followLinks,
          strict, wantsHashes};
}

void RuleArguments::declare(Arguments &arguments) {
  arguments.option("--enable", names, "Also apply an optional rule; may be repeated")
      .valueName("RULE");
  arguments.flag("--cautious", cautious, "Use each rule's slower form, as AMD's rewriters do");
}

Error RuleArguments::applyTo(rewrite::Options &options) const {
  options.cautious = cautious;
  for (StringRef list : names) {
    for (StringRef name : llvm::split(list, ',')) {
      TRY_ASSIGN(rules::Rule rule, parseRule(name));
      options.rules.set(rule);
    }
  }
  return Error::success();
}

Expected<rules::Rule> parseRule(StringRef name) {
  if (std::optional<rules::Rule> rule = rules::ruleNamed(name))
    return *rule;
  return badInput("there is no rule '{0}'; 'restep rules' lists them", name);
}

void declareJson(Arguments &arguments, bool &json) {
  arguments.flag("--json", json, "Print the report as JSON");
}

void printDiagnostics(ArrayRef<driver::FileReport> files) {
  constexpr size_t shownWarnings = 20;
  for (const driver::FileReport &file : files) {
    size_t count = 0;
    auto warn = [&](StringRef location, StringRef text) {
      if (++count <= shownWarnings)
        printWarning(report::placeOf(file.path, location) + ": " + withDisplayNames(text));
    };
    // A file that failed gets one line for each failure, and no more.
    if (file.failures.empty()) {
      for (const std::string &warning : file.warnings)
        warn("", warning);
      for (const driver::ObjectReport &object : file.objects)
        for (const std::string &warning : report::warningsOf(object))
          warn(object.location, warning);
    }
    if (count > shownWarnings)
      printWarning(file.path + ": " + report::number(count - shownWarnings) +
                   " more warnings; --json lists all");
    llvm::for_each(file.failures, printFailure);
  }
}

} // namespace restep::cli
