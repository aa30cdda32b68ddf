// Whatever code does beyond its registers: memory operations, barriers, messages.
//
// Memory is not modelled. Other waves may change it at any time, so a replacement has to issue the
// very operations that its original does, in the same order, and is then given the same results.
// Only the parts of one instruction may come in any order.
#pragma once

#include "checker/verify/proof/terms.h"

namespace restep::verify {

/// The names of the inputs that are no registers.
namespace input {
constexpr uint32_t floatMode = 2048, otherMode = 2049, special = 2304, firstResult = 4096;
constexpr uint32_t resultsOfOne = 64;
} // namespace input

struct Operation {
  Term kind;
  llvm::SmallVector<Term, 6> operands;
  size_t step = 0; ///< The index of its instruction.
  bool isOptional = false;
  bool isRepeatable = false; ///< Doing it twice in a row is the same as once.
  /// If it loads from LDS: how many dwords, and from where.
  unsigned ldsDwords = 0;
  Term ldsAddress;
  /// The emulator would not show a difference in its operands, so they must be the same terms.
  bool isUntestable = false;
};

/// Offsets in each lane's scratch.
struct SpillRange {
  uint32_t begin = ~0u, end = 0;
  bool isOnStack = false; ///< They count from the stack pointer.
};

class Effects {
public:
  /// Returns the name of the input that is its first result. Nothing if it is the replacement's,
  /// and the original has no such operation left to do.
  std::optional<uint32_t> issue(Operation operation);
  /// What was issued so far was the original's.
  void startReplacement() { isOriginal = false; }
  /// Whether the original has this very operation next.
  bool expects(const Operation &operation) const;
  /// One of the original's operations that the replacement has left out.
  const Operation *missing() const;

  std::vector<Operation> original;
  /// The index of each of the replacement's instructions that issued one, and of the original's.
  std::vector<std::pair<size_t, size_t>> origins;
  /// Operands that have to be equal, but are not the same terms.
  std::vector<std::pair<Term, Term>> doubts;

private:
  std::optional<size_t> find(const Operation &operation) const;

  bool isOriginal = true;
  std::vector<bool> done;
  size_t firstOpen = 0;
};

} // namespace restep::verify
