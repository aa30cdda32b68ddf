// Lining two programs up, without being told what was changed.
//
// Most instructions are *anchors*: they must appear in the output as they are, in the same order on
// every path. What lies between two anchors is a *segment*: waits and other fillers, unconditional
// jumps, and the sites of rules. Only segments may differ. Since they are found by following jumps,
// it makes no difference whether a replacement is inline or in a trampoline, or how it is reached.
#pragma once

#include "checker/verify/findings.h"

namespace restep::verify {

using NodeList = llvm::SmallVector<NodeId, 6>;

/// A segment that holds a site or differs, or whose anchor was changed. A segment that several
/// paths run into is listed for each.
struct Edit {
  NodeList before, after;
  NodePair anchor; ///< It follows the segment.
  /// The rule that explains a changed anchor.
  std::optional<Rule> anchorRule;
};

struct Alignment {
  /// For each anchor of the input, the output's.
  std::vector<NodeId> counterpart;
  /// For each node of the output, the input's anchor that it is or that it leads to.
  std::vector<NodeId> origin;
  std::vector<Edit> edits;
  /// Nodes of the output that add another constant to an address, or that were inserted to add one.
  llvm::DenseSet<NodeId> addressFixes;
  uint64_t anchors = 0;

  bool isAnchor(NodeId output) const {
    return origin[output] != noNode && counterpart[origin[output]] == output;
  }
};

/// A filler or an unconditional jump.
inline bool computesNothing(const Node &node) {
  return node.instruction->filler != Filler::no || node.flow == Flow::jump;
}
inline bool isAnchor(const Node &input) {
  return !computesNothing(input) && !input.instruction->site;
}
/// The node after one that does not branch.
inline NodeId following(const Node &node) {
  return node.flow == Flow::jump ? node.target : node.next;
}
/// The anchor that a node of the input is, or leads to.
NodeId anchorAfter(const Program &input, NodeId id);

/// How many memory or matrix operations an instruction stands for, once it is split.
unsigned operationsIn(const Decoded &instruction);

/// Starts from every kernel, symbol and relocation, and follows every branch and traced address.
/// Each of `landings` must be its own counterpart.
Alignment align(const Program &input, const Program &output, ArrayRef<uint64_t> landings,
                Findings &findings);

} // namespace restep::verify
