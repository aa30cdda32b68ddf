// A parallel loop whose outcome does not depend on the number of threads.
#pragma once

#include "support/error.h"

#include <llvm/ADT/ArrayRef.h>

namespace restep {

/// How many threads a loop of `count` items uses. Zero `jobs` means one for each core.
unsigned workersFor(size_t count, unsigned jobs);

/// Calls `body` for each index below `count`, with the number of the thread that runs it. Returns
/// the error of the lowest index that failed; higher ones may be skipped. No thread outlives it.
Error parallelFor(size_t count, unsigned jobs,
                  llvm::function_ref<Error(size_t index, unsigned worker)> body);

/// For a `body` that cannot fail.
void parallelDo(size_t count, unsigned jobs,
                llvm::function_ref<void(size_t index, unsigned worker)> body);

struct StageTime {
  double seconds = 0;
  double serialSeconds = 0; ///< Outside the loops that more threads would share.
};

/// Times what this thread does from now on.
class StageTimer {
public:
  StageTimer();
  StageTime elapsed() const;

private:
  double start, sharedBefore;
};

/// Shares threads among items of unequal size that can each use several.
///
/// All items run in one loop, and each gets its share of the threads, rounded up. So one large item
/// among small ones has them all, and many equal ones have one each.
class WorkShares {
public:
  /// `sizes` are in bytes.
  WorkShares(llvm::ArrayRef<uint64_t> sizes, unsigned jobs);
  /// For the loop over the items.
  unsigned workers() const { return jobs; }
  unsigned jobsFor(uint64_t size) const;

private:
  uint64_t total = 0;
  unsigned jobs = 1;
};

} // namespace restep
