// Finding the instructions whose results a register may hold.
#include "checker/verify/graph/values.h"

#include <llvm/ADT/DenseSet.h>

namespace restep::verify {

using mc::Role;

class Values::Search {
public:
  explicit Search(Values &values) : values(values), program(values.program) {}

  Definitions run(Pos at, Register name, bool isAfter) {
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
    uint32_t &known = values.remembered[keyOf(location)][id];
    if (known && known != inThisSearch) {
      const Definitions &answer = values.answers[known - 1];
      found.all.append(answer.all);
      found.isOpaque |= answer.isOpaque;
    }
    if (known)
      return;
    known = inThisSearch;
    seen.push_back(&known);
    found.isOpaque |= program.blocks[id].isEntry;
    for (BlockId earlier : program.predecessors(id)) {
      const Block &block = program.blocks[earlier];
      if (block.calls() && !values.calleeKeeps(earlier, location.name))
        found.isOpaque = true;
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
    for (Pos at = point.before; (at = program.walk.starts.previous(begin, at)) != noPos;) {
      if (!program.code.instructionAt(at).mayWrite(location.name))
        continue;
      Node node = program.code[at];
      // Banks are not known yet, so a VGPR's number means the same only while they stay.
      if (location.name >= firstVgpr && (node->filler == Filler::bankSwitch || node.writesMode()))
        return found.isOpaque = true;
      for (const Access &access : accessesOf(node, {}))
        if (access.written && access.covers(location.name) && define(node, access, point))
          return true;
    }
    return false;
  }

  void follow(const Node &node, BlockId block, const mc::Operand &source, unsigned dword,
              uint8_t lane) {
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
    if (name == "v_writelane_b32") {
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
  llvm::SmallVector<Point, 4> pending;
  llvm::SmallVector<uint32_t *, 32> seen;
  llvm::SmallDenseSet<std::pair<Pos, uint32_t>, 4> followed;
};

Values::Definitions Values::definitionsOf(Pos at, Register name, bool isAfter) {
  return Search(*this).run(at, name, isAfter);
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
  uint64_t wholePairs = 0; // Both halves are known to be written.
  llvm::SmallVector<BlockId, 16> pending = {entry};
  llvm::SmallDenseSet<BlockId, 16> seen = {entry};
  while (!pending.empty() && !written.all()) {
    BlockId id = pending.pop_back_val();
    const Block &block = program.blocks[id];
    for (Pos at = block.begin; at <= block.last;) {
      const Instruction node = program.code.instructionAt(at);
      at += node->words;
      if (!(node.scalarPairs(/*onlyWritten=*/true) & ~wholePairs))
        continue;
      for (const Access &access : accessesOf(node, {}))
        for (unsigned name = access.first; access.written && name < std::min(access.end(), 128u);
             ++name) {
          written.set(name);
          wholePairs |= uint64_t{written[name ^ 1]} << name / 2;
        }
    }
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
