// The code that runs in place of a region: its instructions, its edits, and the way back.
#pragma once

#include "rewriter/layout/far_jump.h"
#include "rewriter/layout/preserve/regions.h"

namespace restep::layout {

struct Trampoline {
  Words words;
  std::vector<object::AddressMap::Run> detours;
  unsigned addedJumps = 0; ///< In instructions.
};

/// Code for a jump from an address to old code, or nothing if there is no way.
using JumpMaker =
    llvm::function_ref<std::optional<Words>(uint64_t from, Pos to, unsigned &instructions)>;

/// The trampoline for `region`, to be put at `address`.
std::optional<Trampoline> buildTrampoline(const Job &job, Region region, uint64_t address,
                                          JumpMaker jump);

} // namespace restep::layout
