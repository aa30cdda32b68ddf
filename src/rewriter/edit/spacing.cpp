#include "rewriter/edit/timing.h"
#include "rewriter/isa/matrix.h"

namespace restep::hazards {
namespace {

using isa::Inst;
using isa::Op;
using isa::Operand;

/// The VALU slots that must pass before a dependent WMMA, and before any other dependent VALU
/// instruction. Where sources disagree, each is the largest figure.
struct Gap {
  unsigned beforeWmma, beforeValu;
};

Gap gapAfter(const Inst &wmma, const WmmaOperands &operands) {
  if (isa::isSparse(wmma))
    return wmma.has(isa::integerWmma) ? Gap{5, 8} : Gap{3, 2};
  if (wmma.op == Op::v_wmma_f32_16x16x4_f32)
    return {0, 0};
  // In a WMMA of 128 terms, only 8-bit elements fill 16 registers. M=32 has two such As.
  bool hasBytes = operands[2].count == 16 ||
                  (operands[1].count == 16 && wmma.op != Op::v_wmma_f32_32x16x128_f4);
  return hasBytes || wmma.has(isa::integerWmma) ? Gap{9, 8} : Gap{5, 4};
}

class Producer {
public:
  Producer(Stream &stream, Node *node)
      : stream(stream), node(node), operands(*node->wmma), gap(gapAfter(node->inst, operands)) {}

  /// Calls `report(consumer, missing)` for each instruction that comes too soon on some path.
  void findConsumers(auto report) const {
    const unsigned longest = std::max(gap.beforeWmma, gap.beforeValu);
    llvm::SmallDenseMap<Node *, unsigned> fewestAtBlock;
    llvm::SmallVector<std::pair<Node *, unsigned>> paths = {{node, 0}};
    llvm::SmallVector<Node *, 2> next;
    for (bool isFirst = true; !paths.empty(); isFirst = false) {
      auto [at, slots] = paths.pop_back_val();
      if (!isFirst)
        slots = pass(at, slots, report);
      while (slots < longest && !at->endsBlock)
        slots = pass(++at, slots, report);
      if (slots >= longest)
        continue;
      next.clear();
      // What follows a call or a return may depend on anything.
      if (!stream.successors(at, next)) {
        report(at, longest - slots);
        continue;
      }
      for (Node *to : next) {
        auto [fewest, added] = fewestAtBlock.try_emplace(to, slots);
        if (added || std::exchange(fewest->second, std::min(fewest->second, slots)) > slots)
          paths.emplace_back(to, slots);
      }
    }
  }

private:
  /// Returns the slots that have passed after `at`.
  unsigned pass(Node *at, unsigned slots, auto &report) const {
    slots += at->padding.nops;
    if (!isa::isVectorAlu(at->inst.family()))
      return slots;
    // A prefix that stands apart is judged as the WMMA after it, from which nothing may part it.
    bool isPrefix = at->inst.info().kind == isa::Class::matrix && !at->wmma;
    unsigned needed = gapBefore(isPrefix && !at->endsBlock ? at[1] : *at);
    if (slots < needed)
      report(at, needed - slots);
    return std::max(slots, needed) + !isPrefix;
  }

  unsigned gapBefore(const Node &consumer) const {
    const Inst &inst = consumer.inst;
    const Operand &result = operands[0];
    if (const WmmaOperands *inputs = consumer.wmma) {
      bool depends = result.mayOverlap((*inputs)[1]) || result.mayOverlap((*inputs)[2]) ||
                     (isa::isSparse(inst) && result.mayOverlap((*inputs)[3]));
      if (inst.isScaled())
        for (const Operand &scale : isa::scalesOf(inst))
          depends |= result.mayOverlap(scale);
      return depends ? gap.beforeWmma : 0;
    }
    for (const isa::Use &use : isa::Uses(inst)) {
      if (!use.registers.isVgpr())
        continue;
      for (const Operand &operand : ArrayRef(operands).take_front(use.writes() ? 4 : 1))
        if (inst.has(isa::indexed) || use.registers.mayOverlap(operand))
          return gap.beforeValu;
    }
    return 0;
  }

  Stream &stream;
  Node *node;
  const WmmaOperands &operands;
  Gap gap;
};

} // namespace

void addSpacing(Stream &stream, ArrayRef<Node *> wmmas) {
  // Padding one consumer also spaces the later ones, so they are served in order.
  std::vector<std::pair<Node *, Node *>> conflicts;
  for (Node *wmma : wmmas)
    Producer(stream, wmma).findConsumers([&](Node *consumer, unsigned) {
      conflicts.emplace_back(consumer, wmma);
    });
  std::ranges::sort(conflicts, {}, [](auto conflict) {
    return std::pair(conflict.first->place(), conflict.second->place());
  });

  for (auto [consumer, wmma] : conflicts) {
    unsigned missing = 0;
    Producer(stream, wmma).findConsumers([&](Node *found, unsigned count) {
      if (found == consumer)
        missing = std::max(missing, count);
    });
    consumer->padding.nops += missing;
  }
}

} // namespace restep::hazards
