// Finding where every instruction of a long stretch of code starts.
//
// Each start depends on the length before it, and a processor that follows that one chain mostly
// waits. So several chains run side by side, all but the first from a guessed start. A wrong guess
// falls into step within a few instructions, and that much is done again afterwards.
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

  std::vector<ScanEntry> entries{scanEntries, scanEntries + scanEntryCount};

private:
  std::vector<bool> watched = std::vector<bool>(opCount);
};

/// Sets the Note bits of each instruction that starts within `words`, as scan() sees it with
/// `availableWords` in all. `notes` must hold zeros. Returns where the next instruction starts.
size_t sweep(const uint8_t *code, size_t words, size_t availableWords, const Watchlist &watchlist,
             uint8_t *notes);

} // namespace restep::isa
