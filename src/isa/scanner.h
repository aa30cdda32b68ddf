// The length and class of an instruction, from tables.
//
// Nearly every instruction is of no interest to any rule, so all that matters is how soon the next
// one's address is known. The fast path gets it from one table row and three byte look-ups, with
// no branch that depends on the family. Anything unusual takes the slow path.
#pragma once

#include "isa/opcode.h"
#include "support/bytes.h"

#include <array>

namespace restep::isa {

extern const FamilyRow familyRows[512];
extern const ScanEntry scanEntries[];
extern const std::array<uint8_t, 512> sourceMarks;

struct Scanned {
  Op op = Op::invalid; ///< Of a scaled WMMA, the body's.
  uint8_t words = 1;
  Class kind = Class::invalid;
};

struct QuickScan {
  /// If not, `words()` may be wrong: ask scan().
  bool isPlain() const { return !((marks | alwaysMarked) & entry.slowMarks); }
  unsigned words() const {
    constexpr unsigned anyExtraWord =
        extraWord * (1 + (1 << marksPerField) + (1 << 2 * marksPerField));
    return fixedWords + ((marks & anyExtraWord) != 0);
  }

  ScanEntry entry;
  unsigned fixedWords, marks;
};

/// `head` is the instruction's first eight bytes.
inline QuickScan quickScan(uint64_t head) {
  const FamilyRow &row = familyRows[static_cast<uint32_t>(head) >> 23];
  unsigned first = sourceMarks[head >> row.sourceShift[0] & row.sourceMask[0]];
  unsigned second = sourceMarks[head >> row.sourceShift[1] & row.sourceMask[1]];
  unsigned third = sourceMarks[head >> row.sourceShift[2] & row.sourceMask[2]];
  ScanEntry entry = scanEntries[row.firstEntry + (head >> row.opcodeShift & row.opcodeMask)];
  return {entry, row.words, first | second << marksPerField | third << 2 * marksPerField};
}

Scanned scanSlowly(const uint8_t *at, size_t availableWords);

/// An instruction that does not fit in `availableWords`, which is at least 1, is invalid.
inline Scanned scan(const uint8_t *at, size_t availableWords) {
  if (availableWords >= 4) {
    QuickScan quick = quickScan(load<uint64_t>(at));
    if (quick.isPlain()) [[likely]]
      return {static_cast<Op>(quick.entry.op), static_cast<uint8_t>(quick.words()), Class::plain};
  }
  return scanSlowly(at, availableWords);
}

} // namespace restep::isa
