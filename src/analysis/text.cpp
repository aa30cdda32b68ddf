#include "analysis/text.h"

#include "support/parallel.h"

#include <llvm/BinaryFormat/ELF.h>

#include <algorithm>

namespace restep::analysis {
namespace {

using isa::Class;

/// Enough code for one thread to take at a time.
constexpr Pos batchWords = 64 * 1024;
constexpr Pos prefetchWords = 512;

} // namespace

Expected<Text> Text::of(const object::CodeObject &object) {
  Text text;
  text.object = &object;
  TRY(text.findSections());
  text.findLandmarks();
  for (const object::Relocation &relocation : object.relocations) {
    if (Pos at = text.wordHolding(relocation.address); at != noPos)
      text.relocations.emplace_back(at, &relocation);
    else if (std::optional<uint64_t> target = absoluteTargetOf(relocation))
      text.pointers.emplace_back(relocation.address, *target);
  }
  std::ranges::sort(text.relocations);
  std::ranges::sort(text.pointers);
  return text;
}

std::optional<uint64_t> absoluteTargetOf(const object::Relocation &relocation) {
  using namespace llvm::ELF;
  switch (relocation.type) {
  case R_AMDGPU_RELATIVE64: return relocation.addend;
  case R_AMDGPU_ABS64:
  case R_AMDGPU_ABS32:
  case R_AMDGPU_ABS32_LO:
  case R_AMDGPU_ABS32_HI:
    if (relocation.symbol && relocation.symbol->section != SHN_UNDEF &&
        relocation.symbol->section < SHN_LORESERVE)
      return relocation.symbol->address + relocation.addend;
    [[fallthrough]];
  default: return std::nullopt;
  }
}

std::optional<uint64_t> Text::pointerAt(uint64_t address) const {
  auto found = std::ranges::lower_bound(pointers, std::pair(address, uint64_t{0}));
  if (found == pointers.end() || found->first != address)
    return std::nullopt;
  return found->second;
}

Error Text::findSections() {
  for (unsigned index : object->sectionsByAddress) {
    const object::Section &section = object->sections[index];
    if (!section.isCode() || section.size < 4)
      continue;
    if ((section.offset | section.address) % 4)
      return badInput("code section {0} is not aligned to 4 bytes", section.name);
    Pos begin = section.offset / 4;
    sectionsByAddress.push_back({index, begin, Pos(begin + section.size / 4), section.address});
  }
  sections = sectionsByAddress;
  std::ranges::sort(sections, {}, &CodeSection::begin);
  for (size_t index = 1; index < sections.size(); ++index)
    if (sections[index].begin < sections[index - 1].end)
      return badInput("two code sections overlap in the file");
  return Error::success();
}

void Text::findLandmarks() {
  using enum Landmark::Kind;
  for (uint32_t index = 0; index < object->kernels.size(); ++index)
    if (Pos entry = wordAt(object->kernels[index].entry); entry != noPos)
      landmarks.push_back({entry, entry, kernel, true, index, object->kernels[index].name});

  for (const auto &symbol : object->symbols.empty() ? object->dynamicSymbols : object->symbols) {
    bool isGlobal = symbol.binding != llvm::ELF::STB_LOCAL;
    bool isData = symbol.type == llvm::ELF::STT_OBJECT;
    bool isUntyped = symbol.type == llvm::ELF::STT_NOTYPE && isGlobal;
    if ((!isData && !isUntyped && symbol.type != llvm::ELF::STT_FUNC) ||
        symbol.section >= object->sections.size() || !object->sections[symbol.section].isCode())
      continue;
    Pos begin = wordHolding(symbol.address);
    if (begin == noPos || (isUntyped && decode(begin).family() == isa::Family::invalid))
      continue;
    uint64_t room = sectionOf(begin).end - begin;
    Pos end = begin + std::min(room, symbol.size / 4 + (symbol.size % 4 != 0));
    landmarks.push_back({begin, end, isData ? data : function, isGlobal, 0, symbol.name});
  }
  std::ranges::sort(landmarks, {}, [](const Landmark &landmark) {
    return std::tuple(landmark.begin, landmark.kind, !landmark.isGlobal, landmark.name);
  });
  functionSymbols = Bitmap(limit());
  for (const Landmark &landmark : landmarks)
    if (landmark.kind != data)
      functionSymbols.set(landmark.begin);
}

void Text::scan(ArrayRef<Pos> restarts, unsigned jobs) {
  for (Bitmap *bitmap : {&starts, &bankSwitches, &sgprWriters, &directTargets})
    *bitmap = Bitmap(limit());
  Bitmap breaks(limit());
  for (const Landmark &landmark : landmarks) {
    breaks.set(landmark.begin);
    if (landmark.kind == Landmark::Kind::data)
      breaks.set(landmark.end);
  }
  for (Pos at : restarts)
    breaks.set(at);

  std::vector<std::pair<Pos, Pos>> batches;
  for (const CodeSection &section : sections)
    for (Pos at = section.begin; at < section.end; at = batches.back().second)
      batches.emplace_back(at, breaks.next(at + batchWords, section.end));

  std::vector<std::vector<Event>> found(batches.size());
  llvm::cantFail(parallelFor(batches.size(), jobs, [&](size_t index, unsigned) {
    for (auto [at, end] = batches[index]; at < end;) {
      Pos stop = breaks.next(at + 1, end);
      scanRange(at, stop, found[index]);
      at = stop;
    }
    return Error::success();
  }));

  size_t total = 0;
  for (const std::vector<Event> &batch : found)
    total += batch.size();
  events.clear();
  events.reserve(total);
  for (std::vector<Event> &batch : found) {
    events.insert(events.end(), batch.begin(), batch.end());
    batch = std::vector<Event>();
  }
}

void Text::scanRange(Pos begin, Pos end, std::vector<Event> &found) {
  const uint8_t *file = object->file.data();
  // The fast path reads two words and may step over four, so it stays clear of the end.
  const size_t fastEnd = end - std::min(end - begin, 3U);
  for (size_t at = begin; at < end;) {
    const size_t group = at, groupEnd = std::min((at | 63) + 1, fastEnd);
    uint64_t started = 0, switches = 0, writers = 0;
    for (size_t line = 0; line < 4; ++line)
      __builtin_prefetch(file + std::min<size_t>(at + prefetchWords + line * 16, end) * 4);
    while (at < groupEnd) {
      isa::QuickScan quick = isa::quickScan(load<uint64_t>(file + at * 4));
      uint64_t bit = uint64_t{1} << at % 64;
      started |= bit;
      if (!quick.isPlain()) [[unlikely]] {
        at = scanUnusual(at, end, found);
        continue;
      }
      switches |= bit & -uint64_t{quick.entry.switchesBanks};
      writers |= bit & -uint64_t{quick.entry.writesSgpr};
      // As a branch, this lets the processor start on the next instruction before it has the marks.
      at += quick.fixedWords;
      if (quick.marks) [[unlikely]] {
        at += quick.words() - quick.fixedWords;
        asm volatile("");
      }
    }
    if (group >= fastEnd) {
      started = uint64_t{1} << at % 64;
      at = scanUnusual(at, end, found);
    }
    starts.setShared(group, started);
    bankSwitches.setShared(group, switches);
    sgprWriters.setShared(group, writers);
  }
}

Pos Text::scanUnusual(Pos at, Pos end, std::vector<Event> &found) {
  isa::Scanned scanned = isa::scanSlowly(bytesAt(at), end - at);
  if (isa::infoOf(scanned.op).has(isa::writesSgpr))
    sgprWriters.setShared(at);
  if (scanned.op == isa::Op::s_set_vgpr_msb)
    bankSwitches.setShared(at);
  if (scanned.kind == Class::plain)
    return at + scanned.words;

  Event event{at, noPos, scanned.op, scanned.words, scanned.kind};
  if (event.isRun()) {
    event.target = at + 1;
    while (event.target < end && word(event.target) == word(at) &&
           isa::scanSlowly(bytesAt(event.target), end - event.target).kind == event.kind)
      ++event.target;
  } else {
    event.target = directTargetOf(event);
    if (event.target != noPos)
      directTargets.setShared(event.target);
  }
  found.push_back(event);
  return event.end();
}

Pos Text::directTargetOf(const Event &event) const {
  int64_t distance = 0;
  switch (event.kind) {
  case Class::branch:
  case Class::conditionalBranch:
  case Class::call:
    if (const object::Relocation *relocation = relocationIn(event.at, event.end()))
      return relocation->symbol && relocation->symbol->section
                 ? wordAt(relocation->symbol->address + relocation->addend)
                 : noPos;
    distance = static_cast<int16_t>(word(event.at)) * 4;
    break;
  case Class::addPc: {
    isa::Inst inst = decode(event.at);
    std::optional<uint64_t> value = inst.constant64(0);
    if (!value || relocationIn(event.at, event.end()))
      return noPos;
    distance = inst.size == 2 ? static_cast<int32_t>(*value) : static_cast<int64_t>(*value);
    break;
  }
  default: return noPos;
  }
  return wordAt(addressOf(event.at) + event.words * 4 + distance);
}

const CodeSection &Text::sectionOf(Pos at) const {
  if (sections.size() == 1)
    return sections[0];
  return std::ranges::upper_bound(sections, at, {}, &CodeSection::begin)[-1];
}

Pos Text::wordHolding(uint64_t address) const {
  auto after = std::ranges::upper_bound(sectionsByAddress, address, {}, &CodeSection::address);
  if (after == sectionsByAddress.begin())
    return noPos;
  const CodeSection &section = after[-1];
  uint64_t word = (address - section.address) / 4;
  return word < section.end - section.begin ? section.begin + word : noPos;
}

ArrayRef<Event> Text::eventsIn(Pos begin, Pos end) const {
  auto first = std::ranges::lower_bound(events, begin, {}, &Event::at);
  auto last = std::ranges::lower_bound(first, events.end(), end, {}, &Event::at);
  return {std::to_address(first), std::to_address(last)};
}

ArrayRef<Landmark> Text::landmarksIn(Pos begin, Pos end) const {
  auto first = std::ranges::lower_bound(landmarks, begin, {}, &Landmark::begin), last = first;
  while (last != landmarks.end() && last->begin < end)
    ++last;
  return {std::to_address(first), std::to_address(last)};
}

const object::Relocation *Text::relocationIn(Pos begin, Pos end) const {
  auto first = std::ranges::partition_point(relocations,
                                            [&](const auto &entry) { return entry.first < begin; });
  return first != relocations.end() && first->first < end ? first->second : nullptr;
}

} // namespace restep::analysis
