// The length and class of an instruction, from tables.
//
// Nearly every instruction is of no interest to any rule, so all that matters is how soon the next
// one's address is known. The fast path gets it from two table rows, with no branch that depends on
// the family. A literal, or anything else that is unusual, takes the slow path.
#pragma once

#include "rewriter/isa/opcode.h"
#include "support/bytes.h"

#include <array>

namespace restep::isa {

extern const FamilyTable families;
extern const ScanEntry scanEntries[];
extern const size_t scanEntryCount;
extern const std::array<uint8_t, 512> sourceMarks;

constexpr size_t longestWords = 4;

struct Scanned {
  Op op = Op::invalid; ///< Of a scaled WMMA, the body's.
  uint8_t words = 1;
  Class kind = Class::invalid;
};

/// The table rows of the instruction at `at`, of which it reads eight bytes.
struct Lookup {
  explicit Lookup(const uint8_t *at, const ScanEntry *entries = scanEntries)
      : head(load<uint64_t>(at)), row(static_cast<uint32_t>(head) >> 23),
        entry(entries[families.firstEntry[row] +
                      (static_cast<uint32_t>(head) >> families.opcodeShift[row] &
                       families.opcodeMask[row])]) {}

  /// If not, ask scanSlowly().
  bool isEnough() const { return !families.mayHaveMarks(row, head) && entry.notes; }
  /// Without a literal.
  size_t words() const { return families.words[row]; }

  uint64_t head;
  size_t row;
  const ScanEntry &entry;
};

Scanned scanSlowly(const uint8_t *at, size_t availableWords);

/// An instruction that does not fit in `availableWords`, which is at least 1, is invalid.
inline Scanned scan(const uint8_t *at, size_t availableWords) {
  if (availableWords >= longestWords)
    if (Lookup found(at); found.isEnough()) [[likely]]
      return {static_cast<Op>(found.entry.op), static_cast<uint8_t>(found.words()),
              found.entry.kind};
  return scanSlowly(at, availableWords);
}

} // namespace restep::isa
