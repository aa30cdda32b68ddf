// The reports of `check`, `rewrite` and `verify`, for people.
//
// Failures and warnings are not here: they go to standard error.
#pragma once

#include "driver/files/verify.h"

namespace restep::report {

/// Sites are listed if the objects have them.
void printCheck(llvm::raw_ostream &out, const driver::Reports<driver::FileReport> &reports);

struct RewriteView {
  bool inPlace = false;
  /// List every function of every file, and not just the costliest of a single file.
  bool allKernels = false;
};

void printRewrite(llvm::raw_ostream &out, const driver::Reports<driver::FileReport> &reports,
                  const RewriteView &view);

void printVerify(llvm::raw_ostream &out, const driver::Reports<driver::VerifiedFile> &reports);

} // namespace restep::report
