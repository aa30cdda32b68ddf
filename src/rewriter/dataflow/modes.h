// The settings that change what an instruction means: VGPR banks, rounding, replay and scheduling.
#pragma once

#include "rewriter/cfg/functions.h"

namespace restep::analysis {

/// What holds on every path to some point.
struct Modes {
  /// Bits of `value` and `known`. The first two fields lie as in the MODE register.
  static constexpr uint16_t rounding = 0x00f, denormals = 0x0f0, multiGroupReplay = 0x100,
                            expertScheduling = 0x200;

  bool mayHave(uint16_t flag) const { return (value | ~known) & flag; }
  bool has(uint16_t field, uint16_t bits) const {
    return (known & field) == field && (value & field) == bits;
  }
  void set(uint16_t field, std::optional<uint32_t> bits) {
    value = (value & ~field) | (bits.value_or(0) & field);
    known = bits ? known | field : known & ~field;
  }
  /// Keeps what also holds in `other`. Returns whether anything was lost.
  bool merge(Modes other) {
    if (std::memcmp(this, &other, sizeof other) == 0)
      return false;
    uint16_t keptBits = known & other.known & ~(value ^ other.value);
    uint8_t keptBanks = banks.known & other.banks.known & ~(banks.value ^ other.banks.value);
    bool lost = keptBits != known || keptBanks != banks.known;
    *this = {{uint8_t(banks.value & keptBanks), keptBanks}, uint16_t(value & keptBits), keptBits};
    return lost;
  }

  isa::Banks banks;
  uint16_t value = 0, known = 0;
};

class ModeFlow {
public:
  void solve(const Text &text, const Graph &graph, const Functions &functions, unsigned jobs);

  /// Just before the instruction at `at`, or at the end of `block`.
  Modes before(BlockId block, Pos at) const;
  Modes before(Pos at) const { return before(graph->blockAt(at), at); }

  /// The MODE write that leaves the banks at `at` in doubt, or noPos if only paths that disagree
  /// do.
  Pos findUnknownBankWrite(Pos at) const;

  /// The banks after the instruction at `at`, given those before it.
  isa::Banks banksAfter(const isa::Inst &inst, Pos at, isa::Banks banks) const {
    if (inst.op != isa::Op::s_set_vgpr_msb && inst.info().kind != isa::Class::modeWrite)
      return banks;
    // Only a MODE write just before it, or a computed jump, can leave a switch in doubt.
    constexpr uint32_t setregMask = 0xfe000000, setregs = 0xb8000000;
    auto mayWriteMode = [&](Pos word) { return (text->word(word) & setregMask) == setregs; };
    if (inst.op == isa::Op::s_set_vgpr_msb && anywhereIn.empty() && !mayWriteMode(at - 1) &&
        !mayWriteMode(at - 2))
      return {static_cast<uint8_t>(inst.imm16())};
    return before(graph->blockAt(at), at + inst.size).banks;
  }

private:
  class Solver;

  void applySwitches(BlockId block, Pos from, Pos to, Modes &modes) const;

  const Text *text = nullptr;
  const Graph *graph = nullptr;
  LargeVector<Modes> atEntry;
  /// For each function with a computed jump, the modes in which that may land anywhere in it.
  std::vector<std::optional<Modes>> anywhereIn;
};

} // namespace restep::analysis
