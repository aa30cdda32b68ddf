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
  /// Shell patterns. One matches if it fits a path, or the end of it from any `/` on.
  std::vector<std::string> excludes;
  /// Called after each file, by one thread at a time.
  std::function<void(const Progress &)> progress;
};

struct TreeNode {
  const std::string &name() const { return names.front(); }

  /// From the root, which itself has an empty name. A file has one for each of its hard links.
  std::vector<std::string> names;
  struct stat status{};
  bool excluded = false;
};

/// No symbolic link below the root is followed.
struct Tree {
  /// Excluded things are left out, unless `keepExcluded`.
  static Tree list(StringRef root, ArrayRef<std::string> excludes, bool keepExcluded = false);
  std::string pathOf(StringRef name) const;

  std::string root;
  std::vector<TreeNode> folders; ///< Each before those inside it.
  std::vector<TreeNode> files;
  std::vector<TreeNode> others; ///< Symbolic links, pipes and devices.
  /// Temporary files that a killed run left.
  std::vector<std::string> leftovers;
  /// What a report must mention besides the files, such as folders that cannot be read and links
  /// that lead out of the tree.
  std::vector<FileOutcome> blindSpots;
};

std::string joinPath(StringRef folder, StringRef name);
bool isDirectory(StringRef path);
bool isExcluded(StringRef path, ArrayRef<std::string> patterns);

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
