// Finding the instructions whose results a register may hold.
#include "checker/verify/graph/values.h"

#include <llvm/ADT/DenseSet.h>

namespace restep::verify {

using mc::Role;

class Values::Search {
public:
  explicit Search(Values &values) : values(values), program(values.program) {}

  Definitions run(Pos at, Register name, bool isAfter) {
    found.areOfPair = name < sgprCount && name % 2 == 0;
    pending.push_back({program.blockAt(at), at + isAfter, {name}});
    while (!pending.empty()) {
      Point point = pending.pop_back_val();
      if (!findIn(point))
        leave(point.block, point.location);
    }
    std::ranges::sort(found.all);
    found.all.erase(llvm::unique(found.all), found.all.end());
    // What holds for the start holds for each block on the way, if perhaps with values to spare.
    constexpr size_t costlySearch = 256;
    const bool isKept =
        !seen.empty() && (found.all.size() + found.isOpaque == 1 || seen.size() > costlySearch);
    if (isKept)
      values.answers.push_back(found);
    for (uint32_t *answer : seen)
      *answer = isKept ? values.answers.size() : 0;
    return std::move(found);
  }

private:
  struct Point {
    BlockId block;
    Pos before;
    Location location;
  };

  static uint32_t keyOf(Location location) { return location.name << 8 | location.lane; }

  void leave(BlockId id, Location location) {
    constexpr uint32_t inThisSearch = ~0u;
    if (std::exchange(tableKey, keyOf(location)) != keyOf(location))
      table = &values.remembered[tableKey];
    uint32_t &known = (*table)[id];
    if (known && known != inThisSearch) {
      const Definitions &answer = values.answers[known - 1];
      found.all.append(answer.all);
      found.isOpaque |= answer.isOpaque;
      found.isLostInCall |= answer.isLostInCall;
      found.areOfPair &= answer.areOfPair;
    }
    if (known)
      return;
    known = inThisSearch;
    seen.push_back(&known);
    found.isOpaque |= program.blocks[id].isEntry;
    for (BlockId earlier : program.predecessors(id)) {
      const Block &block = program.blocks[earlier];
      const bool isLost = block.calls() && !values.calleeKeeps(earlier, location.name);
      found.areOfPair =
          found.areOfPair &&
          (!block.calls() || isLost != values.calleeKeeps(earlier, location.name + 1));
      if (isLost)
        found.isOpaque = found.isLostInCall = true;
      else
        pending.push_back({earlier, block.last + 1, location});
    }
  }

  /// False if the value is older than the block.
  bool findIn(const Point &point) {
    Pos begin = program.blocks[point.block].begin;
    Location location = point.location;
    if (point.before > program.blocks[point.block].last &&
        !program.mayWrite(point.block, location.name))
      return false;
    auto mayMatter = [&](Pos at) __attribute__((always_inline)) {
      if (location.name < mc::code::exec && !program.code.formAt(at).writesScalars)
        return false;
      const Instruction instruction = program.code.instructionAt(at);
      return !writesAnotherLane(instruction, location.lane) && instruction.mayWrite(location.name);
    };
    for (Pos at = point.before;
         (at = program.walk.starts.previous(begin, at, mayMatter)) != noPos;) {
      Node node = program.code[at];
      // Banks are not known yet, so a VGPR's number means the same only while they stay.
      if (location.name >= firstVgpr && (node->filler == Filler::bankSwitch || node.writesMode()))
        return found.isOpaque = true;
      const Accesses accesses = accessesOf(node, {});
      for (const Access &access : accesses)
        found.areOfPair &=
            !access.written || access.covers(location.name) == access.covers(location.name + 1);
      for (const Access &access : accesses)
        if (access.written && access.covers(location.name) && define(node, access, point))
          return true;
    }
    return false;
  }

  void follow(const Node &node, BlockId block, const mc::Operand &source, unsigned dword,
              uint8_t lane) {
    found.areOfPair = false;
    if (source.isRegister()) {
      Register name = source.number + dword + (source.kind == mc::Kind::vgpr ? firstVgpr : 0);
      Location location{name, source.kind == mc::Kind::vgpr ? lane : allLanes};
      if (followed.insert({node.at, keyOf(location)}).second)
        pending.push_back({block, node.at, location});
    } else if (source.kind == mc::Kind::special) {
      found.isOpaque = true;
    } else {
      found.all.push_back({noPos, static_cast<uint32_t>(source.value >> 32 * dword)});
    }
  }

  static uint8_t laneOf(const Node &node) {
    mc::Operand lane = node.operand(Role::src1);
    return lane.kind == mc::Kind::constant ? lane.value % 32 : allLanes;
  }

