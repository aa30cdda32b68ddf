// A model of one wave that has a SIMD to itself.
//
// It issues an instruction a cycle, in order, and stalls for an operand, for the matrix unit or at
// a wait. Other waves would fill such stalls, so the model shows what a rewrite can cost at most.
#pragma once

#include "checker/decode/decoder.h"
#include "checker/emulator/footprint.h"
#include "driver/cost/timing.h"

#include <llvm/ADT/DenseMap.h>

#include <deque>

namespace restep::cost {

/// What the model needs to know of one instruction.
struct Step {
  explicit Step(const mc::Instruction &instruction);

  bool isWait() const { return mnemonic.starts_with("s_wait"); }
  /// It waits until every operation of some kind has finished.
  bool isFullWait() const;
  /// A vector or memory instruction that does something.
  bool isWork() const;

  emulator::Footprint footprint;
  const Timing &timing;
  StringRef mnemonic;
  uint8_t size;
  bool isMatrix, isJump, isSplitOnA0;
  int64_t constant; ///< The immediate, or else the last literal or inline constant.
};

/// Decodes each distinct instruction once.
class Steps {
public:
  /// The instruction at the start of `bytes`, which are not empty.
  const Step &at(Bytes bytes);
  std::vector<const Step *> allIn(Bytes bytes);

private:
  mc::Decoder decoder;
  mc::Instruction instruction;
  std::deque<Step> storage;
  llvm::DenseMap<std::pair<uint64_t, uint64_t>, const Step *> byEncoding;
};

enum class Pace : uint8_t {
  b0,
  a0,
  /// An instruction that A0 lacks runs as its halves would, with nothing around them.
  a0AtBest,
};

struct Issue {
  const Step *step;
  Pace pace;
};

/// The cycles that a trip takes, once the loop has settled.
double cyclesPerTrip(ArrayRef<Issue> trip);

} // namespace restep::cost
