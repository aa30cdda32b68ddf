// What changed between two code objects, as the verifier lines them up. Nothing is executed, and
// nothing here says that a change is right.
#pragma once

#include "support/bytes.h"
#include "support/error.h"

namespace restep::verify {

struct Range {
  uint64_t address = 0, size = 0;
};

/// Code that only moved, with its branches and addresses corrected, is no change.
struct Change {
  std::string function;         ///< Its symbol, or empty in a stripped device function.
  uint64_t functionAddress = 0; ///< In the input.
  /// The old instructions. With size 0, the new ones were inserted before this address.
  Range before;
  /// The new instructions in the order in which they run, with any jumps to a trampoline and back.
  std::vector<Range> after;
  /// The rule as `restep rules` names it; empty for a wait or jump that no one rule explains.
  StringRef rule;
};

struct Changes {
  std::vector<Change> list; ///< In order of input address.
  bool isComplete = false;  ///< Otherwise some code could not be lined up, and is left out.
};

Expected<Changes> findChanges(Bytes input, Bytes output);

} // namespace restep::verify
