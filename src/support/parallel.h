// A parallel loop whose outcome does not depend on the number of threads.
#pragma once

#include "support/error.h"

namespace restep {

/// How many threads a loop of `count` items uses. Zero `jobs` means one for each core.
unsigned workersFor(size_t count, unsigned jobs);

/// Calls `body` for each index below `count`, with the number of the thread that runs it. Returns
/// the error of the lowest index that failed; higher ones may be skipped. No thread outlives it.
Error parallelFor(size_t count, unsigned jobs,
                  llvm::function_ref<Error(size_t index, unsigned worker)> body);

} // namespace restep
