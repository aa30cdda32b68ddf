#include "rewriter/isa/wide_sweep.h"

#include <llvm/Support/ErrorHandling.h>

#ifdef __x86_64__
#include <immintrin.h>

#include <algorithm>
#include <bit>
#include <numeric>

#define WIDE [[gnu::target("avx512f,avx512bw,avx512vbmi,bmi2,lzcnt")]]

namespace restep::isa {
namespace {

using Lanes = uint32_t __attribute__((vector_size(64)));

constexpr unsigned laneCount = 16, partCount = 4, blockWords = partCount * laneCount;
constexpr unsigned lookahead = 8 * blockWords, lengthShift = 4;
/// Every source code that has a mark is one of the 32 from here on.
constexpr unsigned firstMarked = 224;

/// The family table by family and not by row, so that two registers hold a column.
struct Tables {
  Tables() {
    for (size_t row = 0, count = 0; row < 512; ++row) {
      const auto *known = std::find(&firstEntry[0], &firstEntry[count], families.firstEntry[row]);
      const size_t family = familyOfRow[row] = known - firstEntry.data();
      count = std::max(count, family + 1);
      firstEntry[family] = families.firstEntry[row];
      opcodeShift[family] = families.opcodeShift[row];
      opcodeMask[family] = families.opcodeMask[row];
      words[family] = families.words[row];
      sourceMask[family] = families.sourceMask[row];
      for (unsigned source = 0; source < sourceShift.size(); ++source)
        sourceShift[source][family] =
            source < families.sourceCount[row] ? families.sourceShift[source][row] : 64;
    }
    for (unsigned bit = 0; bit < 32; ++bit) {
      const uint8_t mark = sourceMarks[firstMarked + bit];
      (mark == extraWord ? literalCodes : slowCodes) |= uint32_t{mark != 0} << bit;
    }
    std::iota(places.begin(), places.end(), 0);
  }

  using Column = std::array<uint32_t, 2 * laneCount>;
  alignas(64) Column firstEntry{}, opcodeShift{}, opcodeMask{}, words{}, sourceMask{};
  std::array<Column, 3> sourceShift{};
  std::array<uint8_t, blockWords> places{};
  std::array<uint8_t, 512> familyOfRow{};
  uint32_t literalCodes = 0, slowCodes = 0;
};

/// Only the low five bits of each lane count.
WIDE Lanes lookUp(const Tables::Column &column, Lanes family) {
  return _mm512_permutex2var_epi32(_mm512_loadu_si512(&column[0]), family,
                                   _mm512_loadu_si512(&column[laneCount]));
}

/// Unlike the operators, these give 0 for a count of 32 or more.
WIDE Lanes shiftedUp(Lanes value, Lanes count) { return _mm512_sllv_epi32(value, count); }
WIDE Lanes shiftedDown(Lanes value, Lanes count) { return _mm512_srlv_epi32(value, count); }

/// Up to 64 words. Those that are absent read as 0.
struct Block {
  WIDE Lanes wordsOf(unsigned part, unsigned ahead = 0) const {
    const unsigned first = std::min(part * laneCount, count);
    return _mm512_maskz_loadu_epi32(_bzhi_u32(~0U, count - first), code + 4 * (first + ahead));
  }

