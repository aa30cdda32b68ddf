// What the commands that work through files and trees have in common.
#pragma once

#include "driver/files/tree.h"
#include "driver/report/progress.h"
#include "frontends/cli/command.h"

namespace restep::cli {

/// --jobs, --exclude, --follow-links and --strict, and the progress bar.
class TreeArguments {
public:
  void declare(Arguments &arguments);
  void declareStrict(Arguments &arguments);
  /// 0 means one for each core.
  unsigned jobs() const;
  driver::TreeOptions options(bool wantsHashes = false);

private:
  uint64_t jobCount = 0;
  std::vector<std::string> excludes;
  bool followLinks = false, strict = false;
  report::ProgressBar bar;
};

/// --enable and --cautious.
class RuleArguments {
public:
  void declare(Arguments &arguments);
  Error applyTo(rewrite::Options &options) const;

private:
  std::vector<std::string> names;
  bool cautious = false;
};

Expected<rules::Rule> parseRule(StringRef name);

void declareJson(Arguments &arguments, bool &json);

/// Prints the warnings and failures of each file on standard error.
void printDiagnostics(ArrayRef<driver::FileReport> files);

/// The exit status. Says why, if it is `--strict` that fails the run.
template <typename File> Status conclude(const driver::Reports<File> &reports) {
  if (std::optional<Failure> failure = reports.strictFailure()) {
    llvm::outs().flush();
    printFailure(*failure);
  }
  return reports.status();
}

} // namespace restep::cli
