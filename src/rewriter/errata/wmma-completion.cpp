// wmma-completion: the result of an 8-, 6- or 4-bit float WMMA.
//
// These finish later on A0. Under expert scheduling hardware holds back no memory operation for
// them, so code timed for B0 can store D too soon, or load over a matrix that is still being read.
// WMMAs finish in order, so the wait lets the later ones run on:
//
//   v_wmma_f32_16x16x64_fp8_fp8 v[0:7], v[16:23], v[24:31], v[0:7]
//   v_wmma_f32_16x16x64_fp8_fp8 v[8:15], v[16:23], v[32:39], v[8:15]
//     ->  s_wait_alu depctr_va_vdst(1)
//   ds_store_b32 v40, v0
//
// The cautious form waits for all of them, in every scheduling mode, before any use of D and before
// the code branches or ends.
//
// To avoid it: leave expert scheduling off, and hardware does the waiting.
//
// Source: llvm-project PRs 196353 and 201619, and rocjitsu's gfx1250_b0_to_a0.cpp.
#include "rewriter/errata/wmma.h"

#include <map>
#include <set>

namespace restep::errata {
namespace {

using edit::Cursor;
using edit::Point;

/// A WMMA that may not have finished.
struct Running {
  Point wmma;
  Operand result;
  std::array<Operand, 5> inputs;
  uint64_t resultGroups = 0, inputGroups = 0;
  /// What the WMMAs since have added to va_vdst. Other instructions may overtake it.
  uint8_t later = 0;
  /// VALU slots until even a VALU instruction may overwrite the inputs.
  uint8_t readsFor = 0;
  /// Once it runs on in another function: the last instruction of this one that came before.
  std::optional<Point> exit;
};
using Runners = llvm::SmallVector<Running, 4>;

/// Adds what may also run. Returns whether that is news.
bool merge(Runners &known, const Runners &more) {
  bool isNews = false;
  for (const Running &each : more) {
    Running *same = llvm::find_if(known, [&](const Running &other) {
      return other.wmma == each.wmma && other.exit == each.exit;
    });
    if (same == known.end()) {
      known.push_back(each);
      isNews = true;
    } else if (each.later < same->later || each.readsFor > same->readsFor) {
      same->later = std::min(same->later, each.later);
      same->readsFor = std::max(same->readsFor, each.readsFor);
      isNews = true;
    }
  }
  return isNews;
}

class Waits {
public:
  explicit Waits(const edit::Pass &pass) : pass(pass), cautious(pass.settings.cautious) {
    const analysis::Function &extent = pass.function.extent;
    for (BlockId id = extent.firstBlock; id < extent.endBlock; ++id)
      if (pass.program.graph[id].hasMatrix && pass.program.graph[id].isCode())
        pending.insert(id);
    while (!pending.empty())
      follow(pending.extract(pending.begin()).value());
  }

  /// For each instruction that needs a wait, how many results that may leave unfinished.
  std::map<Point, unsigned> before;
  /// The WMMAs that are this function's last instruction on some path.
  std::map<Point, Inst> behind;

private:
  void follow(BlockId id) {
    const bool isOwn = &pass.all[pass.program.graph[id].function] == &pass.function;
    Runners running = atEntry.lookup(id);
    Cursor at(pass.program, isOwn ? &pass.function : nullptr, id);
    do
      step(at, running);
    while (at.advance());

    llvm::SmallVector<Cursor, 2> next;
    const bool isInSight = running.empty() || pass.successors(id, next);
    if (isOwn && !running.empty())
      lastInsts.try_emplace(at.point, *at);
    // Code that runs into padding has no place for a wait, whatever jump a layout puts between.
    const bool forks = next.size() > 1 || at->info().kind == isa::Class::end;
    for (Running &each : running) {
      each.exit = isOwn ? at.point : each.exit;
      if (!isInSight || (cautious && forks))
        waitAtExit(each);
    }
    if (!isInSight || (cautious && forks))
      return;
    for (const Cursor &to : next) {
      Runners entering = running;
      for (Running &each : entering)
        each.exit = to.isForeign() ? each.exit : std::nullopt;
      if (merge(atEntry[to.block], entering))
        pending.insert(to.block);
    }
  }

