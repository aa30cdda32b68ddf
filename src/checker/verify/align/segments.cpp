// Finding where two programs that have parted agree again.
//
// The input is read up to its next instruction that should have been kept, and the output is
// searched for that anchor. A find counts if as many memory operations came before it on both
// sides, and the next few instructions match too. Otherwise the instruction was changed or moved:
// it joins the segment, and the next one is tried.
#include "checker/verify/align/aligner.h"

namespace restep::verify {
namespace {

bool isAnchor(const Node &node) {
  return !node.computesNothing() &&
         (node.flow != Flow::next || (!node->site && !node->reuseHints()));
}

/// Whether it can be executed as a part of a segment.
bool mayJoinSegment(const Node &node) {
  return node.flow == Flow::next && !node->isGetPc && !node->changesMode && !node->sample.indexed;
}

/// The next node that is neither a filler nor a jump, if one comes soon.
Node skipIdle(const Code &code, Pos at) {
  constexpr unsigned farthest = 64;
  Node node = code[at];
  for (unsigned distance = 0; distance < farthest && node.computesNothing(); ++distance)
    node = code[node.following()];
  return node;
}

} // namespace

class Aligner::SegmentReader {
public:
  SegmentReader(Aligner &aligner, Pair start)
      : aligner(aligner), input(aligner.input), output(aligner.output), start(start),
        next(start.input) {}

  /// False if the walk ends here.
  bool run(Pair &at) {
    constexpr unsigned mostMoved = 32;
    for (unsigned moved = 0;; ++moved) {
      if (std::optional<bool> goesOn = readInput(at))
        return *goesOn;
      bool leavesCode = input.code.bytesFrom(anchor.at).empty();
      if (anchor.flow == Flow::padding && !generates)
        return false; // The compiler took this path to be impossible.
      if (std::optional<size_t> found = findAnchor())
        return close({before.size(), *found, anchor}, at);
      if (!mayJoinSegment(anchor) || moved == mostMoved || aligner.result.matched[anchor.at])
        return fallback && !leavesCode ? close(*fallback, at) : reportLost();
      if (!firstAnchor)
        firstAnchor = anchor;
      take(anchor);
    }
  }

private:
  struct End {
    size_t before, after;
    Node anchor;
  };

  void take(const Node &node) {
    before.push_back(node);
    next = node.following();
    generates += !node.computesNothing();
    fewestOperations += operationsIn(node);
    mostOperations += node->site == Rule::ds2addr ? 2 : operationsIn(node);
  }

  /// The output's node with this index in straight-line code, or null.
  const Node *ahead(size_t index) {
    constexpr size_t longestReplacement = 256;
    if (index < after.size())
      return &after[index];
    if (!after.empty()) {
      const Node &last = after.back();
      if ((last.flow != Flow::next && !last.computesNothing()) ||
          computing > 32 + generates * longestReplacement ||
          (last.flow == Flow::jump && !outputJumps.insert(last.at).second))
        return nullptr;
    }
    after.push_back(output.code[after.empty() ? start.output : after.back().following()]);
    computing += !after.back().computesNothing();
    return &after.back();
  }

  /// Reads up to `anchor`, or else closes the segment and says whether the walk goes on.
  std::optional<bool> readInput(Pair &at) {
    for (;; take(anchor)) {
      anchor = input.code[next];
      // A label whose place is known ends the segment, or a run of labels would be read again and
      // again.
      if (Pos known = before.empty() ? noPos : aligner.knownStartOf(next);
          known != noPos && !isAnchor(anchor) && cutsLeft) {
        size_t index = 0;
        while (ahead(index) && after[index].at != known)
          ++index;
        if (index < after.size()) {
          at = {next, known};
          aligner.record(start, at, before, ArrayRef(after).take_front(index));
          aligner.require(at);
          return false;
        }
        --cutsLeft;
      }
      if (isAnchor(anchor))
        return std::nullopt;
      if (anchor.flow == Flow::jump && !inputJumps.insert(anchor.at).second)
        return closeEndlessLoop();
    }
  }

  bool closeEndlessLoop() {
    for (size_t index = 0; ahead(index); ++index) {
    }
    if (generates || computing)
      aligner.findings.undecided(Check::code, start,
                                 "an endless loop without a branch was changed");
    else
      for (const Node &node : after)
        aligner.output.walk.add(output.code, node);
    return false;
  }