  const uint8_t *code;
  unsigned count;
};

/// Byte N of each lane is for part N. A gather would take twice as long.
WIDE Lanes familiesOf(const Tables &tables, Block block) {
  Lanes rows{}, tops{};
#pragma GCC unroll 4
  for (unsigned part = 0; part < partCount; ++part) {
    rows |= (block.wordsOf(part) >> 23 & 0xFF) << 8 * part;
    tops |= block.wordsOf(part) >> 24 << 8 * part;
  }
  __m512i quarters[4];
#pragma GCC unroll 4
  for (unsigned quarter = 0; quarter < 4; ++quarter) {
    const uint8_t *table = &tables.familyOfRow[128 * quarter];
    quarters[quarter] =
        _mm512_permutex2var_epi8(_mm512_loadu_si512(table), rows, _mm512_loadu_si512(table + 64));
  }
  const __mmask64 isOdd = _mm512_movepi8_mask(rows);
  return _mm512_mask_blend_epi8(_mm512_movepi8_mask(tops),
                                _mm512_mask_blend_epi8(isOdd, quarters[0], quarters[1]),
                                _mm512_mask_blend_epi8(isOdd, quarters[2], quarters[3]));
}

/// A byte for each word: its notes, and its length from `lengthShift` up. 0 if it takes the slow
/// path.
WIDE __m128i measure(const Tables &tables, const ScanEntry *entries, Lanes first, Lanes second,
                     Lanes family) {
  const Lanes index =
      lookUp(tables.firstEntry, family) +
      (first >> lookUp(tables.opcodeShift, family) & lookUp(tables.opcodeMask, family));
  static_assert(offsetof(ScanEntry, notes) == offsetof(ScanEntry, slowMarks) + 3);
  const Lanes entry = _mm512_i32gather_epi32(index, &entries->slowMarks, sizeof(ScanEntry));

  const Lanes mask = lookUp(tables.sourceMask, family);
  Lanes codes{}, marks{};
#pragma GCC unroll 3
  for (unsigned source = 0; source < tables.sourceShift.size(); ++source) {
    const Lanes shift = lookUp(tables.sourceShift[source], family);
    const Lanes value = (shiftedDown(first, shift) | shiftedDown(second, shift - 32)) & mask;
    const Lanes code = shiftedUp(Lanes{} + 1, value - firstMarked);
    codes |= code;
    marks = code & tables.literalCodes ? marks | extraWord << source * marksPerField : marks;
  }
  const Lanes notes = entry >> 24, words = lookUp(tables.words, family);
  const Lanes measured = notes | (marks ? words + 1 : words) << lengthShift;
  const auto isEnough = notes != 0 && ((codes & tables.slowCodes) | (marks & entry)) == 0;
  return _mm512_cvtepi32_epi8(isEnough ? measured : Lanes{});
}

/// Which words of a block are starts, given one of them.
class Chain {
public:
  /// The chain stops at a word with a length of 0, and where it would leave the block.
  WIDE Chain(__m512i places, __m512i lengths, unsigned count) : places(places) {
    const __m512i next = _mm512_add_epi8(places, lengths);
    jumps[0] = _mm512_mask_mov_epi8(
        places, _mm512_cmplt_epu8_mask(next, _mm512_set1_epi8(static_cast<char>(count))), next);
    for (unsigned level = 1; level < levels; ++level)
      jumps[level] = _mm512_permutexvar_epi8(jumps[level - 1], jumps[level - 1]);
  }

  /// Each word looks for the last start that is not behind it.
  WIDE uint64_t startsFrom(unsigned start) const {
    __m512i reached = _mm512_set1_epi8(static_cast<char>(start));
    for (unsigned level = levels; level--;) {
      const __m512i further = _mm512_permutexvar_epi8(reached, jumps[level]);
      reached = _mm512_mask_mov_epi8(reached, _mm512_cmple_epu8_mask(further, places), further);
    }
    return _mm512_cmpeq_epu8_mask(reached, places);
  }

private:
  static constexpr unsigned levels = std::countr_zero(blockWords);
  __m512i places;
  __m512i jumps[levels]; ///< By 1, 2, 4 and more instructions.
};

WIDE size_t sweepBlocks(const uint8_t *code, size_t words, size_t availableWords,
                        const Watchlist &watchlist, uint8_t *notes) {
  static const Tables tables;
  const __m512i places = _mm512_loadu_si512(tables.places.data());
  const __m512i noteBits = _mm512_set1_epi8((1 << lengthShift) - 1);
  size_t at = 0;
  for (size_t base = 0; base < words; base += blockWords) {
    const unsigned count = std::min<size_t>(blockWords, words - base);
    const Block block{code + 4 * base, count};
    const Lanes family = familiesOf(tables, block);
    __m512i measured{};
#pragma GCC unroll 4
    for (unsigned part = 0; part < partCount; ++part) {
      __builtin_prefetch(code + 4 * std::min(base + part * laneCount + lookahead, availableWords));
      const __m128i bytes = measure(tables, watchlist.entries.data(), block.wordsOf(part),
                                    block.wordsOf(part, 1), family >> 8 * part);
      measured = _mm512_alignr_epi32(_mm512_castsi128_si512(bytes), measured, 4);
    }
    const __m512i lengths = _mm512_srli_epi16(measured, lengthShift) & noteBits;
    const Chain chain(places, lengths, count);
    const auto lengthAt = std::bit_cast<std::array<uint8_t, blockWords>>(lengths);
    while (at < base + count) {
      const uint64_t starts = chain.startsFrom(at - base);
      _mm512_mask_storeu_epi8(notes + base, starts, measured & noteBits);
      const unsigned last = std::bit_width(starts) - 1;
      at = base + last;
      at += lengthAt[last] ? lengthAt[last]
                           : watchlist.noteSlowly(code + 4 * at, availableWords - at, notes[at]);
    }
  }
  return at;
}

} // namespace

bool canSweepWide() { return __builtin_cpu_supports("avx512vbmi"); }

size_t sweepWide(const uint8_t *code, size_t words, size_t availableWords,
                 const Watchlist &watchlist, uint8_t *notes) {
  return sweepBlocks(code, words, availableWords, watchlist, notes);
}

} // namespace restep::isa

#else

bool restep::isa::canSweepWide() { return false; }

size_t restep::isa::sweepWide(const uint8_t *, size_t, size_t, const Watchlist &, uint8_t *) {
  llvm_unreachable("canSweepWide() said no");
}

#endif
