// Where code addresses come from.
//
// Code can move only if every value computed from the PC can be corrected. So each instruction
// that reads the PC is followed forward, until it is clear what its value is for. After that the
// value may travel anywhere: the jump that finally uses it needs no proof.
#pragma once

#include "rewriter/cfg/text.h"

#include <llvm/ADT/SmallVector.h>

namespace restep::analysis {

/// An s_get_pc_i64, or the return address of an s_call_i64.
struct PcRead {
  enum class Kind : uint8_t {
    harmless,    ///< Unused, a plain return address, or only prefetched from.
    data,        ///< Every value computed from it must stay as it is.
    code,        ///< It becomes `address`, which must follow the code.
    unaccounted, ///< See `problem`.
  };

  Pos at = 0;
  Kind kind = Kind::harmless;
  /// `address` may be stored or handed on, so that any unresolved jump could go there.
  bool escapes = false;
  /// `address` lies in the code, and loads use it as their base. A compiler's folded index does
  /// that, but so does a table kept among the code.
  bool readsCode = false;
  /// The linker completes the address, so the relocations follow it and the code does not.
  bool relocated = false;
  uint64_t address = 0;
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

struct PcReads {
  const PcRead *find(Pos at) const;
  ArrayRef<Definition> definitionsAt(Pos at) const;

  std::vector<PcRead> pcReads;         ///< By position.
  std::vector<Definition> definitions; ///< By position.
  std::vector<Decision> decisions;
  /// Indirect jumps and calls, each with code that it was seen to go to. Sorted.
  std::vector<std::pair<Pos, Pos>> jumps;
  /// PC-relative relocations, each with the read that it counts from.
  std::vector<std::pair<const object::Relocation *, Pos>> relocations;
};

PcReads tracePcReads(const Text &text, unsigned jobs);

/// Whether a function seems to start here: it has a symbol, or else nothing falls into it.
bool isFunctionEntry(const Text &text, Pos at);

} // namespace restep::analysis
