// The report of `restep cost`.
#pragma once

#include "driver/cost/loops.h"

#include <llvm/Support/raw_ostream.h>

namespace restep::cost {

/// Unless `all`, it lists only the worst loops.
void printLoops(llvm::raw_ostream &out, const driver::Reports<FileLoops> &reports, bool all);
void writeLoopsJson(llvm::raw_ostream &out, const driver::Reports<FileLoops> &reports);

/// The lines that end the report of `rewrite`: its worst loop, and the multicasts that it lost.
void printCostSummary(llvm::raw_ostream &out, const driver::Reports<driver::FileReport> &reports);

} // namespace restep::cost
