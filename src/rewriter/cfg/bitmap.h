// One bit for each word of code: all that is kept about a plain instruction.
#pragma once

#include "support/large_vector.h"

#include <atomic>
#include <bit>
#include <cstdint>

namespace restep::analysis {

/// A word of code, by its offset in the file divided by 4.
using Pos = uint32_t;
constexpr Pos noPos = ~Pos{0};
/// From the first position up to the second.
using Range = std::pair<Pos, Pos>;
/// Enough code for one thread to take at a time.
constexpr Pos batchWords = 64 * 1024;

class Bitmap {
public:
  Bitmap() = default;
  /// Holds every position up to and including `last`.
  explicit Bitmap(Pos last) : words(last / 64 + 1) {}

  bool operator[](Pos at) const { return words[at / 64] >> at % 64 & 1; }
  void set(Pos at) { words[at / 64] |= uint64_t{1} << at % 64; }

  /// The positions that both have. They must be of one size.
  friend Bitmap operator&(const Bitmap &first, const Bitmap &second) {
    Bitmap both(first.words.size() * 64 - 1);
    for (size_t word = 0; word < first.words.size(); ++word)
      both.words[word] = first.words[word] & second.words[word];
    return both;
  }

  /// Sets `bits` in the group of 64 that holds `at`, while other threads do the same.
  void setShared(Pos at, uint64_t bits) {
    if (bits)
      std::atomic_ref(words[at / 64]).fetch_or(bits, std::memory_order_relaxed);
  }
  void setShared(Pos at) { setShared(at, uint64_t{1} << at % 64); }

  /// The first set position from `from` up to `end`, or else `end`.
  Pos next(Pos from, Pos end) const {
    for (; from < end; from = (from | 63) + 1)
      if (uint64_t bits = words[from / 64] >> from % 64)
        return std::min<Pos>(from + std::countr_zero(bits), end);
    return end;
  }

  /// The last set position from `begin` up to `before` that `matches`, or else noPos.
  Pos previous(Pos begin, Pos before, auto matches) const {
    for (; before > begin; before = (before - 1) & ~63U) {
      Pos base = (before - 1) & ~63U;
      for (uint64_t bits = words[base / 64] & ~uint64_t{0} >> (base + 64 - before); bits;) {
        unsigned last = std::bit_width(bits) - 1;
        if (base + last < begin)
          return noPos;
        if (matches(base + last))
          return base + last;
        bits ^= uint64_t{1} << last;
      }
    }
    return noPos;
  }
  Pos previous(Pos begin, Pos before) const {
    return previous(begin, before, [](Pos) { return true; });
  }

  /// Prepares for rank(), after which no bit may change.
  void index() {
    counts = ZeroedArray<uint32_t>(words.size());
    for (uint32_t word = 0, count = 0; word < words.size(); count += std::popcount(words[word++]))
      counts[word] = count;
  }
  /// How many positions up to and including `at` are set.
  uint32_t rank(Pos at) const {
    return counts[at / 64] + std::popcount(words[at / 64] << (63 - at % 64));
  }

private:
  ZeroedArray<uint64_t> words;
  ZeroedArray<uint32_t> counts;
};

} // namespace restep::analysis
