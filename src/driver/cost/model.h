// The cycles that one loop takes a trip: on B0, at the least that A0 allows, and as rewritten.
//
// A trip runs each instruction of the loop once, in order: both arms of a condition, and one trip
// of an inner loop.
#pragma once

#include "driver/cost/pipeline.h"
#include "driver/files/loop_code.h"

#include <map>

namespace restep::cost {

struct Cycles {
  /// How many times as long the rewritten loop takes as it has to.
  double excess() const { return rewritten / least; }

  double b0 = 0, least = 0, rewritten = 0;
};

/// What edits add, less what they replace.
struct Additions {
  void add(const driver::LoopCode::Edit &edit, Bytes replaced, Steps &steps);

  int64_t instructions = 0, fullWaits = 0, ldsWaits = 0, lostClauses = 0;
};

/// In a split, the share of A0's slower matrix unit, and that of waits and jumps that no one rule
/// explains.
constexpr StringRef slowerMatrices = "slower-wmma", otherEdits = "other";

class LoopModel {
public:
  /// `code` must outlive it.
  LoopModel(const driver::LoopCode &code, Steps &steps);

  Cycles cycles() const;
  /// Shares that add up to `rewritten - b0`, the largest first. Each is what its rule's edits add
  /// to those of the rules before it in the alphabet.
  std::vector<std::pair<StringRef, double>> split() const;

  size_t instructions = 0, matrices = 0; ///< Of the original.

private:
  /// Instructions that were kept, or one edit.
  struct Part {
    std::vector<const Step *> before, after;
    StringRef rule; ///< Empty if they were kept.
  };

  double cyclesOf(llvm::function_ref<void(const Part &, std::vector<Issue> &)> choose) const;

  std::vector<Part> parts;
};

} // namespace restep::cost
