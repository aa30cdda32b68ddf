// The inside of one relocated function: where each block goes, and how each branch gets there.
//
// s_branch reaches 128 KiB each way. A branch that edits have pushed further hops through islands:
// single branches at groups between blocks. Islands push other branches in turn, so routes are
// planned with a margin of reach to spare, which doubles until the plan holds.
#pragma once

#include "rewriter/layout/far_jump.h"
#include "rewriter/layout/layout.h"

#include <llvm/ADT/DenseMap.h>

namespace restep::layout {

using analysis::BlockId;

struct Routes {
  /// An island, or else the start of a block.
  struct Stop {
    static constexpr uint32_t noGroup = ~0U;
    uint32_t group = noGroup, index = 0;
  };
  struct IslandGroup {
    BlockId after = 0;
    bool isJumpedOver = false;
    uint32_t offset = 0;       ///< Of its first island.
    std::vector<Stop> islands; ///< Where each goes next.
  };

  std::vector<IslandGroup> groups; ///< By position.
  /// For the blocks whose branch does not go straight to its target.
  llvm::DenseMap<BlockId, Stop> firstHops;
  llvm::DenseMap<BlockId, FarJump> farJumps;
};

/// The plan of one function. Offsets count words from its new start.
class FunctionPlan {
public:
  /// `offsets` has an item for each block of the object.
  FunctionPlan(const Job &job, uint32_t function, std::span<uint32_t> offsets,
               std::unique_ptr<Routes> &routes)
      : job(job), text(job.program.text), graph(job.program.graph), index(function),
        function(job.program.functions.all[function]), offsets(offsets), routes(routes) {}

  /// Fills in the offsets and any routes, and returns the function's new length.
  Expected<uint32_t> plan(FarJumps &farJumps);
  /// Gives the call that ends `block` the long form, through its own link register.
  Error lengthenCall(BlockId block);

private:
  uint32_t measure();
  int32_t growthOf(BlockId id) const;
  uint32_t offsetOf(Routes::Stop stop) const;
  std::optional<BlockId> localTargetOf(BlockId id) const;
  bool everyBranchReaches() const;
  void chooseGroups();
  bool route(uint32_t margin, FarJumps &farJumps);

  const Job &job;
  const analysis::Text &text;
  const analysis::Graph &graph;
  uint32_t index;
  const analysis::Function &function;
  std::span<uint32_t> offsets;
  std::unique_ptr<Routes> &routes;
  /// Of the branch that ends each block, where a branch may not reach.
  std::vector<uint32_t> exits;
};

/// Whether the address that this s_get_pc_i64 starts needs a correction, and has no literal to take
/// it.
bool needsAddedCorrection(const Job &job, const analysis::Event &getPc);

} // namespace restep::layout
