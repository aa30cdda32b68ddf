// Finding where every instruction of a long stretch of code starts.
//
// Each start depends on the length before it, and a processor that follows that one chain mostly
// waits. So several chains run side by side, all but the first from a guessed start. A wrong guess
// falls into step within a few instructions, and that much is done again afterwards. A processor
// with AVX-512 has a faster way: see wide_sweep.h.
#pragma once

#include "rewriter/isa/scanner.h"

#include <vector>

namespace restep::isa {

/// Opcodes that a sweep is to note as not plain, though they are. It costs the sweep nothing, since
/// it is a copy of the scanner's table.
class Watchlist {
public:
  void add(Op op);
  bool has(Op op) const { return watched[static_cast<size_t>(op)]; }

  /// For an instruction whose entry is not enough. Returns its length.
  size_t noteSlowly(const uint8_t *at, size_t availableWords, uint8_t &notes) const {
    Scanned scanned = scanSlowly(at, availableWords);
    notes = notesOf(infoOf(scanned.op), has(scanned.op) ? Class::site : scanned.kind);
    return scanned.words;
  }

  std::vector<ScanEntry> entries{scanEntries, scanEntries + scanEntryCount};

private:
  std::vector<bool> watched = std::vector<bool>(opCount);
};

/// Sets the Note bits of each instruction that starts within `words`, as scan() sees it with
/// `availableWords` in all. `notes` must hold zeros. Returns where the next instruction starts.
size_t sweep(const uint8_t *code, size_t words, size_t availableWords, const Watchlist &watchlist,
             uint8_t *notes, bool mayGoWide = true);

} // namespace restep::isa
