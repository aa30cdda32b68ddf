// Two programs lined up, without being told what was changed.
//
// Both are walked in step from every place where execution can start. Wherever they have the same
// bytes, that is a *run*. Anywhere else, a *segment* of each is read up to the next *anchor*: an
// instruction that both have, and behind which they agree again. Segments are read through jumps,
// so it makes no difference whether a replacement is inline or in a trampoline.
//
// Lining up is only a guess at what belongs together. A wrong one cannot pass a wrong output, since
// each pair of segments then has to be shown to do the same.
#pragma once

#include "checker/verify/findings.h"
#include "checker/verify/graph/discovery.h"

namespace restep::verify {

/// A pair of segments that differ, or that hold a site.
struct Edit {
  Pair start, end; ///< `end` is the first instruction after it.
  uint32_t first = 0, beforeCount = 0, afterCount = 0;
  /// The next edit follows it in straight-line code, which nothing else leads into.
  bool continues = false;
  /// Only a jump whose target we do not know may run it.
  bool isDoubted = false;
};

class Alignment {
public:
  explicit Alignment(const Program &input, const Program &output);

  /// The instructions of its two segments, in the order in which they run.
  ArrayRef<Pos> before(const Edit &edit) const {
    return {nodes.data() + edit.first, edit.beforeCount};
  }
  ArrayRef<Pos> after(const Edit &edit) const {
    return {nodes.data() + edit.first + edit.beforeCount, edit.afterCount};
  }

  /// Of an instruction that lies in a run, and otherwise noPos.
  Pos counterpartOf(Pos input) const;
  // These may be asked only once all is lined up.
  Pos originOf(Pos output) const;
  /// One of the edits that hold an instruction of the output, if any does.
  const Edit *editAround(Pos output) const;
  /// An instruction of the output, with the input's that best explains it.
  Pair placeOf(Pos output) const;

  std::vector<Edit> edits;
  Bitmap matched; ///< The instructions of the input that lie in a run,
  Bitmap seen;    ///< and those that lie in a run or a segment.
  uint64_t instructions = 0;
  Pos doubtedJump = noPos; ///< See Edit::isDoubted.

private:
  friend class Aligner;
  /// Its instructions have the same bytes, but for distances and addresses. It lies in one block.
  struct Run {
    Pair start;
    Pos words = 0;
    uint32_t earlier = ~0u; ///< Another run of the same block.
  };
  void addRun(Pair start, Pos words);

  const Program &input, &output;
  std::vector<Pos> nodes;
  LargeVector<Run> runs;
  std::vector<uint32_t> lastRun; ///< Of each block.
  mutable std::vector<std::pair<Pos, uint32_t>> runsByOutput, editsByOutput;
  mutable size_t recentRun = 0;
};

/// Follows every kernel, symbol, relocation, branch and computed address, and fills in the output's
/// walk on the way.
Alignment align(const Program &input, const Discovery &discovery, Program &output,
                const Options &options, Findings &findings);

} // namespace restep::verify
