// Checking and rewriting files and whole trees on disk. Nothing here prints.
#pragma once

#include "checker/verify/verify.h"
#include "driver/files/tree.h"

namespace restep::driver {

Reports<FileReport> checkPaths(ArrayRef<std::string> paths, const Options &options,
                               const TreeOptions &treeOptions);

struct RewriteRequest {
  std::string input;
  std::optional<std::string> output; ///< Unset: in place.
  std::string backupSuffix;          ///< In place only. Empty: keep no backups.
  std::string originalsFolder;       ///< In place only. Empty: keep no originals.
  /// For a copy of a tree: also remove from it what restep did not put there.
  bool deleteExtra = false;
  /// If set, write nothing that `restep verify` does not find to be the same with it.
  const verify::Solver *solver = nullptr;
};

/// Each file is replaced in one step, or not at all. An error means that no file was tried.
Expected<Reports<FileReport>> rewritePath(const RewriteRequest &request, const Options &options,
                                          const TreeOptions &treeOptions);

} // namespace restep::driver
