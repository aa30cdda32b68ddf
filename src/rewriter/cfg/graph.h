// The control-flow graph of a whole object. Its blocks tile the code, padding and data included.
#pragma once

#include "rewriter/cfg/adjacency.h"
#include "rewriter/cfg/text.h"

#include <llvm/ADT/SmallVector.h>

namespace restep::analysis {

using BlockId = uint32_t;
constexpr BlockId noBlock = ~BlockId{0};

/// Longer runs are cut, so that a question about one instruction costs a bounded walk.
constexpr Pos maxBlockWords = 256;

struct Block {
  enum class Role : uint8_t {
    unreached, ///< Not yet judged.
    live,      ///< Execution can get here.
    dead,      ///< Code that nothing leads to. It is rewritten like any other.
    padding,
    data,
    gateway, ///< Shared by several far jumps, whose edges bypass it.
  };

  bool isCode() const { return role == Role::live || role == Role::dead; }
  bool isRun() const { return exit == isa::Class::padding || exit == isa::Class::invalid; }
  bool branches() const {
    using enum isa::Class;
    return exit == branch || exit == conditionalBranch || exit == addPc;
  }
  bool calls() const { return exit == isa::Class::call || exit == isa::Class::indirectCall; }
  bool hasTransfer() const { return calls() || exit == isa::Class::indirectJump; }

  Pos begin = 0, end = 0;
  uint32_t firstEvent = 0;
  /// Where it branches to, or else the index of its Transfer.
  uint32_t target = noBlock;
  uint32_t function = 0;
  isa::Class exit = isa::Class::plain; ///< Plain if it ends only because the next block begins.
  Role role : 4 = Role::unreached;
  bool fallsThrough : 1 = false;
  bool startsKernel : 1 = false;
  bool hasSymbol : 1 = false;
  bool isCalled : 1 = false;
  bool isOpen : 1 = false;     ///< Any unresolved jump may use its address, which must stay valid.
  bool isRerouted : 1 = false; ///< `target` is not where its branch instruction points.
  // What it holds, so that most passes need not look at its events or its words.
  bool readsPc : 1 = false; ///< Or prefetches relative to it.
  bool writesMode : 1 = false;
  bool hasMatrix : 1 = false;
  bool switchesBanks : 1 = false;
  uint8_t lastBanks = 0; ///< What its last switch sets.
};

static_assert(sizeof(Block) == 24);

/// A call or an indirect jump.
struct Transfer {
  BlockId block = 0;
  Pos at = 0;
  bool returns = false;
  /// It may also go to an open block or a return point, or leave the object.
  bool unknown = false;
  /// Its target may be the result of arithmetic, or a literal address in the code.
  bool computed = false, literal = false;
  /// Its unknown target need not be an open block or a return point: it may be any instruction.
  bool landsAnywhere = false;
  /// It is unknown, and no return by the calling convention either.
  bool isUnproved = false;
  /// The address was made earlier, and has lived through a call or a join.
  bool reused = false;
  /// Its proof rests on memory, which nothing is expected to change.
  bool viaTable = false;
  uint8_t outsideTargets = 0;
  llvm::SmallVector<BlockId, 2> targets;
};

class Graph {
public:
  /// Blocks also begin at each of `labels`.
  void split(const Text &text, ArrayRef<Pos> labels, unsigned jobs);
  /// Finds predecessors and callers, once roles and targets are known.
  void link(unsigned jobs);
  /// Enough if only calls have gained targets since.
  void linkCalls();
  /// Marks a block as open.
  void open(BlockId id);

  BlockId blockAt(Pos at) const { return leaders.rank(at) - 1; }
  /// The block that begins at `at`, or noBlock.
  BlockId blockStarting(Pos at) const { return at != noPos && leaders[at] ? blockAt(at) : noBlock; }
  const Block &operator[](BlockId id) const { return blocks[id]; }
  const Transfer &transferOf(const Block &block) const { return transfers[block.target]; }

  ArrayRef<Event> eventsOf(BlockId id) const {
    return {events.data() + blocks[id].firstEvent, events.data() + eventsUpTo(id)};
  }
  /// What ends a block that does not just fall through.
  const Event &lastEventOf(BlockId id) const { return events[eventsUpTo(id) - 1]; }

  /// The block that holds the target of a direct branch or call, or noBlock if that is not code.
  BlockId directTargetOf(BlockId id) const {
    const Block &block = blocks[id];
    if (block.branches() && block.target != noBlock && !block.isRerouted) [[likely]]
      return block.target;
    Pos target = lastEventOf(id).target;
    return target == noPos ? noBlock : blockAt(target);
  }

  /// A call's successor is its return point. Dead code has no edge into live code.
  [[gnu::always_inline]] void forEachSuccessor(BlockId id, auto visit) const {
    const Block block = blocks[id];
    auto follow = [&](BlockId to) __attribute__((always_inline)) {
      if (block.role != Block::Role::dead || blocks[to].role == Block::Role::dead)
        visit(to);
    };
    if (block.fallsThrough)
      follow(id + 1);
    if (block.branches() && block.target != noBlock &&
        !(block.fallsThrough && block.target == id + 1))
      follow(block.target);
    else if (block.exit == isa::Class::indirectJump)
      for (BlockId target : transferOf(block).targets)
        follow(target);
  }

  /// Whether execution can get to the block other than from a predecessor.
  bool isEntry(BlockId id) const {
    const Block &block = blocks[id];
    return block.startsKernel || block.isCalled || block.isOpen ||
           (block.hasSymbol && !isContinuation(id)) || predecessors[id].empty();
  }
  /// The only way into a block, or noBlock. A return from a call is no such way.
  BlockId onlyPredecessor(BlockId id) const {
    bool only =
        predecessors[id].size() == 1 && !isEntry(id) && !blocks[predecessors[id][0]].calls();
    return only ? predecessors[id][0] : noBlock;
  }

  /// The transfers that call a block.
  auto callersOf(BlockId id) const {
    return llvm::make_second_range(
        std::ranges::equal_range(calls, id, {}, &std::pair<BlockId, uint32_t>::first));
  }

  ZeroedArray<Block> blocks;
  std::vector<Transfer> transfers; ///< By position.
  /// The few that have a transfer, a trap, a branch to no block, or no instruction. By position.
  std::vector<BlockId> irregular;
  std::vector<BlockId> openBlocks;
  Adjacency predecessors;

private:
  /// A symbol that only names generated code, which is jumped to and never called.
  bool isContinuation(BlockId id) const;
  size_t eventsUpTo(BlockId id) const {
    return &blocks[id] != &blocks.back() ? blocks[id + 1].firstEvent : events.size();
  }
  void findLeaders(ArrayRef<Pos> labels);
  std::vector<Range> batches() const;
  void cutLongBlocks(ArrayRef<Range> ranges, unsigned jobs);
  void fillBlocks(Range range, std::vector<BlockId> &found);
  void addTransfer(BlockId id);
  bool continuesAfter(BlockId id) const;

  const Text *text = nullptr;
  ArrayRef<Event> events;
  Bitmap leaders;
  std::vector<std::pair<BlockId, uint32_t>> calls; ///< Each callee with a transfer. Sorted.
};

} // namespace restep::analysis
