// wmma-spacing: a vector instruction that follows a WMMA too closely.
//
// A WMMA runs alongside the instructions after it, and hardware does not hold back one that depends
// on it. Several take longer on A0, so code scheduled for B0 leaves gaps that are too short. Only
// vector instructions fill a gap:
//
//   v_wmma_f32_16x16x64_fp8_fp8 v[0:7], v[8:15], v[16:23], v[0:7]
//   v_nop                     ->  v_nop, four times
//   v_add_f32 v24, v0, v1
//
// A gfx12-5-generic object also runs on gfx1251, so a WMMA that restep puts there gets that GPU's
// gap.
//
// To avoid it: put independent vector instructions in the gap. LLVM 22 already spaces for A0.
//
// Source: llvm-project PRs 149865 and 203145, and issue 222932.
#include "rewriter/errata/wmma.h"

#include <map>

namespace restep::errata {
namespace {

using edit::Cursor;
using edit::Point;

/// The v_nop that are to go before each instruction.
using Padding = std::map<Point, unsigned>;

class Producer {
public:
  Producer(const edit::Pass &pass, const Padding &padding, const Cursor &wmma)
      : pass(pass), padding(padding), wmma(wmma), operands(isa::wmmaOperandsOf(*wmma)),
        gap(gapAfter(pass, wmma, operands)) {}

  /// Calls `report(point, missing)` for each instruction that comes too soon on some path.
  void findConsumers(auto report) const {
    const unsigned longest = std::max(gap.beforeWmma, gap.beforeValu);
    llvm::SmallDenseMap<BlockId, unsigned> fewestAtBlock;
    llvm::SmallVector<Path, 2> paths = {{wmma, 0, wmma.point}};
    llvm::SmallVector<Cursor, 2> next;
    for (bool isFirst = true; !paths.empty(); isFirst = false) {
      Path path = paths.pop_back_val();
      if (!isFirst)
        visit(path, report);
      while (path.slots < longest && path.at.advance())
        visit(path, report);
      if (path.slots >= longest)
        continue;
      next.clear();
      // What follows a call or a return may depend on anything.
      if (!pass.successors(path.at.block, next)) {
        report(path.own, longest - path.slots);
        continue;
      }
      for (const Cursor &to : next) {
        auto [fewest, added] = fewestAtBlock.try_emplace(to.block, path.slots);
        if (added ||
            std::exchange(fewest->second, std::min(fewest->second, path.slots)) > path.slots)
          paths.push_back({to, path.slots, path.own});
      }
    }
  }

private:
  struct Path {
    Cursor at;
    unsigned slots = 0; ///< That have passed since the WMMA.
    Point own;          ///< The last instruction on it that belongs to this function.
  };

  void visit(Path &path, auto &report) const {
    const Inst &inst = *path.at;
    if (!path.at.isForeign()) {
      path.own = path.at.point;
      if (auto nops = padding.find(path.own); nops != padding.end())
        path.slots += nops->second;
    }
    if (!isa::isVectorAlu(inst.family()))
      return;
    // A prefix that stands apart is judged as the WMMA after it, from which nothing may part it.
    bool isPrefix = inst.info().kind == isa::Class::matrix && !isa::isWmma(inst);
    unsigned needed = 0;
    if (isPrefix) {
      Cursor body = path.at;
      body.advance();
      needed = gapBefore(*body);
    } else {
      needed = gapBefore(inst);
    }
    if (path.slots < needed)
      report(path.own, needed - path.slots);
    path.slots = std::max(path.slots, needed) + !isPrefix;
  }

  unsigned gapBefore(const Inst &inst) const {
    const Operand &result = operands[0];
    if (isa::isWmma(inst)) {
      bool depends = result.mayOverlap(inst.operand(1)) || result.mayOverlap(inst.operand(2)) ||
                     (isa::isSparse(inst) && result.mayOverlap(inst.operand(3)));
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

  const edit::Pass &pass;
  const Padding &padding;
  const Cursor &wmma;
  const isa::WmmaOperands operands;
  const Gap gap;
};

Error addSpacing(edit::Pass &pass) {
  if (!pass.function.extent.hasMatrix)
    return Error::success();
  Padding padding;
  std::vector<std::pair<Point, Cursor>> conflicts;
  pass.function.forEachInst(
      [](const analysis::Block &block) { return block.hasMatrix; },
      [&](const Cursor &wmma) {
        if (isa::isWmma(*wmma))
          Producer(pass, padding, wmma).findConsumers([&](Point consumer, unsigned) {
            conflicts.emplace_back(consumer, wmma);
          });
      });

  // Padding one consumer also spaces the later ones, so they are served in order.
  std::ranges::sort(conflicts, {}, [](const auto &conflict) {
    return std::pair(conflict.first, conflict.second.point);
  });
  for (const auto &[consumer, wmma] : conflicts) {
    unsigned missing = 0;
    Producer(pass, padding, wmma).findConsumers([&](Point found, unsigned count) {
      if (found == consumer)
        missing = std::max(missing, count);
    });
    if (missing)
      padding[consumer] += missing;
  }
  for (auto [point, nops] : padding) {
    pass.function.insert(point, std::vector(nops, isa::make(Op::v_nop)), Rule::wmmaSpacing);
    // A gap within a replacement is no fault of the input's.
    if (!point.step)
      pass.function.sites.push_back({point.at, Rule::wmmaSpacing});
  }
  return Error::success();
}

} // namespace

const Erratum wmmaSpacing = {
    .info = {.rule = Rule::wmmaSpacing,
             .consequence = Consequence::wrongResult,
             .trigger = "WMMA too close to a dependent operation",
             .action = "add v_nop",
             .reason = "Several WMMAs take longer on A0, and hardware does not hold back what "
                       "depends on them."},
    .pass = addSpacing,
};

} // namespace restep::errata
