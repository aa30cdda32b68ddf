// Listing a directory tree, and working through its files on all cores.
#pragma once

#include "driver/files/collector.h"
#include "support/input_file.h"

#include <sys/stat.h>

namespace restep::driver {

struct Progress {
  size_t files = 0, totalFiles = 0;
  uint64_t bytes = 0, totalBytes = 0;
};

struct TreeOptions {
  Input inputFor(const InputFile &file, const std::string &path, bool inTree) const {
    return {file.bytes(), path, inTree, excludes, wantsHashes};
  }

  /// Shell patterns. One matches if it fits a path, or the end of it from any `/` on.
  std::vector<std::string> excludes;
  /// Called after each file, by one thread at a time.
  std::function<void(const Progress &)> progress;
  /// Take in what lies behind links that lead out of the tree.
  bool followLinks = false;
  bool strict = false; ///< See Coverage.
  bool wantsHashes = false;
};

struct TreeNode {
  const std::string &name() const { return names.front(); }

  /// From the root, which itself has an empty name. A file has one for each of its hard links.
  std::vector<std::string> names;
  struct stat status{};
  bool excluded = false; ///< By a pattern, or as a backup.
  bool isBehindLink = false;
  /// Where links are followed: what a copy must link to in its place, if the tree has it already.
  std::string linkTarget;
};

struct Tree {
  struct ListOptions {
    bool keepExcluded = false;
    ArrayRef<std::string> otherRoots; ///< They are examined too, so a link may lead there.
  };

  static Tree list(StringRef root, const TreeOptions &options, const ListOptions &how);
  std::string pathOf(StringRef name) const;

  std::string root;
  std::vector<TreeNode> folders; ///< Each before those inside it.
  std::vector<TreeNode> files;
  std::vector<TreeNode> others; ///< Symbolic links, pipes and devices.
  /// Temporary files that a killed run left.
  std::vector<std::string> leftovers;
  std::vector<std::string> excluded, backups; ///< As Coverage has them.
  /// What a report must mention besides the files, such as folders that cannot be read and links
  /// that lead out of the tree.
  std::vector<FileOutcome> blindSpots;
};

/// A file that was read, and what is to stand for it.
struct NewFile {
  std::vector<std::string> sources; ///< Hard links to one file.
  /// One for each source. In place, only a file of a container image gets another name.
  std::vector<std::string> targets;
  struct stat status{};
  InputFile input;
  std::optional<Image> contents; ///< Unset: the same bytes. It may refer to `input`.
};

std::string joinPath(StringRef folder, StringRef name);
bool isDirectory(StringRef path);
/// Absolute, and without links. Empty if there is no such file.
std::string realPath(StringRef path);
/// Whether `path` is the folder, or lies somewhere inside it, or will once it is made.
bool isInside(StringRef path, StringRef folder);

inline Expected<InputFile> openInput(StringRef path, unsigned jobs = 1) {
  return InputFile::open(path, jobs, containers::isPackage);
}

/// Calls `work(index, jobs)` for each file, the largest first, under the bound on bytes in flight.
void forEachFile(ArrayRef<TreeNode> files, unsigned jobs, const TreeOptions &options,
                 llvm::function_ref<void(size_t index, unsigned jobs)> work);

/// Runs `work`, and records it as the file's failure if it fails or memory runs out.
void attempt(FileOutcome &file, llvm::function_ref<Error()> work);

/// Adds to `reports` what `work(file, report, jobs)` finds in each file of the tree.
template <typename Report, typename Work>
void reportOnTree(Reports<Report> &reports, const Tree &tree, unsigned jobs,
                  const TreeOptions &options, Work work) {
  std::mutex mutex;
  size_t first = reports.files.size();
  llvm::append_range(reports.coverage.excluded, tree.excluded);
  llvm::append_range(reports.coverage.backups, tree.backups);
  for (const FileOutcome &spot : tree.blindSpots)
    reports.files.push_back({spot});
  forEachFile(tree.files, jobs, options, [&](size_t index, unsigned share) {
    Report report;
    report.path = tree.pathOf(tree.files[index].name());
    attempt(report, [&] { return work(tree.files[index], report, share); });
    std::scoped_lock lock(mutex);
    reports.filesRead += !tree.files[index].excluded;
    if (!report.objects.empty() || report.otherGpuObjects || !report.unexamined.empty() ||
        !report.failures.empty() || !report.warnings.empty())
      reports.files.push_back(std::move(report));
  });
  std::sort(reports.files.begin() + first, reports.files.end(),
            [](const Report &left, const Report &right) { return left.path < right.path; });
}

/// Adds to `reports` what `work(report)` finds in a file that was asked about by name.
template <typename Report, typename Work>
void reportOnFile(Reports<Report> &reports, StringRef path, Work work) {
  Report &report = reports.files.emplace_back();
  report.path = displayPath(path);
  attempt(report, [&] { return work(report); });
  ++reports.filesRead;
}

} // namespace restep::driver
