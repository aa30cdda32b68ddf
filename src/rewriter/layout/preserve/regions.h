// The stretches of old code that the preserve layout replaces with a jump to a trampoline.
#pragma once

#include "rewriter/layout/layout.h"

#include <map>

namespace restep::layout {

struct Region {
  uint32_t words() const { return end - begin; }

  Pos begin = 0, end = 0;
};

/// Whether the edit needs no more room than the instruction that it replaces.
bool fitsInPlace(const Job &job, const edit::Edit &edit);

class Regions {
public:
  /// Without `mayMove`, a region is never more than the one instruction of an edit.
  Regions(const Job &job, bool mayMove) : job(job), graph(job.program.graph), mayMove(mayMove) {}

  /// Makes regions for a function's edits that do not fit in place, and returns them.
  std::vector<Region> addFor(uint32_t function);
  /// `region` with neighbouring instructions, so that it has at least `words`.
  std::optional<Region> widened(Region region, uint32_t words) const;
  /// A run of at least `words` near `at` that no region has, and that nothing jumps into. It tries
  /// one after another until `accept` takes one.
  bool findRun(Pos at, uint32_t words, llvm::function_ref<bool(Region)> accept) const;

  /// Records a new region, or the new extent of one.
  void set(Region region);
  bool covers(Pos at) const;

private:
  bool isMovable(Pos at) const;
  bool isOnlyFallenInto(Pos at) const;
  bool isBoundary(Pos at) const;

  const Job &job;
  const analysis::Graph &graph;
  bool mayMove;
  std::map<Pos, Pos> ends; ///< By beginning.
};

} // namespace restep::layout
