// What the opcode tables say about an instruction. The generator fills these structures at build
// time, and the rest of `isa` reads them.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace restep::isa {

enum class Family : uint8_t {
  invalid,
  sop1,
  sop2,
  sopc,
  sopk,
  sopp,
  smem,
  vop1,
  vop2,
  vopc,
  vop3,
  vop3p,
  vopd,
  vopd3,
  ds,
  flat,
  scratch,
  global,
  buffer,
  tensor,
};

/// How the bits of an operand field name a register.
enum class FieldKind : uint8_t {
  sgpr,         ///< 7 bits.
  sgprPair,     ///< 6 bits: half the number.
  scalarSource, ///< 8 bits: a scalar register or a constant.
  source,       ///< 9 bits: also a VGPR.
  vgpr,         ///< 8 bits.
  dualDestY,    ///< 7 bits: the low bit is the opposite of the other destination's.
};

constexpr unsigned widthOf(FieldKind kind) {
  constexpr uint8_t widths[] = {7, 6, 8, 9, 8, 7};
  return widths[static_cast<unsigned>(kind)];
}

/// Which of the four bank settings applies to a VGPR operand.
enum class Role : uint8_t { src0, src1, src2, dst, none };

/// `merge` writes, but the result may depend on the old value: it counts as a read too.
enum class Access : uint8_t { read, write, merge };

struct Field {
  uint8_t bit = 0; ///< Counted from the start of the instruction.
  FieldKind kind{};
  Role role{};
  Access access{};
  uint8_t registers = 0;
  bool halfSelect = false; ///< Bit 7 of the VGPR number picks a 16-bit half.
  /// From `kind`: which bits count, and the source code that 0 stands for.
  uint16_t mask = 0, base = 0;
};

enum Trait : uint32_t {
  readsScc = 1 << 0,
  writesScc = 1 << 1,
  readsVcc = 1 << 2,
  writesVcc = 1 << 3,
  readsM0 = 1 << 4,
  writesExec = 1 << 5,
  writesSgpr = 1 << 6,     ///< Some field may name a scalar register that is written.
  indexed = 1 << 7,        ///< M0 offsets an operand, so it may be any register from there up.
  transcendental = 1 << 8, ///< Runs beside the next vector instruction.
  sums = 1 << 9,           ///< An integer addition or subtraction, as address arithmetic uses.
  atomic = 1 << 10,
  ownLiteral = 1 << 11, ///< Always followed by a literal that no source field asks for.
  takesDpp = 1 << 12,

  prefetch = 1 << 14,
  copies = 1 << 15,          ///< The result is one of the sources, unchanged.
  secondCopies = 1 << 16,    ///< The same, of a dual instruction's second half.
  narrowFloatWmma = 1 << 17, ///< A dense WMMA of 8-, 6- or 4-bit floats.
  integerWmma = 1 << 18,
  switchesBanks = 1 << 19,
  countsVary = 1 << 20, ///< Other bits decide how many registers some field names.
  oddFields = 1 << 21,  ///< Some field is more than a register number or a constant.
};

/// Why the scanner's caller may want to look at an instruction.
enum class Class : uint8_t {
  plain,
  invalid,
  padding, ///< A zero word or s_code_end, neither of which may execute.
  end,     ///< s_endpgm and the like.
  trap,
  branch,
  conditionalBranch,
  call,
  indirectJump,
  indirectCall,
  addPc,
  getPc,
  pcPrefetch,
  modeWrite, ///< Of MODE or another hardware register.
  matrix,    ///< WMMA, SWMMAC or a scale prefix.
  site,      ///< On a Watchlist, or a 64-bit read of the scratch base. No opcode is of this class.
};

constexpr unsigned maxFields = 8;

struct OpInfo {
  const char *name = "";
  uint32_t encoding = 0; ///< The first word with every operand zero.
  uint32_t traits = 0;
  Family family{};
  Class kind{};
  uint8_t words = 0; ///< Without an optional literal or DPP word.
  uint8_t fieldCount = 0;
  /// Destinations first, then sources, each in encoding order.
  Field fields[maxFields];

  constexpr bool has(Trait trait) const { return traits & trait; }
};

/// What a source field's value means to the scanner. Each of an instruction's three source fields
/// has four such bits.
enum Mark : uint8_t { extraWord = 1, longLiteral = 2, dpp = 4, scratchBase = 8 };
constexpr unsigned marksPerField = 4;

/// What the top nine bits of the first word say. Each member is an array of its own, so that the
/// scanner reaches all of them from one base and one index.
struct FamilyTable {
  template <typename T> using Column = std::array<T, 512>;

  /// Whether a source field has a value from 224 to 255, as every marked one does. Once bit 8 is
  /// flipped, the top bits of such a field are all set, so adding one carries out of it.
  bool mayHaveMarks(size_t row, uint64_t head) const {
    return (((head ^ flipped[row]) & tops[row]) + ones[row]) & carries[row];
  }

  Column<uint64_t> flipped, tops, ones, carries, words;
  Column<uint32_t> firstEntry, opcodeMask;
  Column<uint8_t> opcodeShift;
  std::array<Column<uint8_t>, 3> sourceShift;
  Column<uint16_t> sourceMask;
  Column<uint8_t> sourceCount;
};

/// What a sweep notes about each word of code. Within an instruction it is 0.
enum Note : uint8_t { noteStart = 1, noteNotPlain = 2, noteWritesSgpr = 4, noteSwitchesBanks = 8 };

/// One for each value of a family's opcode field.
struct alignas(8) ScanEntry {
  uint16_t op = 0;
  /// The marks that need more than a look at this entry.
  uint16_t slowMarks = 0;
  Class kind{};
  uint8_t notes = 0; ///< 0 if the entry is never enough.
};

constexpr uint8_t notesOf(const OpInfo &info, Class kind) {
  return noteStart | (kind != Class::plain ? noteNotPlain : 0) |
         (info.has(writesSgpr) ? noteWritesSgpr : 0) |
         (info.has(switchesBanks) ? noteSwitchesBanks : 0);
}

} // namespace restep::isa
