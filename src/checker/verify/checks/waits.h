// The input's waits must still cover what they covered.
//
// Nearly always each is still there, in its place among the operations. It then covers at least as
// much, since an edit only adds operations. Otherwise, what is in flight is counted.
#pragma once

#include "checker/verify/graph/program.h"

namespace restep::verify {

/// For each instruction of a replacement, the index of the original's whose operation it does.
using Origins = ArrayRef<std::optional<uint32_t>>;

/// A wait or no-op of the original that nothing in the replacement implies.
struct LostWait {
  uint32_t before = 0;
  /// The index of the replacement's instruction before which it has to hold. It may be the last's
  /// plus one.
  uint32_t after = 0;
  std::optional<Counter> counter; ///< None for a no-op.
};

llvm::SmallVector<LostWait, 0> findLostWaits(ArrayRef<Node> before, ArrayRef<Node> after,
                                             Origins origins);

/// Whether, on every path to `at`, what may be in flight on `counter` stands for at most `limit` of
/// the input's operations. Those in `extra` stand for none.
bool isCovered(const Program &output, const Bitmap &extra, Pos at, Counter counter, unsigned limit);

} // namespace restep::verify
