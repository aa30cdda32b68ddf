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

/// Calls `visit` with each WMMA of a block, unless all that comes within its gap is in the block
/// and plainly independent. That is nearly all of them, and one pass serves for all.
void forEachSuspect(const edit::Pass &pass, BlockId block, auto visit) {
  struct Running {
    Cursor wmma;
    uint64_t result, operands;
    unsigned safeForWmma, safeForValu; ///< In slots.
  };
  llvm::SmallVector<Running, 32> all;
  size_t first = 0;
  unsigned slot = 0;
  Cursor at(pass.program, &pass.function, block);
  auto clear = [&](auto depends) {
    for (Running &each : llvm::drop_begin(all, first))
      if (depends(each)) {
        visit(each.wmma);
        each.safeForWmma = each.safeForValu = 0;
      }
  };
  do {
    if (!isa::isVectorAlu(at->family()))
      continue;
    if (isa::isWmma(*at)) {
      const isa::WmmaOperands operands = isa::wmmaOperandsOf(*at);
      const uint64_t result = operands[0].vgprGroups(), last = operands[3].vgprGroups();
      const uint64_t matrices = operands[1].vgprGroups() | operands[2].vgprGroups();
      uint64_t factors = matrices | (isa::isSparse(*at) ? last : 0);
      if (at->isScaled())
        for (const Operand &scale : isa::scalesOf(*at))
          factors |= scale.vgprGroups();
      clear([&](const Running &each) { return slot < each.safeForWmma && each.result & factors; });
      const Gap gap = gapAfter(pass, at, operands);
      all.push_back({at, result, result | matrices | last, slot + 1 + gap.beforeWmma,
                     slot + 1 + gap.beforeValu});
    } else if (first < all.size() && at->op != Op::v_nop) {
      const Footprint uses(*at);
      const bool isPrefix = at->info().kind == isa::Class::matrix;
      clear([&](const Running &each) {
        return isPrefix ? each.safeForWmma
                        : slot < each.safeForValu &&
                              (each.result & uses.touched || each.operands & uses.written);
      });
    }
    ++slot;
    while (first < all.size() && slot >= std::max(all[first].safeForWmma, all[first].safeForValu))
      ++first;
  } while (at.advance());
  clear([&](const Running &each) { return slot < std::max(each.safeForWmma, each.safeForValu); });
}

Error addSpacing(edit::Pass &pass) {
  if (!pass.function.extent.hasMatrix)
    return Error::success();
  Padding padding;
  std::vector<std::pair<Point, Cursor>> conflicts;
  const analysis::Function &extent = pass.function.extent;
  for (BlockId id = extent.firstBlock; id < extent.endBlock; ++id)
    if (pass.program.graph[id].hasMatrix && pass.program.graph[id].isCode())
      forEachSuspect(pass, id, [&](const Cursor &wmma) {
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
