// A function's instructions as they will be once its edits are made, read along its control flow.
#pragma once

#include "rewriter/edit/edits.h"

#include <llvm/ADT/DenseMap.h>

#include <deque>

namespace restep::hazards {

using analysis::BlockId;
using analysis::Pos;

/// What has to go in front of the `step`th instruction of those that stand for the one at `at`.
struct Padding {
  Pos at = 0;
  uint16_t step = 0;
  uint8_t nops = 0;
  bool waitsForResults = false;
};

/// D, A, B, and C or the sparse index.
using WmmaOperands = std::array<isa::Operand, 4>;

struct Node {
  isa::Inst inst;
  Padding padding;
  BlockId block = 0;
  bool endsBlock = false; ///< Otherwise the next node in memory follows it.
  bool isCovered = false; ///< A wmma for which a completion wait has been found or added.
  const WmmaOperands *wmma = nullptr; ///< Set if it is one.

  auto place() const { return std::pair(padding.at, padding.step); }
};

/// Decodes a block when it is first asked for.
class Stream {
public:
  /// Without edits it reads the code as it is, and follows jumps into other functions.
  Stream(const analysis::Program &program, const analysis::Function &function,
         const rules::Edits *edits)
      : program(program), function(function), edits(edits) {}

  /// Appends the nodes that may run next. Returns false if one of them is out of sight.
  bool successors(Node *node, llvm::SmallVectorImpl<Node *> &next) {
    if (node->endsBlock)
      return leave(node->block, next);
    next.push_back(node + 1);
    return true;
  }
  /// Every WMMA, in order of position.
  std::vector<Node *> wmmas();
  /// Those that ask for anything, in order of position.
  std::vector<Padding> paddings() const;
  bool isEdited() const { return edits; }

private:
  std::vector<Node> &nodesOf(BlockId id);
  bool leave(BlockId id, llvm::SmallVectorImpl<Node *> &next);

  const analysis::Program &program;
  const analysis::Function &function;
  const rules::Edits *edits;
  llvm::DenseMap<BlockId, std::vector<Node>> decoded;
  std::deque<WmmaOperands> operands;
};

/// `edits` with `paddings` made part of them.
rules::Edits withPaddings(const rules::Edits &edits, ArrayRef<Padding> paddings);

} // namespace restep::hazards
