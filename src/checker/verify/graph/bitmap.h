// A bit for each word of code.
#pragma once

#include "support/large_vector.h"

#include <algorithm>
#include <bit>
#include <cstdint>

namespace restep::verify {

/// A word of code. The words of all sections are numbered in one sequence.
using Pos = uint32_t;
constexpr Pos noPos = ~Pos{0};

/// Unlike llvm::BitVector, it copies ranges, and every search has a limit.
class Bitmap {
public:
  explicit Bitmap(size_t size = 0) : cells(size / 64 + 2) {}

  bool operator[](Pos at) const { return cells[at / 64] >> at % 64 & 1; }
  void set(Pos at) { cells[at / 64] |= uint64_t{1} << at % 64; }
  void setIf(Pos at, bool holds) { cells[at / 64] |= uint64_t{holds} << at % 64; }
  void set(Pos begin, Pos end) {
    for (; begin < end; begin += 64)
      add(begin, lowest(end - begin));
  }
  /// Sets the `count` bits from `at` that `other` has set from `from`.
  void copy(Pos at, const Bitmap &other, Pos from, Pos count) {
    for (Pos done = 0; done < count; done += 64)
      add(at + done, other.from(from + done) & lowest(count - done));
  }

  /// The first bit in [begin, end) that is `value`, or else `end`.
  Pos next(Pos begin, Pos end, bool value = true) const {
    for (; begin < end; begin += 64)
      if (uint64_t bits = value ? from(begin) : ~from(begin))
        return std::min<Pos>(begin + std::countr_zero(bits), end);
    return end;
  }
  /// The last set bit in [begin, end) that `matches`, or else noPos.
  [[gnu::always_inline]] Pos previous(Pos begin, Pos end, auto matches) const {
    while (begin < end) {
      Pos count = std::min<Pos>(end - begin, 64);
      end -= count;
      for (uint64_t bits = from(end) & lowest(count); bits; bits ^= std::bit_floor(bits))
        if (Pos at = end + std::bit_width(bits) - 1; matches(at))
          return at;
    }
    return noPos;
  }
  Pos previous(Pos begin, Pos end) const {
    return previous(begin, end, [](Pos) { return true; });
  }
  /// Calls `visit` with each set bit in [begin, end). No step waits for the one before.
  void forEach(Pos begin, Pos end, auto visit) const {
    for (; begin < end; begin += 64)
      for (uint64_t bits = from(begin) & lowest(end - begin); bits; bits &= bits - 1)
        visit(begin + std::countr_zero(bits));
  }

  /// How many bits are set in [begin, end).
  Pos count(Pos begin, Pos end) const {
    Pos total = 0;
    for (; begin < end; begin += 64)
      total += std::popcount(from(begin) & lowest(end - begin));
    return total;
  }

  /// How many are set from the last multiple of 64 up to and including `at`.
  Pos countInCell(Pos at) const { return std::popcount(cells[at / 64] << (63 - at % 64)); }

  /// The 64 bits from `at` on.
  uint64_t from(Pos at) const {
    return cells[at / 64] >> at % 64 | cells[at / 64 + 1] << 1 << (63 - at % 64);
  }
  void add(Pos at, uint64_t bits) {
    cells[at / 64] |= bits << at % 64;
    cells[at / 64 + 1] |= bits >> 1 >> (63 - at % 64);
  }

private:
  static uint64_t lowest(Pos count) {
    return count < 64 ? (uint64_t{1} << count) - 1 : ~uint64_t{0};
  }

  ZeroedArray<uint64_t> cells;
};

} // namespace restep::verify
