#include "driver/files/paths.h"
#include "support/input_file.h"
#include "support/memory_gate.h"

namespace restep::driver {
namespace {

Error checkFile(StringRef path, bool inTree, const Options &options, FileReport &report) {
  TRY_ASSIGN(InputFile file, InputFile::open(path, options.rewrite.jobs));
  std::optional<std::string> assembled;
  if (!inTree && options.assemble) {
    TRY_ASSIGN(assembled, options.assemble(path, file.bytes()));
  }
  Options listing = options;
  listing.rewrite.listSites |= assembled.has_value();
  report =
      checkBytes({assembled ? asBytes(*assembled) : file.bytes(), report.path, inTree}, listing);
  report.isAssembly = assembled.has_value();
  return file.checkUnchanged();
}

} // namespace

Reports<FileReport> checkPaths(ArrayRef<std::string> paths, const Options &options,
                               const TreeOptions &treeOptions) {
  MemoryGate gate;
  auto check = [&](StringRef path, bool inTree, FileReport &report, unsigned jobs) {
    Options shared = options;
    shared.gate = &gate;
    shared.rewrite.jobs = jobs;
    return checkFile(path, inTree, shared, report);
  };

  Reports<FileReport> reports{.isOneFile = paths.size() == 1 && !isDirectory(paths[0])};
  // A shell pattern names many files, and those share the cores as a tree's do.
  std::vector<TreeNode> named;
  for (const std::string &path : paths) {
    if (isDirectory(path))
      reportOnTree(reports, Tree::list(path, treeOptions.excludes), options.rewrite.jobs,
                   treeOptions, [&](const TreeNode &, FileReport &report, unsigned jobs) {
                     return check(report.path, true, report, jobs);
                   });
    else if (reports.isOneFile || !isExcluded(path, treeOptions.excludes))
      stat(path.c_str(), &named.emplace_back(TreeNode{{path}}).status);
  }

  size_t first = reports.files.size();
  reports.files.resize(first + named.size());
  reports.filesRead += named.size();
  forEachFile(named, options.rewrite.jobs, treeOptions, [&](size_t index, unsigned jobs) {
    FileReport &report = reports.files[first + index];
    report.path = displayPath(named[index].name());
    attempt(report, [&] {
      return check(named[index].name(), false, report,
                   reports.isOneFile ? options.rewrite.jobs : jobs);
    });
  });
  return reports;
}

} // namespace restep::driver