  /// Unoptimised code keeps dozens of SGPRs in the lanes of one VGPR.
  static bool writesAnotherLane(const Instruction &instruction, uint8_t lane) {
    constexpr unsigned codeOfZero = 128;
    const unsigned written = instruction.bits(49, 41) - codeOfZero;
    return instruction->writesLane && lane != allLanes && written < 32 && written != lane;
  }

  /// False if the older value may be left too.
  bool define(const Node &node, const Access &access, const Point &point) {
    Location location = point.location;
    unsigned dword = location.name - access.first;
    mc::Operand second = node.operand(Role::vdst, 1);
    unsigned part = second.isRegister() && firstVgpr + second.number == access.first;
    StringRef name = part ? node->sample.secondMnemonic : node->mnemonic;
    auto copy = [&](Role role, uint8_t lane) {
      follow(node, point.block, node.operand(role, part), dword, lane);
    };
    if (node->writesLane) {
      bool isSure = location.lane != allLanes && laneOf(node) != allLanes;
      if (!isSure || laneOf(node) == location.lane)
        copy(Role::src0, allLanes);
      return isSure && laneOf(node) == location.lane;
    }
    // A vector write leaves inactive lanes as they were, and a function's link is in such a lane.
    bool isLink = (location.name | 1) == returnAddress + 1 && mc::isVectorAlu(node->format);
    found.isOpaque |= access.isVector() || isLink;
    if (node->accessesMemory() || node.isCall() || node->sample.indexed || isLink) {
      found.isOpaque = true;
    } else if (name == "v_readlane_b32") {
      copy(Role::src0, laneOf(node));
    } else if (name == "v_readfirstlane_b32") {
      copy(Role::src0, allLanes);
    } else if (name.contains("_mov_b") || name.starts_with("s_cmov_b")) {
      copy(Role::src0, location.lane);
    } else if (name.starts_with("s_cselect") || name.contains("_cndmask_b32")) {
      copy(Role::src0, location.lane);
      copy(Role::src1, location.lane);
    } else {
      found.all.push_back({node.at, location.name});
      return true;
    }
    return !name.starts_with("s_cmov");
  }

  Values &values;
  const Program &program;
  Definitions found;
  BlockTable<uint32_t> *table = nullptr;
  uint32_t tableKey = ~0u;
  llvm::SmallVector<Point, 4> pending;
  llvm::SmallVector<uint32_t *, 32> seen;
  llvm::SmallDenseSet<std::pair<Pos, uint32_t>, 4> followed;
};

Values::Definitions Values::definitionsOf(Pos at, Register name, bool isAfter) {
  if (recentAnswer.areOfPair && recentQuestion == std::tuple(at, Register(name - 1), isAfter)) {
    Definitions upper = recentAnswer;
    for (Definition &definition : upper.all)
      ++definition.nameOrValue;
    return upper;
  }
  if (const std::tuple question(at, name, isAfter);
      std::exchange(recentQuestion, question) != question)
    recentAnswer = Search(*this).run(at, name, isAfter);
  return recentAnswer;
}

/// The scalar registers that the code from `entry` on may write, with all that it calls.
std::bitset<128> Values::writtenFrom(BlockId entry, unsigned depth) {
  constexpr unsigned deepestCall = 64;
  const auto everything = ~std::bitset<128>();
  if (depth == deepestCall)
    return everything;
  // That is also the answer for a recursive call.
  if (auto [known, isNew] = writtenByCallee.try_emplace(entry, everything); !isNew)
    return known->second;
  std::bitset<128> written;

  llvm::SmallVector<BlockId, 16> pending = {entry};
  llvm::SmallDenseSet<BlockId, 16> seen = {entry};
  while (!pending.empty() && !written.all()) {
    BlockId id = pending.pop_back_val();
    const Block &block = program.blocks[id];
    written |= program.scalarsWrittenIn(id);
    const Indirect *indirect = program.indirectOf(block);
    if (block.isIndirect() ? !indirect || (indirect->isOpen && !indirect->isReturn)
                           : block.flow == Flow::call && block.target == noBlock)
      written = everything;
    program.forEachCallee(id, [&](BlockId callee) { written |= writtenFrom(callee, depth + 1); });
    program.forEachSuccessor(id, [&](BlockId next) {
      if (seen.insert(next).second)
        pending.push_back(next);
    });
  }
  return writtenByCallee[entry] = written;
}

bool Values::calleeKeeps(BlockId call, Register name) {
  if (isCalleeSaved(name))
    return true;
  const Block &block = program.blocks[call];
  const Indirect *indirect = program.indirectOf(block);
  bool keeps = name < 128 && (indirect ? !indirect->isOpen : block.target != noBlock);
  program.forEachCallee(call,
                        [&](BlockId callee) { keeps = keeps && !writtenFrom(callee, 0)[name]; });
  return keeps;
}

} // namespace restep::verify
