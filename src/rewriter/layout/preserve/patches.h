// What the preserve layout has decided: words overwritten in the old code, and a pool of new code.
#pragma once

#include "rewriter/cfg/reachability.h"
#include "rewriter/layout/layout.h"
#include "rewriter/layout/splices.h"

namespace restep::layout {

class Patches {
public:
  Patches(const analysis::Program &program, object::ObjectChanges &changes, uint64_t poolAddress)
      : program(program), changes(changes), poolAddress(poolAddress) {}

  /// Writes `words` at `at`, and s_nop from there up to `end`. A later patch wins.
  void overwrite(Pos at, ArrayRef<uint32_t> words, Pos end = 0);
  /// The old section with its patches.
  Image imageOf(const analysis::CodeSection &section);

  uint64_t poolEnd() const { return poolAddress + pool.size() * 4; }
  /// Appends code that belongs to the function at `owner`, and names it after that function.
  void addToPool(ArrayRef<uint32_t> words, Pos owner,
                 StringRef suffix = analysis::trampolineSuffix);
  /// Appends words that never execute, or that are filled in later.
  void padPoolTo(uint64_t address);
  void setPoolWord(uint64_t address, uint32_t word) { pool[(address - poolAddress) / 4] = word; }
  /// The pool with the padding that must follow it. Empty if nothing was added.
  ByteVector takePool();

  /// Gives generated code a local symbol, or extends the last one over it.
  void name(uint64_t address, uint64_t bytes, Pos owner,
            StringRef suffix = analysis::trampolineSuffix);

private:
  const analysis::Program &program;
  object::ObjectChanges &changes;
  uint64_t poolAddress;
  std::vector<uint32_t> pool;
  std::vector<std::pair<Pos, uint64_t>> overwritten; ///< Each word, after its sequence number.
  Pos lastOwner = analysis::noPos;
};

} // namespace restep::layout
