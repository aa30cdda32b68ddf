#include "rewriter/layout/preserve/regions.h"

#include "rewriter/isa/encode.h"

namespace restep::layout {
namespace {

using analysis::BlockId;
using isa::Class;

/// Sites this close share a trampoline, which is cheaper than the two jumps between them.
constexpr Pos coalescingGap = 12;
/// A shared trampoline stays small enough to fit where others do.
constexpr Pos largestRegion = 256;
/// How many blocks each way are searched for a run to move.
constexpr BlockId searchBlocks = 48;

} // namespace

bool fitsInPlace(const Job &job, const edit::Edit &edit) {
  if (!edit.isMark())
    return edit.words <= edit.replacedWords;
  const analysis::Text &text = job.program.text;
  return isa::branchReaches(text.addressOf(text.eventsIn(edit.at, edit.at + 1)[0].target) -
                            (text.addressOf(edit.at) + 4));
}

bool Regions::covers(Pos at) const {
  auto after = ends.upper_bound(at);
  return after != ends.begin() && std::prev(after)->second > at;
}

void Regions::set(Region region) {
  auto first = ends.lower_bound(region.begin), last = first;
  while (last != ends.end() && last->first < region.end)
    ++last;
  ends.emplace_hint(ends.erase(first, last), region.begin, region.end);
}

/// Whether an instruction that has no edit of its own may run somewhere else.
bool Regions::isMovable(Pos at) const {
  isa::Inst inst = job.program.text.decode(at);
  Class kind = inst.info().kind;
  bool isOrdinary = kind == Class::plain || kind == Class::matrix || kind == Class::modeWrite ||
                    kind == Class::conditionalBranch || kind == Class::branch || kind == Class::end;
  // A write of MODE needs no v_nop only while nothing at all runs before it.
  if (kind == Class::modeWrite && job.program.startsWave(at))
    return false;
  return isOrdinary && !covers(at) && !job.program.text.relocationIn(at, at + inst.size);
}

/// Whether the instruction at `at` is reached only by falling into it.
bool Regions::isOnlyFallenInto(Pos at) const {
  if (!mayMove || at >= job.program.text.sectionOf(at - 1).end)
    return false;
  BlockId id = graph.blockStarting(at);
  return id == analysis::noBlock ||
         (id && graph.onlyPredecessor(id) == id - 1 && graph[id - 1].fallsThrough &&
          !job.program.text.directTargets[at] && !graph[id].hasSymbol && !graph[id].isRun());
}

/// Whether a jump may come between the instruction at `at` and the one before it.
bool Regions::isBoundary(Pos at) const {
  const analysis::Text &text = job.program.text;
  Pos previous = text.starts.previous(text.sectionOf(at - 1).begin, at);
  if (at >= text.limit() || previous == analysis::noPos)
    return true;
  isa::Inst before = text.decode(previous), after = text.decode(at);
  bool leadsToModeWrite =
      isa::writesMode(after) ||
      (after.op == isa::Op::v_nop && at + 1 < text.limit() && isa::writesMode(text.decode(at + 1)));
  bool areWmmas = before.info().kind == Class::matrix && after.info().kind == Class::matrix;
  return !(before.op == isa::Op::v_nop && leadsToModeWrite) && !areWmmas &&
         before.info().kind != Class::getPc && !breaksSequence(job, at);
}

std::vector<Region> Regions::addFor(uint32_t function) {
  const analysis::Text &text = job.program.text;
  const edit::Function &edited = job.functions[function];
  std::vector<Region> added;
  for (const edit::Edit &edit : edited.edits()) {
    if (fitsInPlace(job, edit))
      continue;
    Pos end = edit.at + text.decode(edit.at).size;
    Pos reached = added.empty() ? 0 : added.back().end;
    if (reached && edit.at - reached <= coalescingGap &&
        end - added.back().begin <= largestRegion &&
        graph.blockAt(reached - 1) == graph.blockAt(edit.at))
      while (reached < edit.at && isMovable(reached))
        reached += text.decode(reached).size;
    if (reached == edit.at && mayMove && end - added.back().begin <= largestRegion &&
        graph.blockAt(reached - 1) == graph.blockAt(edit.at))
      added.back().end = end;
    else
      added.push_back({edit.at, end});
  }
  for (Region region : added)
    set(region);
  return added;
}

std::optional<Region> Regions::widened(Region region, uint32_t words) const {
  const analysis::Text &text = job.program.text;
  const Region original = region;
  auto endsWell = [&] { return region.end == original.end || isBoundary(region.end); };
  auto beginsWell = [&] { return region.begin == original.begin || isBoundary(region.begin); };
  // A call returns to the instruction after it, so that has to stay.
  while ((region.words() < words || !endsWell()) && region.words() < largestRegion &&
         isOnlyFallenInto(region.end) && isMovable(region.end) &&
         graph[graph.blockAt(region.end - 1)].exit != Class::trap)
    region.end += text.decode(region.end).size;
  if (!endsWell())
    region.end = original.end;

  while ((region.words() < words || !beginsWell()) &&
         region.begin > text.sectionOf(region.begin).begin && region.words() < largestRegion &&
         isOnlyFallenInto(region.begin)) {
    Pos previous = text.starts.previous(0, region.begin);
    if (!isMovable(previous))
      break;
    region.begin = previous;
  }
  return region.words() >= words && beginsWell() ? std::optional(region) : std::nullopt;
}

bool Regions::findRun(Pos at, uint32_t words, llvm::function_ref<bool(Region)> accept) const {
  const analysis::Text &text = job.program.text;
  BlockId home = graph.blockAt(at);
  for (BlockId step = 0; mayMove && step < 2 * searchBlocks; ++step) {
    BlockId id = step % 2 ? home - step / 2 - 1 : home + step / 2;
    if (id >= graph.blocks.size() || graph[id].role != analysis::Block::Role::live ||
        graph[id].isRun() || &text.sectionOf(graph[id].begin) != &text.sectionOf(at))
      continue;
    Region run{graph[id].begin, graph[id].begin};
    while (run.end < graph[id].end) {
      isa::Inst inst = text.decode(run.end);
      bool belongs = isMovable(run.end) && inst.info().kind != Class::conditionalBranch &&
                     (run.words() || isBoundary(run.begin));
      run.end += inst.size;
      if (!belongs)
        run.begin = run.end;
      if (run.words() < words || !isBoundary(run.end))
        continue;
      if (accept(run))
        return true;
      break;
    }
  }
  return false;
}

} // namespace restep::layout
