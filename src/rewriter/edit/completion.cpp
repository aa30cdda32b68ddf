#include "rewriter/edit/timing.h"
#include "rewriter/isa/encode.h"
#include "rewriter/isa/matrix.h"

namespace restep::hazards {
namespace {

using isa::Inst;

/// How far a wait may be from its WMMAs. A check looks further than a rewrite places one, since
/// padding and jumps come between afterwards.
constexpr unsigned placedWithin = 256, foundWithin = 16 * placedWithin;

bool touches(const Node &node, const isa::RegisterSet &results) {
  const Inst &inst = node.inst;
  if (inst.family() <= isa::Family::smem)
    return false;
  auto isResult = [&](const isa::Operand &operand) {
    return operand.isVgpr() && results.overlaps(operand);
  };
  if (node.wmma)
    return llvm::any_of(*node.wmma, isResult) ||
           (inst.isScaled() && llvm::any_of(isa::scalesOf(inst), isResult));
  return llvm::any_of(isa::Uses(inst), [&](const isa::Use &use) {
    return use.registers.isVgpr() && (inst.has(isa::indexed) || results.overlaps(use.registers));
  });
}

bool mayBeInJump(const Inst &inst) {
  isa::Class kind = inst.info().kind;
  return inst.family() <= isa::Family::sopp && kind != isa::Class::end && kind != isa::Class::trap;
}

/// Follows the one path from a WMMA, and marks those on it that the same wait covers. Returns
/// where that wait is missing, if it is.
Node *findMissingWait(Stream &stream, Node *at) {
  isa::RegisterSet results;
  llvm::SmallVector<Node *, 2> next;
  Node *prefix = nullptr;
  bool onlyJumped = true;
  for (unsigned idle = 0;; ++idle) {
    const Inst &inst = at->inst;
    if (idle && (isa::drains(inst, isa::Counter::valuResult) || at->padding.waitsForResults))
      return nullptr;
    if (idle && (touches(*at, results) || idle > (stream.isEdited() ? placedWithin : foundWithin)))
      return prefix ? prefix : at;
    if (inst.has(isa::narrowFloatWmma)) {
      results.add((*at->wmma)[0]);
      at->isCovered = true;
      idle = 0;
    }
    onlyJumped = !idle || (onlyJumped && mayBeInJump(inst));
    prefix = inst.info().kind == isa::Class::matrix && !at->wmma ? at : nullptr;

    next.clear();
    bool isInSight = stream.successors(at, next);
    // Code that runs into padding has no place for a wait, whatever jump a layout puts in between.
    if (isInSight && next.empty() && onlyJumped)
      return nullptr;
    if (!isInSight || next.size() != 1)
      return idle ? at : nullptr;
    at = next[0];
  }
}

} // namespace

void addCompletionWaits(Stream &stream, ArrayRef<Node *> wmmas) {
  for (Node *wmma : wmmas)
    if (!wmma->isCovered && wmma->inst.has(isa::narrowFloatWmma))
      if (Node *missing = findMissingWait(stream, wmma))
        missing->padding.waitsForResults = true;
}

} // namespace restep::hazards
