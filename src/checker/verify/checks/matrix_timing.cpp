// A matrix instruction runs on beside later instructions, and for longer on A0. Hardware does not
// keep dependent VALU instructions apart from it, nor under expert scheduling memory operations.
// Unlike the other hazards these are absolute: a gap that was short in the input is no excuse.
//
// One pass over each block carries the few that are still running. Those that outlast the block are
// followed into the next ones, for as long as they last.
#include "checker/verify/comparison.h"

namespace restep::verify {
namespace {

using mc::Role;

/// How many VALU instructions must pass before a dependent one.
struct Gap {
  uint8_t beforeMatrix = 0, beforeValu = 0;
};

bool hasEightBitInput(const Form &form) {
  constexpr unsigned eightBitDwords = 16;
  return form.sample.find(Role::src0)->dwords == eightBitDwords ||
         form.sample.find(Role::src1)->dwords == eightBitDwords;
}

Gap gapAfter(const Form &form) {
  StringRef name = form.mnemonic;
  if (name.starts_with("v_swmmac"))
    return name.ends_with("iu8") ? Gap{5, 8} : Gap{3, 2};
  if (name.ends_with("iu8") || (name.ends_with("f8f6f4") && hasEightBitInput(form)))
    return {9, 8};
  return name.ends_with("x4_f32") ? Gap{} : Gap{5, 4};
}

bool finishesLate(const Form &form) {
  StringRef name = form.mnemonic;
  return name.starts_with("v_wmma") &&
         (name.ends_with("p8") || name.ends_with("f8") || name.ends_with("f8f6f4"));
}

bool isFactor(const Node &node, const Access &access) {
  return access.role == Role::src0 || access.role == Role::src1 ||
         (access.role == Role::src2 && node->mnemonic.starts_with("v_swmmac"));
}

struct Producer {
  Pos at;
  Accesses operands;
};

struct Running {
  /// The counter of VALU results holds no more than this.
  static constexpr uint8_t over = 15;

  uint64_t groups, resultGroups;
  uint32_t producer;
  Gap gap;

  uint8_t slots = 0; ///< VALU instructions since it, or `over`.
  /// What later matrix instructions add to va_vdst, or `over` once memory operations are safe.
  /// Other VALU instructions may finish first, and so show nothing.
  uint8_t younger = 0;
};

class TimingChecker {
public:
  explicit TimingChecker(Comparison &comparison)
      : comparison(comparison), output(comparison.output), findings(comparison.findings),
        skipped(comparison.options.skippedRules) {}

  void run() {
    for (BlockId id = 0; id < output.blocks.size() && !findings.areEnough(); ++id) {
      if (!output.blocks[id].hasMatrix)
        continue;
      running.clear();
      for (pass(id, true); !pending.empty();) {
        BlockId next = pending.back().first;
        running = std::move(pending.back().second);
        pending.pop_back();
        pass(next, false);
      }
    }
  }

private:
  using Runners = llvm::SmallVector<Running, 16>;

  void pass(BlockId id, bool startsNew) {
    const Block &block = output.blocks[id];
    Mode mode = block.mode;
    Pos end = block.last + (block.flow == Flow::next);
    for (Pos at = block.begin; at < end;) {
      if (running.empty()) {
        const Pos next = startsNew ? output.walk.notable.next(at, end) : end;
        if (next == end)
          return;
        mode = output.modeAfter(std::exchange(at, next), next, mode);
      }
      Node node{output.code.instructionAt(at), at};
      at += node->words;
      if (!running.empty())
        meet(node, mode);
      if (node->changesMode)
        mode = output.modeAfter(node, mode);
      if (node->isMatrix && startsNew)
        start(node, mode);
    }
    if (running.empty())
      return;
    auto goOn = [&](BlockId next) { enter(next); };
    if (output.forEachFollower(id, goOn))
      return;
    // Behind a pointer may be any function whose address is taken, or any call of one.
    const Function &any = output.functions[output.anyFunction()];
    llvm::for_each(any.returnPoints, goOn);
    for (uint32_t function : any.callees)
      enter(output.functions[function].entry);
  }

  void enter(BlockId id) {
    Runners news;
    for (Running each : running) {
      auto [known, isNew] = atBlocks.try_emplace({id, each.producer}, each);
      Running &old = known->second;
      if (!isNew && each.slots >= old.slots && each.younger >= old.younger)
        continue;
      old.slots = std::min(each.slots, old.slots);
      old.younger = std::min(each.younger, old.younger);
      news.push_back(old);
    }
    if (!news.empty())
      pending.emplace_back(id, std::move(news));
  }

