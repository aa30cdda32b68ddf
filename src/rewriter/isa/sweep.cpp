#include "rewriter/isa/sweep.h"

#include "rewriter/isa/wide_sweep.h"

#include <algorithm>

namespace restep::isa {
namespace {

constexpr size_t chainCount = 4, shortestChain = 16;

class Sweeper {
public:
  Sweeper(const uint8_t *code, size_t availableWords, const Watchlist &watchlist, uint8_t *notes)
      : code(code), availableWords(availableWords), watchlist(watchlist),
        entries(watchlist.entries.data()), notes(notes) {}

  /// The longest instruction must fit at `at`. Returns the next start.
  [[gnu::always_inline]] size_t step(size_t at) const {
    Lookup found(code + at * 4, entries);
    if (!found.isEnough()) [[unlikely]]
      return stepSlowly(at);
    notes[at] = found.entry.notes;
    return at + found.words();
  }

  [[gnu::always_inline]] size_t stepSlowly(size_t at) const {
    return at + watchlist.noteSlowly(code + at * 4, availableWords - at, notes[at]);
  }

  /// Covers `chainCount` stretches of `length` words.
  [[gnu::always_inline]] size_t runChains(size_t length) const {
    std::array<size_t, chainCount> at{};
    for (size_t chain = 0; chain < chainCount; ++chain)
      at[chain] = chain * length;
    // The hardware prefetcher is slow to pick up four short streams, so the next call's are fetched
    // at about the pace at which these go.
    const uint8_t *next =
        code + std::min(chainCount * length, availableWords - chainCount * length) * 4;
    while (at[0] < length && at[1] < 2 * length && at[2] < 3 * length && at[3] < 4 * length) {
      __builtin_prefetch(next + at[0] * 4 * chainCount);
      at = {step(at[0]), step(at[1]), step(at[2]), step(at[3])};
    }

    size_t known = 0;
    for (size_t chain = 0; chain < chainCount; ++chain) {
      size_t begin = chain * length, end = begin + length;
      known = join(begin, end, at[chain], known);
      while (known < end)
        known = step(known);
    }
    return known;
  }

private:
  /// Corrects the chain that ran from a guess at `begin` to `reached`, given the true start
  /// `known`. The notes from `end` on are another chain's. Returns the first true start that is
  /// left to do.
  size_t join(size_t begin, size_t end, size_t reached, size_t known) const {
    const size_t noted = std::min(reached, end);
    for (size_t checked = begin;; known = step(known), ++checked) {
      for (; checked < std::min(known, noted); ++checked)
        notes[checked] = 0;
      if (known >= noted)
        return known;
      if (notes[known])
        return reached;
    }
  }

  const uint8_t *code;
  size_t availableWords;
  const Watchlist &watchlist;
  const ScanEntry *entries;
  uint8_t *notes;
};

} // namespace

void Watchlist::add(Op op) {
  watched[static_cast<size_t>(op)] = true;
  const uint64_t head = infoOf(op).encoding;
  const Lookup found(reinterpret_cast<const uint8_t *>(&head));
  if (ScanEntry &entry = entries[&found.entry - scanEntries]; entry.notes)
    entry.notes |= noteNotPlain;
}

size_t sweep(const uint8_t *code, size_t words, size_t availableWords, const Watchlist &watchlist,
             uint8_t *notes, bool mayGoWide) {
  const Sweeper sweeper(code, availableWords, watchlist, notes);
  size_t roomy = std::min(words, availableWords - std::min(availableWords, longestWords - 1));
  size_t at = 0;
  if (mayGoWide && canSweepWide())
    at = sweepWide(code, roomy, availableWords, watchlist, notes);
  else if (roomy >= chainCount * shortestChain)
    at = sweeper.runChains(roomy / chainCount);
  while (at < roomy)
    at = sweeper.step(at);
  while (at < words)
    at = sweeper.stepSlowly(at);
  return at;
}

} // namespace restep::isa
