// The walk through both programs in step. It follows direct jumps; the rest is up to its user.
#pragma once

#include "checker/verify/align/alignment.h"

#include <llvm/ADT/DenseSet.h>

#include <queue>

namespace restep::verify {

/// An s_get_pc_i64 or a far jump of the input, and what its counterpart leaves in the pair.
struct PcRead {
  Pos input = noPos;
  uint64_t output = 0;
};

class Aligner {
public:
  Aligner(const Program &input, const Discovery &discovery, Program &output, Findings &findings);

  /// Says that execution at the one place must be like that at the other.
  void require(Pair start);
  /// The same for addresses, either of which may lie outside the code.
  void require(uint64_t before, uint64_t after, Pair from, const llvm::Twine &what);
  /// Walks from all that is required. False if there was nothing.
  bool drain();
  bool hasWork() const { return !pending.empty(); }
  /// Whether fillers and jumps lead from `start.output` to where the input's block is known to be.
  /// Nothing if it is not known yet.
  std::optional<bool> leadsThere(Pair start) const;
  /// Whether the instruction at one place could stand for that at the other, or start a detour.
  bool mayStandFor(Pair at) const;
  /// Gives the output's walk its entries.
  Alignment finish();

  const Program &input;
  const Discovery &discovery;
  Program &output;
  Findings &findings;
  Alignment result;
  // What the walk has passed.
  std::vector<Pair> indirectJumps;
  std::vector<PcRead> pcReads;
  std::vector<Pos>
      patchedSums; ///< Scalar sums of the input, whose counterparts add other constants.

private:
  enum class Match : uint8_t { no, same, inverted, patched };
  class SegmentReader;

  static Match matchOf(const Node &before, const Node &after);
  bool claim(Pair at);
  /// Where a block of the input is known to start in the output.
  Pos knownStartOf(Pos input) const;
  void walk(Pair at);
  bool passRun(Pair &at);
  bool passAnchor(const Node &before, const Node &after, Match match, Pair &at);
  Pos passPcRead(const Node &before, const Node &after);
  bool passSegment(Pair &at);
  void record(Pair start, Pair end, ArrayRef<Node> before, ArrayRef<Node> after);

  /// In order of position, which suits the cache.
  std::priority_queue<std::pair<Pos, Pos>, std::vector<std::pair<Pos, Pos>>, std::greater<>>
      pending;
  std::vector<Pos> starts; ///< The first counterpart of each block.
  llvm::DenseSet<std::pair<Pos, Pos>> otherStarts;
  /// The last edit leads to where the walk is, in straight-line code.
  bool followsEdit = false;
};

} // namespace restep::verify