  struct Timing {
    Gap gap;
    bool finishesLate;
  };
  const Timing &timingOf(const Form &form) {
    auto [known, isNew] = timings.try_emplace(&form);
    return isNew ? known->second = {gapAfter(form), finishesLate(form)} : known->second;
  }

  void start(const Node &node, Mode mode) {
    Accesses operands = accessesOf(node, mode);
    llvm::erase_if(operands, [](const Access &access) { return !access.isVector(); });
    uint64_t results = 0;
    for (const Access &access : operands)
      results |= access.written ? vgprGroupsOf(access) : 0;
    const Timing &timing = timingOf(*node.form);
    running.push_back({vgprGroupsOf(node, mode), results, static_cast<uint32_t>(producers.size()),
                       timing.gap, 0, timing.finishesLate ? uint8_t{0} : Running::over});
    producers.push_back({node.at, std::move(operands)});
  }

  void meet(const Node &node, Mode mode) {
    bool isValu = mc::isVectorAlu(node->format), accessesMemory = node->format >= mc::Format::ds;
    if (!isValu && !(accessesMemory && mode.mayBeExpert) &&
        node->waits[Counter::vaVdst] >= Running::over)
      return;
    // A scale prefix counts as an instruction of its own.
    const unsigned counted =
        node->isMatrix && timingOf(*node.form).gap.beforeValu ? node->words / 2 : 0;
    const uint64_t groups = node->filler == Filler::no ? vgprGroupsOf(node, mode) : 0;
    const uint8_t left = node->waits[Counter::vaVdst];
    Running *kept = running.begin();
    for (Running each : running) {
      if (groups & (node->isMatrix ? each.resultGroups : each.groups)) {
        if (isValu && each.slots < (node->isMatrix ? each.gap.beforeMatrix : each.gap.beforeValu))
          checkGap(each, node, mode);
        if (accessesMemory && each.younger < Running::over && mode.mayBeExpert)
          checkCompletion(each, node, mode);
      }
      each.slots = std::min<uint8_t>(each.slots + isValu, Running::over);
      each.younger = left <= each.younger
                         ? Running::over
                         : std::min<uint8_t>(each.younger + counted, Running::over);
      *kept = each;
      kept += each.younger < Running::over ||
              each.slots < std::max(each.gap.beforeMatrix, each.gap.beforeValu);
    }
    running.truncate(kept - running.begin());
  }

  bool conflict(const Running &earlier, const Node &later, Mode mode, auto depends) const {
    for (const Access &access : accessesOf(later, mode))
      for (const Access &operand : producers[earlier.producer].operands)
        if (access.overlaps(operand) && depends(operand, access))
          return true;
    return false;
  }

  [[gnu::noinline]] void checkGap(Running &each, const Node &node, Mode mode) {
    auto depends = [&](const Access &earlier, const Access &later) {
      if (earlier.role == Role::scaleA || earlier.role == Role::scaleB)
        return false;
      return node->isMatrix ? earlier.written && isFactor(node, later)
                            : earlier.written || later.written;
    };
    if (!conflict(each, node, mode, depends))
      return;
    const unsigned needed = node->isMatrix ? each.gap.beforeMatrix : each.gap.beforeValu;
    report(Rule::wmmaSpacing, producers[each.producer],
           llvm::formatv("{0} depends on it after {1} VALU instructions, but A0 needs {2}",
                         findings.quote(node), unsigned{each.slots}, needed));
    each.slots = Running::over;
  }

  [[gnu::noinline]] void checkCompletion(Running &each, const Node &node, Mode mode) {
    // A load writes no sooner than a VALU instruction in its place would.
    auto depends = [&](const Access &earlier, const Access &later) {
      return earlier.written || (later.written && each.slots < each.gap.beforeValu);
    };
    if (!conflict(each, node, mode, depends))
      return;
    report(Rule::wmmaCompletion, producers[each.producer],
           findings.quote(node) + " depends on it, and no wait for va_vdst covers it");
    each.younger = Running::over;
  }

  void report(Rule rule, const Producer &producer, std::string cause) {
    if (!skipped.has(rule))
      findings.breaks(rule, Check::hazard, comparison.alignment.placeOf(producer.at),
                      std::move(cause));
  }

  const Comparison &comparison;
  const Program &output;
  Findings &findings;
  rules::RuleSet skipped;
  std::vector<Producer> producers;
  Runners running;
  llvm::SmallDenseMap<const Form *, Timing, 16> timings;
  std::vector<std::pair<BlockId, Runners>> pending;
  llvm::DenseMap<std::pair<BlockId, uint32_t>, Running> atBlocks;
};

} // namespace

void checkMatrixTiming(Comparison &comparison) { TimingChecker(comparison).run(); }

} // namespace restep::verify
