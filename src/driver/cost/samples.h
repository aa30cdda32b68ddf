// The worst loop of a rewrite, found without slowing it.
//
// Modelling a loop needs a disassembler, and takes a hundred times as long as rewriting it. So the
// rewriter's counts rank the loops, each object keeps the bytes of its first few, and only the
// first few of all those are modelled.
#pragma once

#include "driver/cost/model.h"
#include "driver/files/results.h"
#include "rewriter/rewrite.h"

namespace restep::cost {

/// Whether `word` is a branch to the address `distance` bytes before its own.
inline bool branchesBackBy(uint32_t word, uint64_t distance) {
  constexpr uint32_t firstBranch = 0xBFA0, lastBranch = 0xBFA6;
  return word >> 16 >= firstBranch && word >> 16 <= lastBranch &&
         static_cast<int16_t>(word) == -1 - static_cast<int64_t>(distance / 4);
}

std::vector<driver::LoopSample> sampleLoops(Bytes input, const rewrite::Rewritten &rewritten);

struct WorstLoop {
  const driver::FileReport *file;
  const rewrite::FunctionSites *function;
  uint64_t offset;
  Cycles cycles;
};

std::optional<WorstLoop> findWorstLoop(ArrayRef<driver::FileReport> files);

} // namespace restep::cost
