// The loops of an object that a rewrite or A0 itself slows, worked out from the two files alone.
#pragma once

#include "driver/cost/model.h"
#include "driver/files/comparison.h"

namespace restep::cost {

struct Loop {
  std::string function; ///< Its symbol, or empty in a stripped device function.
  uint64_t functionAddress = 0, address = 0, bytes = 0;
  std::string source; ///< "gemm.cl:42", or empty.
  size_t instructions = 0, matrices = 0;
  bool isInnermost = true;

  Cycles cycles;
  std::vector<std::pair<StringRef, double>> shares; ///< As LoopModel::split gives them.
  Additions added;
  unsigned lostMulticasts = 0;
};

struct ObjectLoops {
  std::string location;
  std::vector<Loop> loops; ///< By address.
  /// Loops that were too many and too long to model, as where thousands overlap.
  size_t skipped = 0;
};

struct FileLoops : driver::FileOutcome {
  Status status() const { return failureStatus(); }
  std::vector<ObjectLoops> objects;
};

/// The findings of `comparison` must list the sites.
Expected<ObjectLoops> modelLoops(const driver::Comparison &comparison);

/// Whether `first` is further from the least that A0 allows, or else from B0.
bool isWorse(const Cycles &first, const Cycles &second);

/// Whether the rule makes each workgroup of a cluster load for itself.
inline bool losesMulticast(rules::Rule rule) {
  return rule == rules::Rule::clusterLoad || rule == rules::Rule::tensorMask;
}

} // namespace restep::cost
