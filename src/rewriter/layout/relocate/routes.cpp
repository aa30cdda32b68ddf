#include "rewriter/layout/relocate/routes.h"

namespace restep::layout {
namespace {

using analysis::Block;
using analysis::Event;
using isa::Class;

constexpr int64_t reach = 0x7fff; ///< In words.
constexpr uint32_t groupSpacing = 1024, firstMargin = 256, largestMargin = 24 * 1024;
/// With more hops than this, a far jump is better where a register pair is free.
constexpr int64_t hopLimit = 16;
constexpr uint32_t correctionWords = 3;

bool reaches(int64_t branch, int64_t target) {
  return isa::branchReaches((target - branch - 1) * 4);
}

/// The words that a far jump takes at the end of a block.
uint32_t wordsOfExit(const Block &block, const FarJump &farJump) {
  return farJump.encode(0, 0, true).size() + (block.exit == Class::conditionalBranch);
}

} // namespace

bool needsAddedCorrection(const Job &job, const Event &getPc) {
  const analysis::Program &program = job.program;
  const analysis::PcRead &read = *program.pcReads.find(getPc.at);
  if (read.kind == analysis::PcRead::Kind::unobserved || read.relocated)
    return false;
  const Block &block = program.graph[program.graph.blockAt(getPc.at)];
  if (getPc.end() == block.end)
    return true;
  isa::Operand pair = program.text.decode(getPc.at).operand(0);
  isa::Inst add = program.text.decode(getPc.end());
  return add.op != isa::Op::s_add_nc_u64 || add.operand(0) != pair || add.operand(1) != pair ||
         add.operand(2).code != isa::code::literal64 ||
         job.functions[block.function].editAt(getPc.end());
}

/// What a block gains from corrected addresses, and from the new form of its branch.
int32_t FunctionPlan::growthOf(BlockId id) const {
  const Block &block = graph[id];
  int32_t words = 0;
  for (const Event &event : graph.eventsOf(id))
    if (event.kind == Class::getPc && needsAddedCorrection(job, event))
      words += correctionWords;
  if (routes)
    if (auto far = routes->farJumps.find(id); far != routes->farJumps.end())
      return words + wordsOfExit(block, far->second) - graph.lastEventOf(id).words;
  if (block.exit == Class::addPc && graph.lastEventOf(id).target != analysis::noPos)
    words += 1 - graph.lastEventOf(id).words;
  return words;
}

uint32_t FunctionPlan::measure() {
  const edit::Edit *edit = job.functions[index].edits().begin(),
                   *lastEdit = job.functions[index].edits().end();
  Routes::IslandGroup *group = routes ? routes->groups.data() : nullptr;
  Routes::IslandGroup *lastGroup = routes ? group + routes->groups.size() : nullptr;
  const bool hasFarJumps = routes && !routes->farJumps.empty();
  uint32_t offset = 0;
  for (BlockId id = function.firstBlock; id < function.endBlock; ++id) {
    const Block block = graph[id];
    if (block.startsKernel)
      offset += (block.begin - function.begin - offset) % (kernelAlignment / 4);
    offsets[id] = offset;
    offset += std::min(block.end, function.end) - std::min(block.begin, function.end);
    for (; edit != lastEdit && edit->at < block.end; ++edit)
      offset += edit->words - edit->replacedWords;
    if ((block.readsPc || block.exit == Class::addPc || hasFarJumps) && block.isCode())
      offset += growthOf(id);
    if (!exits.empty())
      exits[id - function.firstBlock] = offset - 1;
    if (group != lastGroup && group->after == id) {
      offset += group->isJumpedOver && !group->islands.empty();
      group->offset = offset;
      offset += group++->islands.size();
    }
  }
  return offset;
}

uint32_t FunctionPlan::offsetOf(Routes::Stop stop) const {
  return stop.group == Routes::Stop::noGroup ? offsets[stop.index]
                                             : routes->groups[stop.group].offset + stop.index;
}

std::optional<BlockId> FunctionPlan::localTargetOf(BlockId id) const {
  if (!graph[id].isCode() || (!graph[id].branches() && graph[id].exit != Class::call))
    return std::nullopt;
  const Event &branch = graph.lastEventOf(id);
  BlockId target = graph.blockStarting(branch.target);
  // The linker aims a relocated branch, so it can take no other route.
  if (target < function.firstBlock || target >= function.endBlock ||
      text.relocationIn(branch.at, branch.end()))
    return std::nullopt;
  return target;
}

bool FunctionPlan::everyBranchReaches() const {
  for (BlockId id = function.firstBlock; id < function.endBlock; ++id) {
    std::optional<BlockId> target = localTargetOf(id);
    if (!target || routes->farJumps.contains(id))
      continue;
    Routes::Stop stop = routes->firstHops.lookup_or(id, Routes::Stop{.index = *target});
    if (!reaches(exits[id - function.firstBlock], offsetOf(stop)))
      return false;
  }
  return llvm::all_of(routes->groups, [&](const Routes::IslandGroup &group) {
    uint32_t offset = group.offset;
    return group.islands.size() < reach &&
           llvm::all_of(
               group.islands, [&](Routes::Stop next) { return reaches(offset++, offsetOf(next)); });
  });
}

/// The best boundary in each stretch: one that nothing falls through, or else one after a branch.
void FunctionPlan::chooseGroups() {
  std::vector<Routes::IslandGroup> &groups = routes->groups;
  uint32_t stretch = ~0U;
  int best = 0;
  for (BlockId id = function.firstBlock; id + 1 < function.endBlock && graph[id].end < function.end;
       ++id) {
    const Block &block = graph[id];
    if (!block.isCode() && block.role != Block::Role::padding)
      continue;
    // A call's return point, a trap's and a scale prefix's WMMA must stay where they are.
    ArrayRef<Event> events = graph.eventsOf(id);
    bool bindsNext =
        !events.empty() && events.back().end() == block.end &&
        (events.back().kind == Class::matrix || events.back().kind == Class::modeWrite);
    bool leadsToModeWrite =
        block.exit == Class::plain && (text.decode(block.end).info().kind == Class::modeWrite ||
                                       text.decode(block.end).op == isa::Op::v_nop);
    if (bindsNext || leadsToModeWrite ||
        (block.exit == Class::plain && breaksSequence(job, block.end)))
      continue;
    bool isJumpedOver =
        block.isCode() && (block.fallsThrough || block.calls() || block.exit == Class::trap);
    int score = !isJumpedOver ? 3 : block.exit != Class::plain ? 2 : 1;

    if (std::exchange(stretch, offsets[id + 1] / groupSpacing) != offsets[id + 1] / groupSpacing) {
      groups.emplace_back();
      best = -1;
    }
    if (score > best) {
      best = score;
      groups.back() = {id, isJumpedOver};
    }
  }
}

Error FunctionPlan::lengthenCall(BlockId block) {
  Pos at = graph.lastEventOf(block).at;
  isa::Operand link = text.decode(at).operand(0);
  if (!link.isScalarRegister())
    return atPlace(job.program.placeOf(at),
                   refuse("the callee is out of reach, and no register pair is free"));
  if (!routes)
    routes = std::make_unique<Routes>();
  routes->farJumps[block] = {link, {}, true};
  return Error::success();
}

/// Plans on the offsets without islands. Returns false if some branch has no route at all.
bool FunctionPlan::route(uint32_t margin, FarJumps &farJumps) {
  std::vector<Routes::IslandGroup> &groups = routes->groups;
  for (Routes::IslandGroup &group : groups)
    group.islands.clear();
  routes->firstHops.clear();
  measure();

  const int64_t hop = reach - margin;
  std::vector<std::pair<BlockId, BlockId>> distant;
  for (BlockId id = function.firstBlock; id < function.endBlock; ++id)
    if (std::optional<BlockId> target = localTargetOf(id))
      if (std::abs(int64_t{offsets[*target]} - exits[id - function.firstBlock]) > hop &&
          !routes->farJumps.contains(id))
        distant.emplace_back(*target, id);
  llvm::sort(distant);

  llvm::SmallDenseMap<uint32_t, uint32_t> islandAt; // For the present target, by group.
  auto findHop = [&](int64_t from, int64_t to) -> std::optional<uint32_t> {
    auto beyond = std::ranges::partition_point(groups, [&](const Routes::IslandGroup &group) {
      return to > from ? group.offset <= from + hop : group.offset < from - hop;
    });
    size_t found = beyond - groups.begin() - (to > from);
    if (found >= groups.size() || std::abs(groups[found].offset - to) >= std::abs(from - to) ||
        std::abs(groups[found].offset - from) > hop)
      return std::nullopt;
    return found;
  };
  Overhead &overhead = job.overheads[index] = {};
  auto addHops = [&](BlockId id, BlockId target) {
    Routes::Stop *link = &routes->firstHops[id];
    for (int64_t from = exits[id - function.firstBlock], to = offsets[target];
         std::abs(to - from) > hop;) {
      std::optional<uint32_t> next = findHop(from, to);
      if (!next)
        return false;
      auto [island, added] = islandAt.try_emplace(*next, groups[*next].islands.size());
      *link = {*next, island->second};
      if (!added)
        break;
      overhead.instructionsForAddPc += graph[id].exit == Class::addPc;
      link = &groups[*next].islands.emplace_back(Routes::Stop{.index = target});
      from = groups[*next].offset;
    }
    return true;
  };
  auto addFarJump = [&](BlockId id, BlockId target, bool tryHard) {
    std::optional<FarJump> jump = farJumps.before(graph[target].begin, tryHard);
    return jump && routes->farJumps.try_emplace(id, *jump).second;
  };

  BlockId previous = analysis::noBlock;
  for (auto [target, id] : distant) {
    if (std::exchange(previous, target) != target)
      islandAt.clear();
    bool isVeryFar = std::abs(int64_t{offsets[target]} - offsets[id]) > hopLimit * hop;
    if (graph[id].exit == Class::call && !llvm::errorToBool(lengthenCall(id)))
      continue;
    bool prefersFarJump = isVeryFar || margin == largestMargin;
    if (!(prefersFarJump && addFarJump(id, target, false)) && !addHops(id, target) &&
        !addFarJump(id, target, true))
      return false;
  }
  return true;
}

Expected<uint32_t> FunctionPlan::plan(FarJumps &farJumps) {
  uint32_t words = measure();
  if (words <= reach)
    return words;

  if (!routes)
    routes = std::make_unique<Routes>();
  exits.resize(function.endBlock - function.firstBlock);
  words = measure();
  if (everyBranchReaches())
    return words;
  if (routes->groups.empty())
    chooseGroups();
  for (uint32_t margin = firstMargin; route(margin, farJumps);
       margin = std::min(2 * margin, largestMargin)) {
    words = measure();
    if (everyBranchReaches())
      return words;
    if (margin == largestMargin)
      break;
  }
  return atPlace(
      job.program.placeOf(function.begin),
      refuse("a branch is out of reach, with no room for islands and no register pair free"));
}

} // namespace restep::layout
