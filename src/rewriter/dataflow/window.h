// Register dataflow is needed only around the few sites that borrow registers, so it is solved for
// a window of blocks at a time. At the window's edges it assumes the worst.
#pragma once

#include "rewriter/program.h"

namespace restep::analysis {

class Window {
public:
  /// A narrow window costs less where questions are far apart, and proves less.
  enum class Width : uint8_t { narrow, wide };
  explicit Window(Width width) : width(width) {}

  /// Moves to the window around `block`. Returns false if it was there already.
  bool moveTo(const Program &program, BlockId block) {
    const Function &function = program.functions.all[program.graph[block].function];
    if (block >= core && block - core < coreBlocks && block < end)
      return false;
    bool isNarrow = width == Width::narrow && function.end - function.begin > smallFunctionWords;
    BlockId marginBlocks = isNarrow ? leastCore : 256;
    // Where questions come thick, margins would be most of the work. So a narrow window grows.
    bool isNext = block >= core && block - core < 2 * coreBlocks;
    coreBlocks = !isNarrow ? wideCore : isNext ? std::min(2 * coreBlocks, largestCore) : leastCore;
    core = block - (block - function.firstBlock) % coreBlocks;
    begin = core - std::min(core - function.firstBlock, marginBlocks);
    end = std::min(core + coreBlocks + marginBlocks, function.endBlock);
    return true;
  }

  bool holds(BlockId block) const { return block >= begin && block < end; }
  size_t size() const { return end - begin; }

  BlockId begin = 0, end = 0;

private:
  static constexpr Pos smallFunctionWords = 16 * 1024;
  static constexpr BlockId leastCore = 4, largestCore = 1024;
  /// It holds both ends of most far jumps, which are asked about in turn.
  static constexpr BlockId wideCore = 8192;
  Width width;
  BlockId core = 0, coreBlocks = 0;
};

} // namespace restep::analysis
