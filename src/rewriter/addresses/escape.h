// Whether anything but a jump can see a code address.
//
// The pair that a compiler has just called through may go on to be compared, stored or passed. So
// a call may be aimed straight at moved code only once every later read of its target is seen to
// be another jump. Otherwise it keeps its bits, and goes by way of the old entry.
#pragma once

#include "rewriter/program.h"

#include <llvm/ADT/DenseMap.h>

namespace restep::analysis {

/// For the reads of one function. Its answers depend on the order in which they are asked for.
class EscapeAnalysis {
public:
  explicit EscapeAnalysis(const Program &program) : program(program) {}

  /// `read` is of kind `target`. A search that runs out of steps answers yes.
  bool mayEscape(const PcRead &read);

private:
  struct Visit {
    BlockId block = 0;
    Pos from = 0;
    bool isInCallee = false;
  };
  enum class Outcome : uint8_t { overwritten, survives, isSeen };

  bool isSeen(const Holder &holder, BlockId target);
  Outcome pass(const Visit &visit);
  bool leave(const Visit &visit, BlockId target);
  void enter(BlockId block, bool isInCallee);

  const Program &program;
  /// For a block, an SGPR and whether it is in a callee: whether the SGPR may be seen from there.
  llvm::DenseMap<uint64_t, bool> verdicts;

  // Of the present search.
  isa::Operand followed;
  int64_t steps = 0;
  bool meetsSeen = false, hasJumped = false;
  bool jumpsThroughIt = false; ///< Of the last block that was passed.
  llvm::SmallVector<Visit> pending;
  llvm::SmallVector<uint64_t> entered;
};

} // namespace restep::analysis
