// The control-flow graph of one object, over the instructions that can be reached.
//
// Nothing is kept for a single instruction but a few bits: whoever needs one decodes it again.
#pragma once

#include "checker/verify/graph/code.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/STLFunctionalExtras.h>

namespace restep::verify {

using BlockId = uint32_t;
constexpr BlockId noBlock = ~BlockId{0};

/// What is known of where an indirect jump or call goes.
struct Indirect {
  llvm::SmallVector<Pos, 1> targets;
  bool isOpen = false;   ///< It may also go elsewhere. A return is open.
  bool isReturn = false; ///< It is open, and jumps through a register in which calls link.
  /// It is no return, and its target may come from memory, an argument or a computation.
  bool isUnproved = false;
  bool isComputed = false;      ///< By arithmetic on values that are not known.
  bool landsAnywhere = false;   ///< It is computed, and may go to what is no function's entry.
  bool dependsOnCallee = false; ///< More may be known of it once more is known of some callee.
};

/// A place where a function starts.
struct Entry {
  Pos at = noPos;
  const object::Kernel *kernel = nullptr;
  bool escapes = false;  ///< Its address is taken, so that any open jump or call may lead to it.
  bool exported = false; ///< A linker may give it callers that we cannot see.
};

/// Keeps the places that are close in the code close in a map, and so in the cache.
struct ByLocality : llvm::DenseMapInfo<Pos> {
  static unsigned getHashValue(Pos at) { return at + (at >> 12) * 1021; }
};

/// What a walk through the code leaves behind, and a graph is built from.
struct Walk {
  explicit Walk(Pos size)
      : starts(size), leaders(size), notable(size), bankSwitches(size), covered(size) {}
  /// Marks an instruction, and the places to which it jumps or returns.
  void add(const Code &code, const Node &node);

  Bitmap starts;              ///< Of instructions.
  Bitmap leaders;             ///< Execution may arrive there from elsewhere than the word before.
  Bitmap notable;             ///< See Form::isNotable.
  Bitmap bankSwitches;        ///< They are too many to be notable.
  Bitmap covered;             ///< Every word of every instruction.
  std::vector<Entry> entries; ///< A place may be listed more than once.
  llvm::MapVector<Pos, Indirect, llvm::DenseMap<Pos, unsigned, ByLocality>> indirect;
};

/// Straight-line code. Blocks are in order of position, and none is long.
struct Block {
  Pos begin = 0, last = 0;  ///< Its first and last instructions.
  BlockId target = noBlock; ///< Of a direct jump, branch or call.
  uint32_t function = ~0u;
  mutable uint32_t indirect = ~0u; ///< In Walk::indirect, once it has been looked up.
  Mode mode;
  Flow flow = Flow::next;
  bool fallsThrough : 1 = false; ///< Into the next block, perhaps after a call.
  bool isEntry : 1 = false; ///< Execution may start here with registers that we know nothing of.

  bool keepsMode : 1 = false; ///< It is known to hold nothing that changes the mode.
  bool hasMatrix : 1 = false;

  bool calls() const { return flow == Flow::call || flow == Flow::indirectCall; }
  bool isIndirect() const { return flow == Flow::indirectJump || flow == Flow::indirectCall; }
};

/// Which registers a block may touch, as Instruction gives them.
struct Footprint {
  uint64_t pairs = 0, writtenPairs = 0;
  std::optional<uint64_t> writtenVgprs;
  uint32_t writtenScalars = 0; ///< An index into those of the program, from 1.
};

/// The code that was first reached from one entry.
struct Function {
  BlockId entry = noBlock;
  bool isKernel = false, escapes = false, exported = false;
  bool mayRun = false; ///< A kernel or an exported function reaches it.
  /// We cannot see all that runs around it, so it is held to LLVM's calling convention.
  bool keepsConvention = false;
  /// One past the highest VGPR that it can be run with, which no indexed access passes.
  Register allocationEnd = 0;
  llvm::SmallVector<uint32_t, 2> callees, callers; ///< Also by a jump.
  llvm::SmallVector<uint32_t, 0> continuedFrom;    ///< Those that jump or run on into it.
  llvm::SmallVector<BlockId, 2> returnPoints;      ///< Of the calls that name it.
};

class Program {
public:
  using Visit = llvm::function_ref<void(BlockId)>;

  /// It has no blocks until `walk` is filled in and they are formed.
  Program(const object::CodeObject &object, DecodeCache &cache, Pos rememberedWords = noPos)
      : object(object), code(object, cache, rememberedWords), walk(code.size()) {}

  void formBlocks();
  /// Groups the blocks, and works out the mode in each.
  void formFunctions();

