#include "driver/files/backups.h"
#include "driver/files/companions.h"
#include "driver/files/image_folders.h"
#include "driver/files/kpack_pairs.h"
#include "driver/files/paths.h"
#include "support/memory_gate.h"

#include <llvm/Support/FileSystem.h>

namespace restep::driver {
namespace {

class Checker {
public:
  Checker(const Options &options, const TreeOptions &treeOptions)
      : options(options), treeOptions(treeOptions) {}

  Reports<FileReport> run(ArrayRef<std::string> paths) {
    reports.isOneFile = paths.size() == 1 && !isDirectory(paths[0]);
    reports.coverage.isStrict = treeOptions.strict;
    // A shell pattern names many files, and those share the cores as a tree's do.
    std::vector<std::string> named;
    for (const std::string &path : paths) {
      if (isDirectory(path))
        checkTree(path, paths);
      else if (!reports.isOneFile && isExcluded(path, treeOptions.excludes))
        reports.coverage.excluded.push_back(path);
      else if (!reports.isOneFile && isBackup(path))
        reports.coverage.backups.push_back(path);
      else
        named.push_back(path);
    }
    size_t first = reports.files.size();
    checkNamed(named);
    checkNamed(archivesOfLibraries(first));
    pairKpacks(reports);
    return std::move(reports);
  }

private:
  Error checkFile(StringRef path, bool inTree, unsigned jobs, FileReport &report) {
    Options shared = options;
    shared.gate = &gate;
    shared.rewrite.jobs = jobs;
    TRY_ASSIGN(InputFile file, openInput(path, jobs));
    auto input = treeOptions.inputFor(file, report.path, inTree);
    std::optional<std::string> assembled;
    if (!inTree && options.assemble) {
      TRY_ASSIGN(assembled, options.assemble(path, file.bytes()));
    }
    shared.rewrite.listSites |= assembled.has_value();
    if (assembled)
      input.bytes = asBytes(*assembled);
    report = checkBytes(input, shared);
    report.isAssembly = assembled.has_value();
    if (!inTree)
      noteDatabaseLog(path, file.bytes(), report);
    return file.checkUnchanged();
  }

  void checkTree(StringRef path, ArrayRef<std::string> allPaths) {
    Tree tree = Tree::list(path, treeOptions, {.otherRoots = allPaths});
    noteMissingLayers(tree);
    reportOnTree(reports, tree, options.rewrite.jobs, treeOptions,
                 [&](const TreeNode &, FileReport &report, unsigned jobs) {
                   return checkFile(report.path, true, jobs, report);
                 });
  }

  void checkNamed(ArrayRef<std::string> paths) {
    std::vector<TreeNode> nodes;
    for (const std::string &path : paths)
      stat(path.c_str(), &nodes.emplace_back(TreeNode{{path}}).status);
    size_t first = reports.files.size();
    reports.files.resize(first + nodes.size());
    reports.filesRead += nodes.size();
    reports.isOneFile &= reports.files.size() == 1;
    forEachFile(nodes, options.rewrite.jobs, treeOptions, [&](size_t index, unsigned jobs) {
      FileReport &report = reports.files[first + index];
      report.path = displayPath(paths[index]);
      attempt(report, [&] {
        return checkFile(paths[index], false, nodes.size() == 1 ? options.rewrite.jobs : jobs,
                         report);
      });
    });
  }

  /// Who asks about a library that kpack has split means its GPU code.
  std::vector<std::string> archivesOfLibraries(size_t first) const {
    std::vector<std::string> archives;
    auto add = [&](const std::string &path) {
      auto isSame = [&](const FileReport &file) {
        return llvm::sys::fs::equivalent(file.path, path);
      };
      if (!llvm::is_contained(archives, path) && !isExcluded(path, treeOptions.excludes) &&
          llvm::sys::fs::is_regular_file(path) && llvm::none_of(reports.files, isSame))
        archives.push_back(path);
    };
    for (const FileReport &file : ArrayRef(reports.files).drop_front(first))
      for (const containers::Unexamined &part : file.unexamined)
        if (part.kpack && part.location.empty())
          if (auto found = findKpackArchives(file.path, *part.kpack))
            llvm::for_each(*found, add);
    return archives;
  }

  const Options &options;
  const TreeOptions &treeOptions;
  MemoryGate gate;
  Reports<FileReport> reports;
};

} // namespace

Reports<FileReport> checkPaths(ArrayRef<std::string> paths, const Options &options,
                               const TreeOptions &treeOptions) {
  return Checker(options, treeOptions).run(paths);
}

} // namespace restep::driver
