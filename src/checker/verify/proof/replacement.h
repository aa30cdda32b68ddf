// Does a stretch of straight-line code do what another does?
//
// Both are executed on terms. Whatever comes out as the same term is proved. The rest is tested on
// the emulator and then, if there is a solver, decided by that: once for each shape of term. A
// difference counts only when the emulator has shown it.
#pragma once

#include "checker/verify/graph/liveness.h"
#include "checker/verify/proof/trial.h"

namespace restep::verify {

struct Answer {
  enum Kind : uint8_t { proved, tested, differs, undecided } kind = proved;
  Discrepancy discrepancy;
  Interest interest = Interest::whole; ///< The part of a register that differs.
};

/// It depends only on the instructions and the mode, so edits that are alike share one.
class Replacement {
public:
  /// A register that may be left different. That is harmless if nothing reads it.
  struct Difference {
    Register name = 0;
    Interest interest = Interest::whole;
    /// It then has its answer from the start. Of scratch, it is better to ask first who reads it.
    bool isResult = false;
    std::optional<Answer> answer;
  };

  /// Short jumps and hints need not be given.
  Replacement(ArrayRef<Node> before, ArrayRef<Node> after, Mode mode, const Options &options);

  const Answer &answerFor(Difference &difference, const Options &options);

  /// On all but the registers.
  Answer effects;
  /// The index of the instruction that `effects` is about, if it is about one.
  std::optional<size_t> blamedBefore, blamedAfter;
  llvm::SmallVector<Difference, 0> differences;
  /// For each instruction of the replacement, the index of the original's whose operation it does.
  llvm::SmallVector<std::optional<uint32_t>, 4> origins;
  SpillRange spills;
  unsigned states = 0; ///< How many it is tested on, if it has to be.

private:
  class Execution;
  /// Calls `visit` for each setting of the banks that are not known.
  void forEachExecution(const Options &options, llvm::function_ref<void(Execution &)> visit);
  void takeFrom(Execution &execution);

  Trial trial;
};

} // namespace restep::verify
