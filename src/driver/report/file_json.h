// The JSON reports of `check`, `rewrite` and `verify`, as docs/json.md describes them.
#pragma once

#include "driver/files/verify.h"
#include "driver/report/json.h"

namespace restep::report {

/// Adds the fields that every report has for a file.
void writeOutcome(Json &json, const driver::FileOutcome &file, Status status);

void writeCheckJson(llvm::raw_ostream &out, ArrayRef<driver::FileReport> files,
                    const driver::Coverage &coverage = {});
void writeRewriteJson(llvm::raw_ostream &out, ArrayRef<driver::FileReport> files,
                      const driver::Coverage &coverage = {});
void writeVerifyJson(llvm::raw_ostream &out, ArrayRef<driver::VerifiedFile> files,
                     const driver::Coverage &coverage = {});
/// The old and new addresses of every object that was rewritten with Options::keepAddresses.
void writeAddressMap(llvm::raw_ostream &out, ArrayRef<driver::FileReport> files);

} // namespace restep::report
