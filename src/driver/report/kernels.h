// The reports of `inspect` and of `build --compare-stock`, as docs/build.md describes them.
#pragma once

#include "compile/inspect/kernels.h"

namespace restep::report {

void printKernels(llvm::raw_ostream &out, StringRef path, ArrayRef<inspect::ObjectSummary> objects,
                  bool headers);
void writeKernelsJson(llvm::raw_ostream &out, StringRef path,
                      ArrayRef<inspect::ObjectSummary> objects, bool headers);

/// Each figure of `ours` beside that of the kernel with the same name in `stock`.
void printBesideStock(llvm::raw_ostream &out, const inspect::ObjectSummary &ours,
                      const inspect::ObjectSummary &stock);

} // namespace restep::report
