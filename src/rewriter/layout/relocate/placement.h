// Where each function goes.
//
// Functions keep their order, and each stays at its address unless the one before has grown into
// it. A pinned block must stay valid at its old address, so growth cannot push it along:
//
//   before   | f     | g   | h |          f has grown, and g is pinned
//   after    |j| .   | g   | h | f       |     j: a jump to f, if f is pinned too
//
// A function that no longer fits goes to the smallest gap that holds it, which may be the place of
// another such function, or else to a new last segment.
#pragma once

#include "rewriter/layout/relocate/routes.h"

namespace restep::layout {

/// The longest jump that stands at an old entry: two waits, and a far jump.
constexpr uint32_t entryJumpWords = 7;

struct Placement {
  struct Function {
    uint64_t address = 0;
    uint32_t words = 0;
    std::unique_ptr<Routes> routes;
  };
  /// A function, or else the room for a jump from a pinned block to its new address.
  struct Item {
    static constexpr uint32_t noFunction = ~0U;
    uint64_t end() const { return address + uint64_t{words} * 4; }

    uint64_t address = 0;
    uint32_t words = 0;
    uint32_t function = noFunction;
    BlockId pinned = analysis::noBlock;
    bool keepsNoOps = false; ///< Instead of a jump, since they run into the next one.
  };
  /// A code section, or the appended segment.
  struct Area {
    uint64_t address = 0, end = 0;
    std::vector<Item> items; ///< By address.
  };

  /// The new address of what a jump to `at` should run.
  uint64_t addressOf(const Job &job, Pos at) const;
  /// Gives each function an address, from its length and `blockOffsets`.
  void place(const Job &job, ArrayRef<BlockId> pinned);

  std::vector<Function> functions;
  ZeroedArray<uint32_t> blockOffsets;
  std::vector<Area> areas; ///< One for each code section by address, then the appended one.
};

} // namespace restep::layout
