// A matrix instruction runs on beside later VALU instructions, and for longer on A0. Hardware does
// not keep dependent ones apart, so every path from it is searched for one that comes too soon.
// Unlike the other hazards these are absolute: a gap that was short in the input is no excuse.
#include "checker/verify/comparison.h"

namespace restep::verify {
namespace {

using mc::Role;

/// How many VALU instructions must pass before a dependent one.
struct Gap {
  unsigned beforeMatrix = 0, beforeValu = 0;
};

bool hasEightBitInput(const Decoded &instruction) {
  constexpr unsigned eightBitDwords = 16;
  return instruction.find(Role::src0)->dwords == eightBitDwords ||
         instruction.find(Role::src1)->dwords == eightBitDwords;
}

Gap gapAfter(const Decoded &instruction) {
  StringRef name = instruction.mnemonic;
  if (name.starts_with("v_swmmac"))
    return name.ends_with("iu8") ? Gap{5, 8} : Gap{3, 2};
  if (name.ends_with("iu8") || (name.ends_with("f8f6f4") && hasEightBitInput(instruction)))
    return {9, 8};
  return name.ends_with("x4_f32") ? Gap{} : Gap{5, 4};
}

bool finishesLate(const Decoded &instruction) {
  StringRef name = instruction.mnemonic;
  return name.starts_with("v_wmma") &&
         (name.contains("_fp8") || name.contains("_bf8") || name.contains("_f8f6f4"));
}

bool isFactor(const Node &node, const Access &access) {
  return access.role == Role::src0 || access.role == Role::src1 ||
         (access.role == Role::src2 && node.instruction->mnemonic.starts_with("v_swmmac"));
}

class TimingChecker {
public:
  explicit TimingChecker(Comparison &comparison)
      : comparison(comparison), output(comparison.output), findings(comparison.findings) {}

  void check(NodeId id) {
    producer = id;
    operands = output[id].accesses();
    llvm::erase_if(operands, [](const Access &access) {
      return !access.isVector() || access.role == Role::scaleA || access.role == Role::scaleB;
    });
    checkSpacing();
    if (finishesLate(*output[id].instruction))
      checkCompletion();
  }

private:
  template <typename Test> bool conflicts(const Node &node, Test test) const {
    for (const Access &later : node.accesses())
      for (const Access &earlier : operands)
        if (later.overlaps(earlier) && test(earlier, later))
          return true;
    return false;
  }

  void checkSpacing() {
    Gap gap = gapAfter(*output[producer].instruction);
    llvm::SmallVector<std::pair<NodeId, unsigned>, 8> pending;
    llvm::SmallDenseSet<std::pair<NodeId, unsigned>, 32> seen;
    auto goOn = [&](NodeId id, unsigned slots) {
      if (slots < std::max(gap.beforeMatrix, gap.beforeValu))
        output.forEachFollower(id, [&](NodeId follower) {
          if (seen.insert({follower, slots}).second)
            pending.emplace_back(follower, slots);
        });
    };
    for (goOn(producer, 0); !pending.empty();) {
      auto [id, slots] = pending.pop_back_val();
      const Node &node = output[id];
      bool isValu = mc::isVectorAlu(node.instruction->format),
           isMatrix = node.instruction->isMatrix;
      unsigned needed = isMatrix ? gap.beforeMatrix : gap.beforeValu;
      auto depends = [&](const Access &earlier, const Access &later) {
        return isMatrix ? earlier.written && isFactor(node, later)
                        : earlier.written || later.written;
      };
      if (isValu && slots < needed && conflicts(node, depends))
        findings.breaks(
            Rule::wmmaSpacing, Check::hazard, comparison.placeOf(producer),
            llvm::formatv("{0} depends on it after {1} VALU instructions, but A0 needs {2}",
                          findings.quote(node), slots, needed));
      else
        goOn(id, slots + isValu);
    }
  }

  void checkCompletion() {
    llvm::SmallVector<NodeId, 8> pending;
    llvm::SmallDenseSet<NodeId, 32> seen;
    auto visit = [&](NodeId id) {
      if (seen.insert(id).second)
        pending.push_back(id);
    };
    for (output.forEachFollower(producer, visit); !pending.empty();) {
      NodeId id = pending.pop_back_val();
      const Node &node = output[id];
      if (node.instruction->waits[Counter::vaVdst] == 0)
        continue;
      // Matrix instructions finish in order, so that one may overwrite another's result.
      auto usesResult = [&](const Access &earlier, const Access &later) {
        return earlier.written && (later.read || !node.instruction->isMatrix);
      };
      if (conflicts(node, usesResult))
        return void(findings.breaks(
            Rule::wmmaCompletion, Check::hazard, comparison.placeOf(producer),
            findings.quote(node) + " uses its result with no wait for va_vdst between"));
      output.forEachFollower(id, visit);
    }
  }

  const Comparison &comparison;
  const Program &output;
  Findings &findings;
  NodeId producer = noNode;
  Accesses operands;
};

} // namespace

void checkMatrixTiming(Comparison &comparison) {
  TimingChecker checker(comparison);
  for (NodeId id = 0; id < comparison.output.size(); ++id)
    if (comparison.output[id].instruction->isMatrix && comparison.alignment.origin[id] != noNode)
      checker.check(id);
}

} // namespace restep::verify
