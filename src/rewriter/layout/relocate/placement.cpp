#include "rewriter/layout/relocate/placement.h"

#include "rewriter/cfg/reachability.h"

#include <map>

namespace restep::layout {
namespace {

using analysis::CodeSection;
using analysis::Function;
using Area = Placement::Area;
using Item = Placement::Item;

/// The first address from `cursor` on that keeps the function's kernels aligned.
uint64_t alignedFor(const analysis::Text &text, const Function &function, uint64_t cursor) {
  bool hasKernel =
      llvm::any_of(text.symbolsIn(function.begin, function.end), [](const auto &symbol) {
        return symbol.kind == analysis::CodeSymbol::Kind::kernel;
      });
  return hasKernel ? cursor + (text.addressOf(function.begin) - cursor) % kernelAlignment : cursor;
}

class SectionPlacer {
public:
  SectionPlacer(const Job &job, Placement &placement, const CodeSection &section,
                ArrayRef<BlockId> pinned)
      : text(job.program.text), graph(job.program.graph), functions(job.program.functions.all),
        placement(placement), section(section), pinned(pinned),
        first(job.program.functionIndexAt(section.begin)),
        last(job.program.functionIndexAt(section.end - 1)),
        limit(object::growthLimit(*text.object, section.index) & ~uint64_t{3}),
        oldTail(uint64_t{section.end - functions[last].end} * 4),
        roomEnd(limit - std::min(tailBytes, oldTail)), area{section.address} {}

  /// Adds to `homeless` the functions for which the section has no room.
  Area place(std::vector<uint32_t> &homeless) && {
    const size_t before = homeless.size();
    std::vector<uint32_t> evicted = placeInOrder();
    if (!evicted.empty())
      fillGaps(evicted, homeless);

    const uint64_t oldEnd = section.address + uint64_t{section.end - section.begin} * 4;
    const bool shrinks = homeless.size() > before;
    area.end = area.items.empty() ? area.address : area.items.back().end();
    if (area.end + oldTail > oldEnd || (shrinks && area.end > area.address))
      area.end = std::min(limit, llvm::alignTo(area.end, tailAlignment) + tailBytes);
    if (!shrinks)
      area.end = std::max(area.end, oldEnd);
    return std::move(area);
  }

private:
  uint64_t oldAddressOf(BlockId id) const { return text.addressOf(graph[id].begin); }

  /// The address that nothing may grow past, given the pinned blocks that are still to come.
  uint64_t boundOf(const BlockId *next) const {
    return next != pinned.end() && graph[*next].function <= last ? oldAddressOf(*next) : roomEnd;
  }

  /// Returns the functions that do not fit.
  std::vector<uint32_t> placeInOrder() {
    std::vector<uint32_t> evicted;
    const BlockId *next = std::ranges::lower_bound(pinned, functions[first].firstBlock);
    uint64_t cursor = section.address;
    for (uint32_t index = first; index <= last; ++index) {
      const Function &function = functions[index];
      const BlockId *own = next;
      while (next != pinned.end() && *next < function.endBlock)
        ++next;
      Item item{alignedFor(text, function, std::max(cursor, text.addressOf(function.begin))),
                placement.functions[index].words, index};
      if (item.end() <= boundOf(next) && std::all_of(own, next, [&](BlockId id) {
            return item.address + uint64_t{placement.blockOffsets[id]} * 4 == oldAddressOf(id);
          })) {
        placement.functions[index].address = item.address;
        cursor = area.items.emplace_back(item).end();
        continue;
      }
      evicted.push_back(index);
      for (; own != next; ++own) {
        uint64_t address = oldAddressOf(*own);
        uint64_t room = (std::max(boundOf(own + 1), address + 4) - address) / 4;
        Item jump{.address = address, .pinned = *own};
        jump.keepsNoOps = own + 1 != next && own[1] == *own + 1 && graph[*own].fallsThrough &&
                          isPadding(text, graph[*own]);
        jump.words = jump.keepsNoOps ? room : std::min<uint64_t>(room, entryJumpWords);
        cursor = area.items.emplace_back(jump).end();
      }
    }
    return evicted;
  }

  /// The largest go first. A word of padding on each side shows that nothing falls through.
  void fillGaps(std::vector<uint32_t> evicted, std::vector<uint32_t> &homeless) {
    std::multimap<uint64_t, uint64_t> gaps; // From the size to the address.
    auto addGap = [&](uint64_t begin, uint64_t end) {
      if (begin + 8 < end)
        gaps.emplace(end - begin - 8, begin + 4);
    };
    uint64_t cursor = area.address - 4;
    for (const Item &item : area.items)
      addGap(std::exchange(cursor, item.end()), item.address);
    addGap(cursor, roomEnd);

    std::ranges::sort(evicted, std::greater(), [&](uint32_t index) {
      return std::pair(placement.functions[index].words, ~index);
    });
    for (uint32_t index : evicted) {
      Item item{0, placement.functions[index].words, index};
      const uint64_t bytes = item.end();
      auto fits = [&](auto gap) {
        item.address = alignedFor(text, functions[index], gap->second);
        return item.end() <= gap->second + gap->first;
      };
      auto gap = gaps.lower_bound(bytes);
      if (gap != gaps.end() && !fits(gap))
        gap = gaps.lower_bound(bytes + kernelAlignment);
      if (gap == gaps.end() || !fits(gap)) {
        homeless.push_back(index);
        continue;
      }
      addGap(item.end(), gap->second + gap->first + 4);
      gaps.erase(gap);
      placement.functions[index].address = item.address;
      area.items.push_back(item);
    }
    std::ranges::sort(area.items, {},
                      [](const Item &item) { return std::pair(item.address, item.words); });
  }

  const analysis::Text &text;
  const analysis::Graph &graph;
  const std::vector<Function> &functions;
  Placement &placement;
  const CodeSection &section;
  const ArrayRef<BlockId> pinned;
  const uint32_t first, last;
  const uint64_t limit, oldTail, roomEnd;
  Area area;
};

} // namespace

/// Exact at the start of a block, as every jump's target is. Within one it is near enough for a
/// hint.
uint64_t Placement::addressOf(const Job &job, Pos at) const {
  BlockId id = job.program.graph.blockAt(at);
  const analysis::Block &block = job.program.graph[id];
  return functions[block.function].address + (uint64_t{blockOffsets[id]} + at - block.begin) * 4;
}

void Placement::place(const Job &job, ArrayRef<BlockId> pinned) {
  const analysis::Text &text = job.program.text;
  areas.clear();
  std::vector<uint32_t> homeless;
  for (const CodeSection &section : text.sectionsByAddress)
    areas.push_back(SectionPlacer(job, *this, section, pinned).place(homeless));

  llvm::sort(homeless);
  Area &appended = areas.emplace_back(object::appendAddress(*text.object));
  appended.end = appended.address;
  for (uint32_t index : homeless) {
    functions[index].address = alignedFor(text, job.program.functions.all[index], appended.end);
    appended.items.push_back({functions[index].address, functions[index].words, index});
    appended.end = appended.items.back().end() + 4;
  }
  if (!homeless.empty())
    appended.end = llvm::alignTo(appended.end, tailAlignment) + tailBytes;
}

} // namespace restep::layout
