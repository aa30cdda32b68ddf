#include "driver/paths.h"
#include "support/input_file.h"
#include "support/memory_gate.h"

namespace restep::driver {
namespace {

Error checkFile(StringRef path, bool inTree, const Options &options, FileReport &report) {
  TRY_ASSIGN(InputFile file, InputFile::open(path, options.rewrite.jobs));
  report = checkBytes({file.bytes(), report.path, inTree}, options);
  return file.checkUnchanged();
}

} // namespace

Survey<FileReport> checkPaths(ArrayRef<std::string> paths, const Options &options,
                              const TreeOptions &treeOptions) {
  MemoryGate gate;
  auto check = [&](StringRef path, bool inTree, FileReport &report, unsigned jobs) {
    Options shared = options;
    shared.gate = &gate;
    shared.rewrite.jobs = jobs;
    return checkFile(path, inTree, shared, report);
  };

  Survey<FileReport> survey{.isOneFile = paths.size() == 1 && !isDirectory(paths[0])};
  // A shell pattern names many files, and those share the cores as a tree's do.
  std::vector<TreeNode> named;
  for (const std::string &path : paths) {
    if (isDirectory(path))
      surveyTree(survey, Tree::list(path, treeOptions.excludes), options.rewrite.jobs, treeOptions,
                 [&](const TreeNode &, FileReport &report, unsigned jobs) {
                   return check(report.path, true, report, jobs);
                 });
    else if (survey.isOneFile || !isExcluded(path, treeOptions.excludes))
      stat(path.c_str(), &named.emplace_back(TreeNode{{path}}).status);
  }

  size_t first = survey.files.size();
  survey.files.resize(first + named.size());
  survey.filesRead += named.size();
  forEachFile(named, options.rewrite.jobs, treeOptions, [&](size_t index, unsigned jobs) {
    FileReport &report = survey.files[first + index];
    report.path = displayPath(named[index].name());
    attempt(report, [&] {
      return check(named[index].name(), false, report,
                   survey.isOneFile ? options.rewrite.jobs : jobs);
    });
  });
  return survey;
}

} // namespace restep::driver