  /// The block that holds a reached word.
  BlockId blockAt(Pos at) const { return blocksBefore[at / 64] + walk.leaders.countInCell(at) - 1; }
  bool isReached(Pos at) const { return at != noPos && walk.starts[at]; }
  const Function &functionAt(Pos at) const { return functions[blocks[blockAt(at)].function]; }
  /// The mode in which the instruction at `at` runs.
  Mode modeAt(Pos at) const;
  Mode modeAfter(const Node &node, Mode before) const;
  /// After [begin, end), in which nothing but bank switches changes the mode.
  Mode modeAfter(Pos begin, Pos end, Mode before) const {
    const Pos last = walk.bankSwitches.previous(begin, end);
    return last == noPos ? before : before.after(code.instructionAt(last));
  }
  /// Calls `visit` with each instruction of a block, and the mode in which it runs.
  template <typename Each> void forEachNode(BlockId id, Each visit) const {
    Mode mode = blocks[id].mode;
    for (Pos at = blocks[id].begin; at <= blocks[id].last;) {
      Node node = code[at];
      visit(node, mode);
      mode = node->changesMode ? modeAfter(node, mode) : mode;
      at = node.next;
    }
  }
  /// Null unless the block ends with an indirect jump or call.
  const Indirect *indirectOf(const Block &block) const {
    if (!block.isIndirect() || (block.indirect == ~0u && !findIndirect(block)))
      return nullptr;
    return &walk.indirect.begin()[block.indirect].second;
  }

  /// Within a function, stepping over calls.
  [[gnu::always_inline]] void forEachSuccessor(BlockId id, auto &&visit) const {
    const Block &block = blocks[id];
    if (!block.calls())
      forEachTarget(block, visit);
    if (block.fallsThrough)
      visit(id + 1);
  }
  ArrayRef<BlockId> predecessors(BlockId id) const {
    return {allPredecessors.data() + firstPredecessor[id],
            allPredecessors.data() + firstPredecessor[id + 1]};
  }
  /// The known entries that the call at the end of a block leads to.
  [[gnu::always_inline]] void forEachCallee(BlockId id, auto &&visit) const {
    if (blocks[id].calls())
      forEachTarget(blocks[id], visit);
  }
  /// Whatever is known to execute directly after a block: into calls, and out of returns. False if
  /// there may be more, behind a pointer.
  bool forEachFollower(BlockId id, Visit visit) const;
  /// The blocks that execute directly before one, as far as they are known.
  void forEachForerunner(BlockId id, Visit visit) const;

  /// For each function, the greatest of `values` among itself and all that it may call.
  std::vector<unsigned> greatestOfCallees(std::vector<unsigned> values) const;
  /// The same among itself and all that may call it.
  std::vector<unsigned> greatestOfCallers(std::vector<unsigned> values) const;
  /// Stands for whatever an open call leads to: it calls each function that escapes.
  uint32_t anyFunction() const { return functions.size() - 1; }

  /// The name and start of the symbol that `at` belongs to.
  std::pair<StringRef, uint64_t> symbolAt(Pos at) const;
  /// These are quick, and may err towards true.
  bool mayTouch(BlockId id, Register name) const {
    return name >= mc::code::exec || footprintOf(id).pairs >> name / 2 & 1;
  }
  bool mayWrite(BlockId id, Register name) const {
    return name >= firstVgpr
               ? writtenVgprsOf(id) >> name % 64 & 1
               : name >= mc::code::exec || footprintOf(id).writtenPairs >> name / 2 & 1;
  }

  /// Exactly the scalar registers that a block's own instructions write.
  std::bitset<128> scalarsWrittenIn(BlockId id) const;

  const object::CodeObject &object;
  Code code;
  Walk walk;
  LargeVector<Block> blocks;
  std::vector<Function> functions;
  std::vector<const object::Symbol *> functionSymbols; ///< By address.
  bool callsOutside = false;

private:
  [[gnu::always_inline]] void forEachTarget(const Block &block, auto &visit) const {
    if (block.target != noBlock)
      visit(block.target);
    else if (const Indirect *jump = indirectOf(block))
      for (Pos target : jump->targets)
        if (isReached(target))
          visit(blockAt(target));
  }
  void claim(uint32_t function);
  void linkFunctions();
  void findWhatRuns();
  void indexReturns() const;
  bool findIndirect(const Block &block) const;
  Footprint &footprintOf(BlockId id) const {
    return footprintIndex[id] ? footprints[footprintIndex[id] - 1] : findFootprint(id);
  }
  Footprint &findFootprint(BlockId id) const;
  uint64_t writtenVgprsOf(BlockId id) const;

  ZeroedArray<uint32_t> blocksBefore; ///< For every 64 words.
  ZeroedArray<uint32_t> firstPredecessor;
  ZeroedArray<BlockId> allPredecessors;
  bool hasFinalModes = false;
  mutable llvm::DenseMap<Pos, Bits> sourcesOfSetregs;
  mutable LargeVector<Footprint> footprints;
  mutable std::vector<std::bitset<128>> writtenScalars;
  mutable ZeroedArray<uint32_t> footprintIndex; ///< From 1, for each block.
  /// For each function, the blocks that call it and those that return from it.
  mutable std::vector<llvm::SmallVector<BlockId, 2>> callsOf, returnsOf;
};

} // namespace restep::verify
