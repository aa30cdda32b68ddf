#include "hazards/timing.h"
#include "isa/matrix.h"

namespace restep::hazards {
namespace {

using isa::Inst;
using isa::Op;
using isa::Operand;

/// The VALU slots that must pass before a dependent product, and before any other dependent VALU
/// instruction. Where sources disagree, each is the largest figure.
struct Gap {
  unsigned beforeProduct, beforeValu;
};

Gap gapAfter(const Inst &product) {
  if (isa::isSparse(product))
    return product.has(isa::integerProduct) ? Gap{5, 8} : Gap{3, 2};
  if (product.op == Op::v_wmma_f32_16x16x4_f32)
    return {0, 0};
  // In a product of 128 terms, only 8-bit elements fill 16 registers. M=32 has two such As.
  bool hasBytes = product.operand(2).count == 16 ||
                  (product.operand(1).count == 16 && product.op != Op::v_wmma_f32_32x16x128_f4);
  return hasBytes || product.has(isa::integerProduct) ? Gap{9, 8} : Gap{5, 4};
}

class Producer {
public:
  Producer(const Stream &stream, Cursor at) : stream(stream), at(at), product(stream[at]) {}

  /// Calls `report(consumer, missing)` for each instruction that comes too soon on some path.
  void findConsumers(const Paddings &paddings, auto report) const {
    Gap gap = gapAfter(product);
    unsigned longest = std::max(gap.beforeProduct, gap.beforeValu);
    std::map<Cursor, unsigned> fewestAtLabel;
    llvm::SmallVector<std::pair<Cursor, unsigned>> paths;
    llvm::SmallVector<Cursor, 2> next;
    auto advance = [&](Cursor from, unsigned slots) {
      next.clear();
      // What follows a call or a return may depend on anything.
      if (!stream.successors(from, next))
        return report(from, longest - slots), void();
      for (Cursor to : next) {
        bool isStep = next.size() == 1 && to > from;
        auto [known, added] =
            isStep ? std::pair(fewestAtLabel.end(), true) : fewestAtLabel.try_emplace(to, slots);
        if (added || std::exchange(known->second, std::min(known->second, slots)) > slots)
          paths.emplace_back(to, slots);
      }
    };

    if (longest)
      advance(at, 0);
    while (!paths.empty()) {
      auto [cursor, slots] = paths.pop_back_val();
      if (auto padding = paddings.find(cursor); padding != paddings.end())
        slots += padding->second.nops;
      Inst inst = stream[cursor];
      // A prefix that stands apart is judged as the product after it, from which nothing may part
      // it.
      if (inst.info().kind == isa::Class::matrix && !isa::isProduct(inst)) {
        if (unsigned needed = gapBefore(stream[{cursor.at + inst.size}], gap); slots < needed)
          report(cursor, needed - slots), slots = needed;
      } else if (isa::isVectorAlu(inst.family())) {
        if (unsigned needed = gapBefore(inst, gap); slots < needed)
          report(cursor, needed - slots), slots = needed;
        ++slots;
      }
      if (slots < longest)
        advance(cursor, slots);
    }
  }

private:
  unsigned gapBefore(const Inst &inst, Gap gap) const {
    Operand result = product.operand(0);
    if (isa::isProduct(inst)) {
      bool depends = result.mayOverlap(inst.operand(1)) || result.mayOverlap(inst.operand(2)) ||
                     (isa::isSparse(inst) && result.mayOverlap(inst.operand(3)));
      if (inst.isScaled())
        for (const Operand &scale : isa::scalesOf(inst))
          depends |= result.mayOverlap(scale);
      return depends ? gap.beforeProduct : 0;
    }
    for (const isa::Use &use : isa::Uses(inst)) {
      if (!use.registers.isVgpr())
        continue;
      if (inst.has(isa::indexed) || use.registers.mayOverlap(result))
        return gap.beforeValu;
      for (unsigned source = 1; use.writes() && source < 4; ++source)
        if (use.registers.mayOverlap(product.operand(source)))
          return gap.beforeValu;
    }
    return 0;
  }

  const Stream &stream;
  Cursor at;
  Inst product;
};

} // namespace

void addSpacing(const Stream &stream, ArrayRef<Cursor> products, Paddings &paddings) {
  // Padding one consumer also spaces the later ones, so they are served in order.
  std::vector<std::pair<Cursor, Cursor>> conflicts;
  for (Cursor product : products)
    Producer(stream, product).findConsumers({}, [&](Cursor consumer, unsigned) {
      conflicts.emplace_back(consumer, product);
    });
  llvm::sort(conflicts);
  conflicts.erase(llvm::unique(conflicts), conflicts.end());

  for (auto [consumer, product] : conflicts) {
    unsigned missing = 0;
    Producer(stream, product).findConsumers(paddings, [&](Cursor found, unsigned count) {
      if (found == consumer)
        missing = std::max(missing, count);
    });
    if (missing)
      paddings[consumer].nops += missing;
  }
}

} // namespace restep::hazards