  void step(const Cursor &at, Runners &running) {
    const Inst &inst = *at;
    unsigned left = isa::valuResultsLeftBy(inst);
    if (cautious && left)
      left = isa::mostValuResults;
    if (!running.empty() && mustWaitFor(at))
      left = std::min(left, cover(at, running));

    const bool isWmma = isa::isWmma(inst), takesSlot = isWmma || isPlainValu(inst);
    if (takesSlot && !cautious)
      for (Running &each : running)
        each.readsFor -= each.readsFor != 0;
    if (isWmma || left < isa::mostValuResults) {
      const unsigned counted =
          isWmma && inst.op != Op::v_wmma_f32_16x16x4_f32 && !cautious ? 1 + inst.isScaled() : 0;
      llvm::erase_if(running, [&](Running &each) {
        return each.later >= left || (each.later += counted) >= isa::mostValuResults;
      });
    }
    if (inst.has(isa::narrowFloatWmma) && !at.isForeign())
      running.push_back(start(at));
  }

  static bool isPlainValu(const Inst &inst) {
    return isa::isVectorAlu(inst.family()) && inst.info().kind != isa::Class::matrix;
  }

  Running start(const Cursor &at) const {
    const isa::WmmaOperands operands = isa::wmmaOperandsOf(*at);
    const auto scales = at->isScaled() ? isa::scalesOf(*at) : std::array<Operand, 2>{};
    Running wmma{.wmma = at.point,
                 .result = operands[0],
                 .inputs = {operands[1], operands[2], operands[3], scales[0], scales[1]},
                 .resultGroups = operands[0].vgprGroups(),
                 .readsFor = static_cast<uint8_t>(gapAfter(pass, at, operands).beforeValu)};
    for (const Operand &input : wmma.inputs)
      wmma.inputGroups |= input.vgprGroups();
    return wmma;
  }

  bool mustWaitFor(const Cursor &at) const {
    if (cautious || at->family() < isa::Family::ds)
      return cautious && at->family() > isa::Family::smem;
    const analysis::Block &block = pass.program.graph[at.block];
    return pass.program.modes.before(at.block, block.writesMode ? at.point.at : block.begin)
        .mayHave(analysis::Modes::expertScheduling);
  }

  static bool depends(const Cursor &at, const Running &wmma) {
    // Nothing may part a prefix that stands alone from its WMMA, so it waits in that one's stead.
    if (at->has(isa::indexed) || (at->info().kind == isa::Class::matrix && !isa::isWmma(*at)))
      return true;
    const bool mayOverwrite = wmma.readsFor && isa::isMemory(at->family());
    return llvm::any_of(isa::Uses(*at), [&](const isa::Use &use) {
      auto overlaps = [&](const Operand &operand) { return use.registers.mayOverlap(operand); };
      return use.registers.isVgpr() &&
             (overlaps(wmma.result) ||
              (mayOverwrite && use.writes() && llvm::any_of(wmma.inputs, overlaps)));
    });
  }

  /// Notes the wait that the instruction needs. Returns how many results that leaves unfinished.
  unsigned cover(const Cursor &at, Runners &running) {
    unsigned left = isa::mostValuResults;
    const Footprint uses(*at);

    llvm::erase_if(running, [&](const Running &each) {
      if (!(each.resultGroups & uses.touched ||
            (each.readsFor && each.inputGroups & uses.written)) ||
          !depends(at, each))
        return false;
      if (at.isForeign())
        waitAtExit(each);
      else
        left = std::min<unsigned>(left, each.later);
      return true;
    });
    if (left < isa::mostValuResults)
      waitBefore(at.point, left);
    return left;
  }

  void waitBefore(Point point, unsigned left) {
    unsigned &noted = before.try_emplace(point, left).first->second;
    noted = std::min(noted, left);
  }

  void waitAtExit(const Running &wmma) {
    if (const Inst &last = lastInsts.at(*wmma.exit); isa::isWmma(last))
      behind.emplace(*wmma.exit, last);
    else
      waitBefore(*wmma.exit, 0);
  }

  const edit::Pass &pass;
  const bool cautious;
  std::set<BlockId> pending;
  llvm::DenseMap<BlockId, Runners> atEntry;
  std::map<Point, Inst> lastInsts;
};

Error addWaits(edit::Pass &pass) {
  if (!pass.function.extent.hasMatrix ||
      !(pass.settings.cautious || pass.program.text.writesSchedulingMode))
    return Error::success();
  const Waits waits(pass);
  for (auto [point, left] : waits.before) {
    pass.function.insert(point, isa::waitForValuResults(left), Rule::wmmaCompletion);
    pass.function.sites.push_back({point.at, Rule::wmmaCompletion});
  }
  for (const auto &[point, wmma] : waits.behind) {
    pass.function.replace(point, {wmma, isa::waitForValuResults(0)}, Rule::wmmaCompletion);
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
         .action = "wait before a dependent memory operation",
         .reason =
             "These WMMAs finish later on A0, so code timed for B0 can read the result too soon."},
    .pass = addWaits,
};

} // namespace restep::errata
