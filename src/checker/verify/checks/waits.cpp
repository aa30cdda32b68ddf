#include "checker/verify/checks/waits.h"

#include <llvm/ADT/DenseSet.h>

namespace restep::verify {

llvm::SmallVector<LostWait, 0> findLostWaits(ArrayRef<Node> before, ArrayRef<Node> after,
                                             Origins origins) {
  llvm::SmallVector<LostWait, 0> lost;
  // What lies between the same two operations in the replacement.
  size_t begin = 0, end = 0, nextNop = 0;
  std::optional<Waits> present;
  for (auto [index, node] : llvm::enumerate(before)) {
    if (node->filler != Filler::wait && node->filler != Filler::nop)
      continue;
    for (; end < after.size() && (!origins[end] || *origins[end] < index); ++end) {
      if (origins[end])
        begin = end + 1;
      present.reset();
    }
    if (node->filler == Filler::nop) {
      size_t found = std::max(nextNop, begin);
      while (found < end && after[found].words != node.words)
        ++found;
      if (found == end)
        lost.push_back({static_cast<uint32_t>(index), static_cast<uint32_t>(end)});
      nextNop = std::min(found + 1, end);
      continue;
    }
    if (!present) {
      present.emplace();
      for (const Node &other : after.slice(begin, end - begin))
        present->include(other->waits);
    }
    for (unsigned each = 0; each < counterCount; ++each)
      if (auto counter = static_cast<Counter>(each); (*present)[counter] > node->waits[counter])
        lost.push_back({static_cast<uint32_t>(index), static_cast<uint32_t>(end), counter});
  }
  return lost;
}

bool isCovered(const Program &output, const Bitmap &extra, Pos at, Counter counter,
               unsigned limit) {
  constexpr uint8_t deepestCounter = 63;
  constexpr size_t longestSearch = 1 << 12;
  if (counter > Counter::x || !output.isReached(at))
    return false;
  // These operations do not complete in order, so that only a wait for all of them says anything.
  bool isInOrder = counter != Counter::km && counter != Counter::x;
  struct State {
    BlockId block;
    Pos before;
    uint8_t room, counted; ///< How many older operations may be in flight, and how many are.
  };
  llvm::SmallVector<State, 8> pending = {{output.blockAt(at), at, deepestCounter, 0}};
  llvm::DenseSet<std::pair<BlockId, unsigned>> seen;
  while (!pending.empty()) {
    State state = pending.pop_back_val();
    const Block &block = output.blocks[state.block];
    for (Pos each = state.before;
         state.room && (each = output.walk.starts.previous(block.begin, each)) != noPos;) {
      Instruction instruction = output.code.instructionAt(each);
      if (uint8_t waited = instruction->waits[counter]; isInOrder || !waited)
        state.room = std::min(state.room, waited);
      if (!instruction->raises(counter))
        continue;
      state.room -= isInOrder;
      state.counted += !extra[each];
      if (state.counted > limit)
        return false;
    }
    if (!state.room)
      continue;
    const Function &function = output.functions[block.function];
    if ((block.isEntry && (!function.isKernel || !function.callers.empty())) ||
        seen.size() > longestSearch)
      return false;
    for (BlockId earlier : output.predecessors(state.block)) {
      if (output.blocks[earlier].calls())
        return false;
      if (seen.insert({earlier, state.room << 8 | state.counted}).second)
        pending.push_back({earlier, output.blocks[earlier].last + 1, state.room, state.counted});
    }
  }
  return true;
}

} // namespace restep::verify
