// Which old addresses must stay valid, and which reads of the PC may follow the code instead.
#pragma once

#include "rewriter/layout/relocate/placement.h"

namespace restep::layout {

class Pins {
public:
  /// Pins every open block, and the target of each read that may escape.
  explicit Pins(const Job &job);

  /// Decides the reads of open blocks. Either answer is right for those, and it matters only where
  /// the block has moved, so they are left until that is known.
  void followMovedCode(const Placement &placement);
  /// Whether the value is to lead straight to the new address of its target.
  bool follows(const analysis::PcRead &read) const {
    return following[&read - job.program.pcReads.all.data()];
  }
  /// For a pinned block whose function has moved, the code that leads from one to the other.
  Expected<Words> jumpFor(const Placement::Item &item, const Placement &placement,
                          FarJumps &farJumps) const;

  std::vector<BlockId> blocks; ///< Sorted.

private:
  void decide(llvm::function_ref<bool(BlockId target)> isWanted);

  const Job &job;
  std::vector<uint8_t> following;
};

} // namespace restep::layout
