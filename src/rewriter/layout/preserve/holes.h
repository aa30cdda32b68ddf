// Space within the old code that nothing can jump into, and that new code may therefore take.
#pragma once

#include "rewriter/program.h"

#include <map>

namespace restep::layout {

using analysis::Pos;

class Holes {
public:
  explicit Holes(const analysis::Text &text) : text(text) {}

  /// Adds a section's padding, except that which instruction prefetch needs at its end.
  void addPadding(const analysis::Program &program, const analysis::CodeSection &section);
  void add(Pos begin, Pos end);

  /// The smallest hole of at least `words` that a branch reaches from `near`, and back.
  std::optional<Pos> find(Pos near, uint32_t words) const;
  /// The hole that a branch at `from` reaches and that is closest to the address `toward`.
  std::optional<Pos> findToward(Pos from, uint64_t toward) const;
  /// Takes the first `words` of the hole at `begin`.
  void take(Pos begin, uint32_t words);

  /// A branch's reach in words, less room for the code around the branch.
  static constexpr Pos reach = 0x7fff - 1024;

private:
  const analysis::Text &text;
  std::map<Pos, Pos> ends; ///< By beginning.
};

} // namespace restep::layout
