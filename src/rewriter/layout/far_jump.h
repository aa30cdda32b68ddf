// Jumps beyond the reach of s_branch, through an SGPR pair. They keep SCC.
#pragma once

#include "rewriter/edit/scratch.h"
#include "rewriter/layout/splices.h"

namespace restep::layout {

struct FarJump {
  /// Its length when it starts at `from`.
  unsigned words(uint64_t from, uint64_t to) const { return encode(from, to).size(); }
  /// With `fixedLength`, the length does not depend on the addresses.
  Words encode(uint64_t from, uint64_t to, bool fixedLength = false) const;
  unsigned instructions() const { return waits.size() + 3; }

  isa::Operand pair;
  /// For whatever may still read or write the pair.
  llvm::SmallVector<isa::Inst, 0> waits;
  /// It saves the return address in the pair.
  bool calls = false;
};

/// For one thread.
class FarJumps {
public:
  FarJumps(const analysis::Program &program, analysis::Headrooms &headrooms,
           llvm::MutableArrayRef<analysis::Resources> needs)
      : narrow(program, headrooms, analysis::Window::Width::narrow), wide(program, headrooms),
        needs(needs) {}

  /// A jump that may run just before the instruction at `at`, if a pair is free there.
  /// Without `tryHard`, it looks only nearby, and only for dead registers.
  std::optional<FarJump> before(Pos at, bool tryHard = true);
  /// One that needs no waits, since nothing else uses its pair.
  std::optional<FarJump> withFreshPair(Pos at);
  /// Whether `pair` would serve there too, with no wait.
  bool canUse(Pos at, const isa::Operand &pair);

private:
  analysis::Scratch scratchAt(analysis::Registers &registers, Pos at);

  analysis::Registers narrow, wide;
  llvm::MutableArrayRef<analysis::Resources> needs;
};

} // namespace restep::layout
