#include "formats/dwarf/addresses.h"

#include <algorithm>

namespace restep::object::debug {

using Run = AddressMap::Run;

Addresses::Addresses(const Draft &draft, const AddressMap &map)
    : draft(draft), map(map), piecesLeft(4 * draft.object.file.size()) {
  attachPadding();
  findBreaks();
}

void Addresses::attachPadding() {
  std::vector<Run> &runs = whole.runs;
  for (auto [index, run] : llvm::enumerate(map.runs)) {
    const Run *next = index + 1 < map.runs.size() ? &run + 1 : nullptr;
    uint64_t oldEnd = run.oldAddress + run.oldSize;
    bool opensNext = next && next->oldAddress == oldEnd && next->newAddress == run.newAddress;
    uint64_t newAddress = run.newSize || opensNext || runs.empty()
                              ? run.newAddress
                              : runs.back().newAddress + runs.back().newSize;
    runs.push_back({run.oldAddress, newAddress, run.oldSize, run.newSize, run.kept});
    if (const Section *section = draft.object.sectionAt(run.oldAddress))
      if (uint64_t gapEnd = std::min(section->end(), next ? next->oldAddress : UINT64_MAX);
          gapEnd > oldEnd)
        runs.push_back({oldEnd, newAddress + run.newSize, uint32_t(gapEnd - oldEnd), 0});
  }
}

void Addresses::findBreaks() {
  if (std::ranges::is_sorted(whole.runs, {}, &Run::newAddress))
    return;
  std::vector<uint64_t> taken;
  for (const Run &run : whole.runs)
    if (run.newSize)
      taken.push_back(run.newAddress);
  std::ranges::sort(taken);
  for (auto [run, next] : llvm::zip(whole.runs, llvm::drop_begin(whole.runs))) {
    uint64_t end = run.newAddress + run.newSize;
    if (next.newAddress < end ||
        (next.newAddress > end &&
         std::ranges::lower_bound(taken, end) != std::ranges::lower_bound(taken, next.newAddress)))
      breaks.push_back({next.oldAddress, end, next.newAddress});
  }
}

ArrayRef<Addresses::Break> Addresses::breaksAfter(uint64_t address) const {
  auto first = std::ranges::upper_bound(breaks, address, {}, &Break::oldAddress);
  return ArrayRef(breaks).drop_front(first - breaks.begin());
}

bool Addresses::isCode(uint64_t address) const {
  if (isWithinRecent(address))
    return true;
  const Section *section = draft.object.sectionAt(address);
  return section && section->isCode();
}

uint64_t Addresses::start(uint64_t address) const {
  if (isWithinRecent(address))
    return recent->newAddress + (address - recent->oldAddress);
  if (!isCode(address)) // A label may still mark the end of the code.
    return isCode(address - 1) && !draft.object.sectionAt(address) ? whole.end(address) : address;
  auto after = std::ranges::lower_bound(whole.runs, address, {}, &Run::oldAddress);
  bool inside = after != whole.runs.begin() && address < after[-1].oldAddress + after[-1].oldSize;
  if (!inside)
    return whole.start(address);
  const Run &run = after[-1];
  recent = run.kept ? &run : recent;
  return run.newAddress + (run.kept ? address - run.oldAddress : run.newSize);
}

uint64_t Addresses::end(uint64_t begin, uint64_t end) const {
  if (begin < end && isWithinRecent(begin) && isWithinRecent(end))
    return start(end);
  if (end <= begin || !isCode(begin))
    return start(begin) + (end - begin);
  ArrayRef<Break> later = breaksAfter(begin);
  bool isCut = !later.empty() && later.front().oldAddress < end;
  return std::max(start(begin), isCut ? later.front().newEnd : whole.end(end));
}

Ranges Addresses::pieces(uint64_t begin, uint64_t end) const {
  Ranges found = {{start(begin), this->end(begin, end)}};
  if (!isCode(begin))
    return found;
  for (const Break &next : breaksAfter(begin)) {
    if (next.oldAddress >= end || gaveUp())
      break;
    --piecesLeft;
    if (Range piece{next.newBegin, this->end(next.oldAddress, end)}; piece.begin < piece.end)
      found.push_back(piece);
  }
  return found;
}

Range Addresses::hull(uint64_t begin, uint64_t end) const {
  Ranges all = pieces(begin, end);
  return {std::ranges::min(all, {}, &Range::begin).begin,
          std::ranges::max(all, {}, &Range::end).end};
}

Ranges Addresses::cover(uint64_t begin, uint64_t end) const {
  return draft.object.relocatable ? Ranges{hull(begin, end)} : pieces(begin, end);
}

} // namespace restep::object::debug
