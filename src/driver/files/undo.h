// Putting back what `--keep-originals` stored. Nothing here prints.
#pragma once

#include "support/error.h"

#include <vector>

namespace restep::driver {

struct UndoneFile {
  enum class Outcome {
    restored,
    original, ///< It was already as it had been.
    changed,  ///< It is not as restep left it, and was left alone.
    failed,
  };

  std::string path;
  Outcome outcome = Outcome::original;
  std::optional<Failure> failure;
};

/// That a file has changed since, as in an upgrade, is no failure.
inline Status statusOfUndo(llvm::ArrayRef<UndoneFile> files) {
  Status status = Status::ok;
  for (const UndoneFile &file : files)
    status = worse(status, file.failure ? file.failure->status : Status::ok);
  return status;
}

/// In order of path. An error means that no file was touched.
Expected<std::vector<UndoneFile>> undo(llvm::StringRef originalsFolder);

} // namespace restep::driver
