// Blocks, and questions about a finished graph.
#include "checker/verify/graph/program.h"

#include "checker/verify/graph/values.h"

#include <llvm/ADT/SetVector.h>

#include <numeric>

namespace restep::verify {

void Walk::add(const Code &code, const Node &node) {
  starts.set(node.at);
  covered.set(node.at, node.at + node->words);
  if (node->isNotable)
    notable.set(node.at);
  bankSwitches.setIf(node.at, node->filler == Filler::bankSwitch);
  if (node.flow == Flow::next)
    return;
  if (node.isFar())
    for (Pos part : code.partsOf(node))
      covered.set(part, part + code.instructionAt(part)->words);
  if (node.target != noPos)
    leaders.set(node.target);
  if (node.flow == Flow::call && node.target != noPos)
    entries.push_back({node.target});
  if (node.flow == Flow::branch || node.isCall())
    leaders.set(node.next);
}

void Program::formBlocks() {
  // Short blocks bound the work of any question that starts in the middle of one.
  constexpr Pos longestBlock = 128;
  const Pos size = code.size();
  Bitmap leaders(size), isEntry(size);
  for (const Entry &entry : walk.entries)
    isEntry.set(entry.at);
  blocks.clear();
  blocks.reserve(walk.leaders.count(0, size) + size / longestBlock);
  for (Pos begin = walk.starts.next(0, size); begin < size;) {
    Pos limit = walk.leaders.next(begin + 1, std::min(begin + longestBlock, size));
    Node last = code[walk.starts.previous(begin, limit)];
    leaders.set(begin);
    Block &block = blocks.emplace_back(
        Block{.begin = begin, .last = last.at, .target = last.target, .flow = last.flow});
    begin = walk.starts.next(last.at + 1, size);
    block.fallsThrough = begin == last.next &&
                         (last.flow == Flow::next || last.flow == Flow::branch || last.isCall());
    // A call with only padding between it and another function does not return.
    Pos after = last.next;
    while (last.isCall() && after < size && !isEntry[after] && code[after]->is("s_nop"))
      ++after;
    if (last.isCall() && (after >= size || isEntry[after] || code[after].flow == Flow::padding))
      block.fallsThrough = false;
  }
  walk.leaders = std::move(leaders);

  footprints.clear();
  footprintIndex = ZeroedArray<uint32_t>(blocks.size());
  writtenScalars.clear();
  blocksBefore = ZeroedArray<uint32_t>(size / 64 + 2);
  for (size_t index = 1; index < blocksBefore.size(); ++index)
    blocksBefore[index] = blocksBefore[index - 1] + walk.leaders.countInCell(64 * index - 1);
  for (Block &block : blocks) // So far it has held a position.
    block.target = isReached(block.target) ? blockAt(block.target) : noBlock;

  firstPredecessor = ZeroedArray<uint32_t>(blocks.size() + 1);
  for (BlockId id = 0; id < blocks.size(); ++id)
    forEachSuccessor(id, [&](BlockId successor) { ++firstPredecessor[successor]; });
  std::partial_sum(firstPredecessor.begin(), firstPredecessor.end(), firstPredecessor.begin());
  allPredecessors = ZeroedArray<BlockId>(firstPredecessor.back());
  for (BlockId id = 0; id < blocks.size(); ++id)
    forEachSuccessor(
        id, [&](BlockId successor) { allPredecessors[--firstPredecessor[successor]] = id; });

  for (BlockId id = 0; id < blocks.size(); ++id) {
    blocks[id].isEntry |= predecessors(id).empty();
    forEachCallee(id, [&](BlockId callee) { blocks[callee].isEntry = true; });
  }
  for (const Entry &entry : walk.entries)
    if ((entry.kernel || entry.escapes || entry.exported) && isReached(entry.at))
      blocks[blockAt(entry.at)].isEntry = true;
}

Mode Program::modeAfter(const Node &node, Mode before) const {
  if (!node->isSetreg || node->words > 1)
    return before.after(node);
  auto [source, isNew] = sourcesOfSetregs.try_emplace(node.at);
  if (isNew || !hasFinalModes) // The answer may depend on the banks.
    source->second = Values(*this).bitsOf(node.at, node.bits(22, 16));
  return before.after(node, source->second);
}

Mode Program::modeAt(Pos at) const {
  const Block &block = blocks[blockAt(at)];
  Mode mode = block.mode;
  if (block.keepsMode)
    return mode;
  Pos done = block.begin;
  walk.notable.forEach(block.begin, at, [&](Pos each) {
    if (code.formAt(each).changesMode)
      mode = modeAfter({code.instructionAt(each), each},
                       modeAfter(std::exchange(done, each), each, mode));
  });
  return modeAfter(done, at, mode);
}

bool Program::findIndirect(const Block &block) const {
  auto found = walk.indirect.find(block.last);
  if (found != walk.indirect.end())
    block.indirect = found - walk.indirect.begin();
  return found != walk.indirect.end();
}

bool Program::forEachFollower(BlockId id, Visit visit) const {
  const Block &block = blocks[id];
  const Indirect *indirect = indirectOf(block);
  bool isOpen = indirect ? indirect->isOpen : block.flow == Flow::call && block.target == noBlock;
  if (block.calls())
    forEachCallee(id, visit);
  else
    forEachSuccessor(id, visit);
  if (!isOpen || block.calls())
    return !isOpen;

  bool isWhole = indirect->isReturn;
  llvm::SmallSetVector<uint32_t, 4> returning;
  returning.insert(block.function);
  for (size_t index = 0; index != returning.size(); ++index) { // NOLINT(modernize-loop-convert)
    const Function &function = functions[returning[index]];
    llvm::for_each(function.returnPoints, visit);
    isWhole &= !function.escapes && !function.exported;
    returning.insert_range(function.continuedFrom);
  }
  return isWhole;
}

void Program::indexReturns() const {
  callsOf.resize(functions.size());
  returnsOf.resize(functions.size());
  for (BlockId id = 0; id < blocks.size(); ++id) {
    forEachCallee(id, [&](BlockId callee) { callsOf[blocks[callee].function].push_back(id); });
    if (const Indirect *jump = indirectOf(blocks[id]); jump && jump->isOpen && !blocks[id].calls())
      returnsOf[blocks[id].function].push_back(id);
  }
}

void Program::forEachForerunner(BlockId id, Visit visit) const {
  if (callsOf.empty())
    indexReturns();
  if (functions[blocks[id].function].entry == id)
    llvm::for_each(callsOf[blocks[id].function], visit);
  for (BlockId earlier : predecessors(id)) {
    if (!blocks[earlier].calls())
      visit(earlier);
    llvm::SmallSetVector<uint32_t, 4> returning;
    forEachCallee(earlier, [&](BlockId callee) { returning.insert(blocks[callee].function); });
    for (size_t index = 0; index != returning.size(); ++index) { // NOLINT(modernize-loop-convert)
      uint32_t function = returning[index];
      llvm::for_each(returnsOf[function], visit);
      for (uint32_t callee : functions[function].callees)
        if (llvm::is_contained(functions[callee].continuedFrom, function))
          returning.insert(callee);
    }
  }
}

std::pair<StringRef, uint64_t> Program::symbolAt(Pos at) const {
  uint64_t address = code.addressOf(at);
  auto after = std::ranges::upper_bound(functionSymbols, address, {}, &object::Symbol::address);
  if (after != functionSymbols.begin()) {
    const object::Symbol &symbol = *after[-1];
    if (!symbol.size || address - symbol.address < symbol.size)
      return {symbol.name, symbol.address};
  }
  if (!isReached(at) || functions.empty())
    return {"", address};
  return {"", std::min(code.addressOf(blocks[functionAt(at).entry].begin), address)};
}

Footprint &Program::findFootprint(BlockId id) const {
  Footprint footprint;
  walk.starts.forEach(blocks[id].begin, blocks[id].last + 1, [&](Pos at) {
    const Form &form = code.formAt(at);
    footprint.pairs |= form.fixedPairs;
    footprint.writtenPairs |= form.fixedWrittenPairs;
    if (form.scalars.empty())
      return;
    const Instruction instruction = code.instructionAt(at);
    footprint.pairs |= instruction.scalarPairs();
    footprint.writtenPairs |= instruction.scalarPairs(/*onlyWritten=*/true);
  });
  footprintIndex[id] = footprints.size() + 1;
  return footprints.emplace_back(footprint);
}

std::bitset<128> Program::scalarsWrittenIn(BlockId id) const {
  Footprint &footprint = footprintOf(id);
  if (footprint.writtenScalars)
    return writtenScalars[footprint.writtenScalars - 1];
  std::bitset<128> &written = writtenScalars.emplace_back();
  footprint.writtenScalars = writtenScalars.size();
  uint64_t wholePairs = 0; // Both halves are known to be written.
  walk.starts.forEach(blocks[id].begin, blocks[id].last + 1, [&](Pos at) {
    if (!code.formAt(at).writesScalars)
      return;
    const Instruction instruction = code.instructionAt(at);
    if (!(instruction.scalarPairs(/*onlyWritten=*/true) & ~wholePairs))
      return;
    for (const Access &access : accessesOf(instruction, {}))
      for (unsigned name = access.first; access.written && name < std::min(access.end(), 128u);
           ++name) {
        written.set(name);
        wholePairs |= uint64_t{written[name ^ 1]} << name / 2;
      }
  });
  return written;
}

uint64_t Program::writtenVgprsOf(BlockId id) const {
  std::optional<uint64_t> &written = footprintOf(id).writtenVgprs;
  if (!written) {
    written = 0;
    walk.starts.forEach(blocks[id].begin, blocks[id].last + 1,
                        [&](Pos at) { *written |= code.instructionAt(at).writtenVgprs(); });
  }
  return *written;
}

} // namespace restep::verify
