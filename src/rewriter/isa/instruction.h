// One instruction as a value, and the registers that it touches.
#pragma once

#include "rewriter/isa/registers.h"
#include "rewriter/isa/scanner.h"

#include <llvm/ADT/SmallVector.h>

#include <span>

namespace restep::isa {

struct Inst {
  std::array<uint32_t, 4> words{};
  Op op = Op::invalid;
  uint8_t size = 1; ///< In words.
  /// For decoded code, the banks in force. For generated code, those that its operands need.
  Banks banks = Banks::unknown();
  /// Generated with an operand of unknown bank in another role, so it cannot be emitted.
  bool lostBank = false;

  const OpInfo &info() const { return infoOf(op); }
  Family family() const { return info().family; }
  bool has(Trait trait) const { return info().has(trait); }
  /// A WMMA whose first two words are a scale prefix.
  bool isScaled() const { return size == 4; }
  bool hasDpp() const;

  /// No field crosses a word.
  uint32_t bits(unsigned first, unsigned count) const {
    return words[first / 32] >> first % 32 & ((1U << count) - 1);
  }
  void setBits(unsigned first, unsigned count, uint32_t value) {
    uint32_t mask = ((1U << count) - 1) << first % 32;
    words[first / 32] = (words[first / 32] & ~mask) | (value << first % 32 & mask);
  }
  uint16_t imm16() const { return words[0]; }
  /// The constant byte offset of a scalar or vector memory instruction.
  int32_t memoryOffset() const {
    return static_cast<int32_t>(bits(family() == Family::smem ? 32 : 72, 24) << 8) >> 8;
  }

  std::span<const Field> fields() const { return {info().fields, info().fieldCount}; }
  /// What `fields()[index]` names. Its count is 0 if this encoding leaves the field unused.
  Operand operand(unsigned index) const;
  /// Puts `value` in `fields()[index]`, and notes the bank that it needs.
  void setOperand(unsigned index, const Operand &value);
  /// The value of `operand(index)` as a 64-bit constant. A 32-bit literal is zero-extended.
  std::optional<uint64_t> constant64(unsigned index) const;
};

[[gnu::always_inline]] inline Inst decode(const uint8_t *at, size_t availableWords,
                                          Banks banks = {}) {
  Scanned scanned = scan(at, availableWords);
  Inst inst{{}, scanned.op, scanned.words, banks};
  if (availableWords >= 4) [[likely]]
    std::memcpy(inst.words.data(), at, sizeof inst.words);
  else
    std::memcpy(inst.words.data(), at, availableWords * 4);
  return inst;
}

/// False if the first word alone shows that an instruction writes none of these scalar registers.
inline bool mayWriteSgprs(uint32_t word, const Operand &registers) {
  constexpr uint32_t sop1 = 0x17d, vop1 = 0x3f, firstIndexed = 0x40;
  auto overlapsPair = [&](unsigned first) {
    return first < registers.end() && registers.code < first + 2;
  };
  if (word >> 30 == 2 && (word >> 23 != sop1 || (word >> 8 & 0xff) < firstIndexed))
    return overlapsPair(word >> 16 & 0x7e);
  return word >> 31 || word >> 25 == vop1 || overlapsPair(code::vcc);
}

/// False if the first word alone shows that an instruction neither reads nor writes this SGPR.
inline bool mayNameSgpr(uint32_t word, const Operand &sgpr) {
  constexpr uint32_t vop1 = 0x3f;
  return word >> 31 || word >> 25 == vop1 || sgpr.code >= code::vcc ||
         sgpr.code - (word & 0x1ff) < 2;
}

/// The SGPRs and named scalar registers that an instruction may write, other than SCC.
llvm::SmallVector<Operand, 3> scalarResultsOf(const Inst &inst);

struct Use {
  Operand registers;
  Access access;

  bool reads() const { return access != Access::write; }
  bool writes() const { return access != Access::read; }
};

/// Every register that an instruction names or implies, except that EXEC is listed only when it
/// is written. An indexed instruction may touch more; see Trait::indexed.
class Uses {
public:
  explicit Uses(const Inst &inst);
  const Use *begin() const { return items; }
  const Use *end() const { return items + count; }

private:
  unsigned count;
  union { // Left uninitialised: this is built for every instruction that an analysis visits.
    Use items[maxFields + 4];
  };
};

/// Adds what `use` may touch, which for an indexed instruction is everything from there up.
inline void addReach(RegisterSet &set, const Inst &inst, const Use &use) {
  set.add(use.registers);
  if (!inst.has(indexed))
    return;
  if (use.registers.isVgpr())
    set.addRange(use.registers.code, code::vgpr0 + vgprCount);
  else if (isScalarAlu(inst.family()))
    set.addRange(use.registers.code, vcc.end());
}

} // namespace restep::isa
