// What becomes of each value that is read from the PC.
//
// Moved code reads another PC. By default the value is corrected back to its old bits, which is
// right whatever it is for: data never moves, and code that such a value may point to stays
// reachable at its old address. Only a value that nothing but jumps can see follows the code.
#pragma once

#include "rewriter/cfg/text.h"

#include <llvm/ADT/SmallVector.h>

namespace restep::analysis {

/// An s_get_pc_i64, or the return address of an s_call_i64.
struct PcRead {
  enum class Kind : uint8_t {
    unobserved, ///< Unused, a plain return address, or only prefetched from. It is left alone.
    kept,       ///< Every value computed from it keeps its bits.
    target,     ///< It becomes `address`, in the code, and so far only jumps have read it.
  };

  Pos at = 0;
  Kind kind = Kind::unobserved;
  /// `address` lies in the code, and loads use it as their base. A compiler's folded index does
  /// that, but so does a table kept among the code.
  bool readsCode = false;
  /// An unknown amount is added to a label of its own function, and the sum goes out of sight.
  bool sumsWithLabel = false;
  /// The linker completes the address, so a correction belongs in the relocations.
  bool relocated = false;
  uint64_t address = 0;
  /// Why no correction can be shown right, if none can.
  const char *problem = nullptr;
};

/// An instruction that puts half or all of a known address in a register.
struct Definition {
  Pos at = 0;
  /// It does so only on a path that comes through here.
  Pos since = 0;
  uint64_t address = 0;
};

/// A conditional branch on constants, as in a jump that is written to go either way.
struct Decision {
  Pos at = 0;
  Pos since = 0; ///< The constants are all made from here on.
  bool isTaken = false;
};

/// Where tracing stopped with a target's low half still in an SGPR. See escape.h.
struct Holder {
  Pos read = 0;
  Pos before = 0;
  uint16_t sgpr = 0;
};

struct PcReads {
  const PcRead *find(Pos at) const;
  ArrayRef<Definition> definitionsAt(Pos at) const;
  ArrayRef<Holder> holdersOf(const PcRead &read) const;

  std::vector<PcRead> all;             ///< By position.
  std::vector<Definition> definitions; ///< By position.
  std::vector<Holder> holders;         ///< By the position of the read.
  std::vector<Decision> decisions;
  /// Each read whose value is kept, with a word of code that the value points to. Sorted.
  std::vector<std::pair<Pos, Pos>> escapes;
  /// Indirect jumps and calls, each with code that it was seen to go to. Sorted.
  std::vector<std::pair<Pos, Pos>> jumps;
  /// PC-relative relocations, each with the read that it counts from.
  std::vector<std::pair<const object::Relocation *, Pos>> relocations;
};

PcReads tracePcReads(const Text &text, unsigned jobs);

/// Whether the waits with which LLVM starts every device function stand here.
bool hasCompiledPrologue(const Text &text, Pos at);
/// Whether it has those, or a function's symbol.
bool startsLikeAFunction(const Text &text, Pos at);
/// Whether a function seems to start here, or else code that nothing falls into.
bool isFunctionEntry(const Text &text, Pos at);

} // namespace restep::analysis
