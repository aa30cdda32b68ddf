#include "rewriter/layout/preserve/holes.h"

#include "rewriter/layout/splices.h"

namespace restep::layout {
namespace {

/// How many holes a search looks at in each direction.
constexpr unsigned searchLimit = 32;

} // namespace

void Holes::addPadding(const analysis::Program &program, const analysis::CodeSection &section) {
  const analysis::Graph &graph = program.graph;
  Pos limit = section.end - std::min<Pos>(section.end - section.begin, tailBytes / 4);
  for (auto id = graph.blockAt(section.begin); id < graph.blocks.size() && graph[id].begin < limit;
       ++id) {
    const analysis::Block &block = graph[id];
    // The s_nop that align dead code are padding too.
    Pos end = block.role == analysis::Block::Role::padding ? block.end : block.begin;
    if (block.role == analysis::Block::Role::dead && graph.predecessors[id].empty())
      end = text.skipNoOps(end, block.end);
    if (end == block.begin)
      continue;
    const analysis::CodeSymbol *owner = program.ownerOf(block.begin).symbol;
    bool isInFunction = owner && block.begin < owner->end;
    // Where the code may read from among itself, zeros may be data.
    bool mayBeData = program.immovable && text.word(block.begin) == 0;
    if (!isInFunction && !mayBeData && !text.relocationIn(block.begin, end))
      add(block.begin, std::min(end, limit));
  }
}

void Holes::add(Pos begin, Pos end) {
  if (begin >= end)
    return;
  auto next = ends.lower_bound(begin);
  if (next != ends.begin() && std::prev(next)->second == begin)
    std::prev(next)->second = end;
  else
    ends.emplace_hint(next, begin, end);
}

std::optional<Pos> Holes::find(Pos near, uint32_t words) const {
  auto first = ends.lower_bound(near), last = first;
  for (unsigned count = 0; count < searchLimit; ++count) {
    if (first != ends.begin())
      --first;
    if (last != ends.end())
      ++last;
  }
  std::optional<std::pair<Pos, Pos>> best;
  for (; first != last; ++first) {
    std::pair<Pos, Pos> sizeAndPlace = {first->second - first->first, first->first};
    int64_t distance = text.addressOf(first->first) - text.addressOf(near);
    if (sizeAndPlace.first >= words && std::abs(distance) / 4 + words <= reach)
      best = std::min(best.value_or(sizeAndPlace), sizeAndPlace);
  }
  return best ? std::optional(best->second) : std::nullopt;
}

std::optional<Pos> Holes::findToward(Pos from, uint64_t toward) const {
  const analysis::CodeSection &section = text.sectionOf(from);
  if (toward > text.addressOf(from)) {
    auto beyond = ends.lower_bound(std::min(from + reach, section.end));
    if (beyond != ends.begin() && std::prev(beyond)->first > from)
      return std::prev(beyond)->first;
  } else if (auto hole = ends.lower_bound(from - std::min(from - section.begin, reach));
             hole != ends.end() && hole->first < from) {
    return hole->first;
  }
  return std::nullopt;
}

void Holes::take(Pos begin, uint32_t words) {
  auto hole = ends.extract(begin);
  hole.key() += words;
  if (hole.key() < hole.mapped())
    ends.insert(std::move(hole));
}

} // namespace restep::layout