  /// Whether the next few anchors match too, so that this is no look-alike within a replacement.
  bool continuesAlike(Node was, Node is) const {
    constexpr unsigned lookahead = 6;
    for (unsigned count = 0; count < lookahead && was.flow == Flow::next && !was->isGetPc;
         ++count) {
      was = skipIdle(input.code, was.next);
      is = skipIdle(output.code, is.next);
      if (!isAnchor(was) || was.flow >= Flow::padding)
        break;
      if (matchOf(was, is) == Match::no)
        return false;
    }
    return true;
  }

  std::optional<size_t> findAnchor() {
    Pos known = aligner.result.counterpartOf(anchor.at);
    size_t operations = 0, generated = 0;
    std::optional<size_t> first;
    for (size_t index = 0; const Node *node = ahead(index); ++index) {
      if (node->computesNothing())
        continue;
      if (node->at == known ||
          (known != noPos && anchor.flow == Flow::stop && node->words == anchor.words))
        return index;
      if (known == noPos && matchOf(anchor, *node) != Match::no) {
        bool fits =
            index >= floor && operations >= fewestOperations && operations <= mostOperations;
        if (fits && ((!generates && !generated) || continuesAlike(anchor, *node)))
          return index;
        first = first.value_or(index);
        if (!fallback || (fits && !fallbackFits)) {
          fallback = {before.size(), index, anchor};
          fallbackFits = fits;
        }
      }
      operations += operationsIn(*node);
      ++generated;
    }
    // If it now joins the segment, so must its counterpart.
    floor = first ? std::max(floor, *first + 1) : floor;
    return std::nullopt;
  }

  bool close(const End &end, Pair &at) {
    const Node &twin = after[end.after];
    at = {end.anchor.at, twin.at};
    aligner.record(start, at, ArrayRef(before).take_front(end.before),
                   ArrayRef(after).take_front(end.after));
    if (aligner.result.matched[at.input]) {
      aligner.output.walk.leaders.set(at.output);
      aligner.output.walk.add(output.code, twin);
      return false;
    }
    // What other paths lead to cannot be judged together with what comes before it.
    for (Pos each : llvm::concat<const Pos>(placesOf(end), ArrayRef(at.input)))
      if (each != start.input && input.walk.leaders[each]) {
        BlockId block = input.blockAt(each);
        aligner.followsEdit &=
            input.predecessors(block).size() == 1 && !input.blocks[block].isEntry;
      }
    if (input.walk.leaders[at.input])
      aligner.claim(at);
    return aligner.passAnchor(end.anchor, twin, matchOf(end.anchor, twin), at);
  }

  llvm::SmallVector<Pos, 8> placesOf(const End &end) const {
    return llvm::to_vector<8>(llvm::map_range(ArrayRef(before).take_front(end.before),
                                              [](const Node &node) { return node.at; }));
  }

  bool reportLost() {
    Findings &findings = aligner.findings;
    const Node &lost = firstAnchor ? *firstAnchor : anchor;
    Node found = skipIdle(output.code, start.output);
    bool followsSite =
        llvm::any_of(before, [](const Node &node) { return node->site.has_value(); });
    if (anchor.flow == Flow::padding)
      findings.undecided(Check::code, start, "it runs on into padding, and was changed");
    else if (followsSite)
      findings.differs(Check::code, {lost.at, start.output},
                       "it does not follow the replacement before it in the output");
    else if (aligner.result.matched[lost.at] || output.walk.starts[found.at])
      findings.differs(Check::address, {lost.at, found.at}, "a path that led here now leads to {0}",
                       findings.quote(found));
    else
      findings.differs(Check::code, {lost.at, found.at}, "the output has {0} in its place",
                       findings.quote(found));
    return false;
  }

  Aligner &aligner;
  const Program &input, &output;
  const Pair start;
  Pos next;
  Node anchor;
  std::optional<Node> firstAnchor;
  llvm::SmallVector<Node, 8> before;
  llvm::SmallVector<Node, 16> after; ///< As far as it has been read.
  llvm::SmallDenseSet<Pos, 4> inputJumps, outputJumps;
  size_t generates = 0, computing = 0; ///< The nodes of each side that compute something.
  size_t fewestOperations = 0, mostOperations = 0, floor = 0;
  unsigned cutsLeft = 4;
  /// The best find that did not count.
  std::optional<End> fallback;
  bool fallbackFits = false;
};

bool Aligner::passSegment(Pair &at) { return SegmentReader(*this, at).run(at); }

} // namespace restep::verify
