// wmma-completion: the result of an 8-, 6- or 4-bit float WMMA.
//
// These finish later on A0, so code timed for B0 can read D too soon. One wait covers a run of them
// in which none reads another's result, and stands as late as is safe:
//
//   v_wmma_f32_16x16x64_fp8_fp8 v[0:7], v[8:15], v[16:23], v[0:7]
//     ->  s_wait_alu depctr_va_vdst(0)
//   ds_store_b32 v24, v0
//
// Source: rocjitsu's gfx1250_b0_to_a0.cpp.
#include "rewriter/errata/erratum.h"
#include "rewriter/isa/matrix.h"

#include <set>

namespace restep::errata {
namespace {

using edit::Cursor;
using edit::Point;

/// How far a wait is put from its WMMAs. One that is there already counts from further away, since
/// padding and jumps may have come between.
constexpr unsigned placedWithin = 256, foundWithin = 16 * placedWithin;

bool touches(const Inst &inst, const isa::RegisterSet &results) {
  return inst.family() > isa::Family::smem &&
         llvm::any_of(isa::Uses(inst), [&](const isa::Use &use) {
           return use.registers.isVgpr() &&
                  (inst.has(isa::indexed) || results.overlaps(use.registers));
         });
}

bool mayBeInJump(const Inst &inst) {
  isa::Class kind = inst.info().kind;
  return inst.family() <= isa::Family::sopp && kind != isa::Class::end && kind != isa::Class::trap;
}

class Waits {
public:
  explicit Waits(const edit::Pass &pass) : pass(pass) {}

  /// Follows the one path from a WMMA, and notes those on it that the same wait covers.
  void cover(Cursor at) {
    if (covered.contains(at.point))
      return;
    isa::RegisterSet results;
    llvm::SmallVector<Cursor, 2> next;
    Point place = at.point;
    bool onlyJumped = true, followsPrefix = false;
    for (unsigned idle = 0;; ++idle) {
      // The wait goes after whatever spacing has added.
      while (at.isAdded() && at->op == Op::v_nop && at.advance()) {
      }
      const Inst &inst = *at;
      if (idle && (isa::drains(inst, isa::Counter::valuResult) || missing.contains(at.point)))
        return;
      if (!at.isForeign() && !followsPrefix && idle <= placedWithin + 1)
        place = at.point;
      if (idle && (touches(inst, results) || idle > foundWithin))
        break;
      if (inst.has(isa::narrowFloatWmma) && !at.isForeign()) {
        if (idle > placedWithin)
          break;
        results.add(inst.operand(0));
        covered.insert(at.point);
        idle = 0;
      }
      onlyJumped = !idle || (onlyJumped && mayBeInJump(inst));
      followsPrefix = inst.info().kind == isa::Class::matrix && !isa::isWmma(inst);
      if (at.advance())
        continue;

      next.clear();
      bool isInSight = pass.successors(at.block, next);
      // Code that runs into padding has no place for a wait, whatever jump a layout puts between.
      if ((isInSight && next.empty() && onlyJumped) || (next.size() != 1 && !idle))
        return;
      if (!isInSight || next.size() != 1)
        break;
      at = next[0];
    }
    missing.insert(place);
  }

  std::set<Point> missing;

private:
  const edit::Pass &pass;
  std::set<Point> covered;
};

Error addWaits(edit::Pass &pass) {
  if (!pass.function.extent.hasMatrix)
    return Error::success();
  Waits waits(pass);
  pass.function.forEachInst([](const analysis::Block &block) { return block.hasMatrix; },
                            [&](const Cursor &wmma) {
                              if (wmma->has(isa::narrowFloatWmma))
                                waits.cover(wmma);
                            });
  for (Point point : waits.missing) {
    pass.function.insert(point, isa::waitFor(isa::Counter::valuResult), Rule::wmmaCompletion);
    pass.function.sites.push_back({point.at, Rule::wmmaCompletion});
  }
  return Error::success();
}

} // namespace

const Erratum wmmaCompletion = {
    .info =
        {.rule = Rule::wmmaCompletion,
         .consequence = Consequence::wrongResult,
         .trigger = "dense FP8, FP6 or FP4 WMMA",
         .action = "wait for the result",
         .reason =
             "These WMMAs finish later on A0, so code timed for B0 can read the result too soon."},
    .pass = addWaits,
};

} // namespace restep::errata
