#include "rewriter/cfg/text.h"

#include "rewriter/isa/encode.h"

#include <llvm/BinaryFormat/ELF.h>

#include <algorithm>

#include <numeric>

namespace restep::analysis {

Expected<Text> Text::of(const object::CodeObject &object, const isa::Watchlist &watchlist) {
  Text text;
  text.object = &object;
  text.watchlist = &watchlist;
  TRY(text.findSections());
  text.findSymbols();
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

ArrayRef<std::pair<uint64_t, uint64_t>> Text::pointersIn(uint64_t begin, uint64_t end) const {
  auto from = [&](uint64_t address) {
    return std::to_address(std::ranges::lower_bound(pointers, std::pair(address, uint64_t{0})));
  };
  return {from(begin), from(end)};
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

void Text::findSymbols() {
  using enum CodeSymbol::Kind;
  for (uint32_t index = 0; index < object->kernels.size(); ++index)
    if (Pos entry = wordAt(object->kernels[index].entry); entry != noPos)
      symbols.push_back({entry, entry, kernel, true, index, object->kernels[index].name});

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
    symbols.push_back({begin, end, isData ? data : function, isGlobal, 0, symbol.name});
  }
  std::ranges::sort(symbols, {}, [](const CodeSymbol &symbol) {
    return std::tuple(symbol.begin, symbol.kind, !symbol.isGlobal, symbol.name);
  });
  symbolsBefore.assign(limit() / pageWords + 2, 0);
  for (const CodeSymbol &symbol : symbols)
    ++symbolsBefore[symbol.begin / pageWords + 1];
  std::partial_sum(symbolsBefore.begin(), symbolsBefore.end(), symbolsBefore.begin());
  functionSymbols.reserve(symbols.size());
  for (const CodeSymbol &symbol : symbols)
    if (symbol.kind != data)
      functionSymbols.insert(symbol.begin);
}

Pos Text::wordHolding(uint64_t address) const {
  auto after = std::ranges::upper_bound(sectionsByAddress, address, {}, &CodeSection::address);
  if (after == sectionsByAddress.begin())
    return noPos;
  const CodeSection &section = after[-1];
  uint64_t word = (address - section.address) / 4;
  return word < section.end - section.begin ? section.begin + word : noPos;
}

Pos Text::endOfClause(Pos at) const {
  const Pos end = sectionOf(at).end;
  for (unsigned left = (word(at) & 63) + 2; left && at < end; --left)
    at = starts.next(at + 1, end);
  return at;
}

Pos Text::skipNoOps(Pos at, Pos end) const {
  while (at < end && word(at) == isa::nopWord)
    ++at;
  return at;
}

ArrayRef<Event> Text::eventsIn(Pos begin, Pos end) const {
  auto first = std::ranges::lower_bound(events, begin, {}, &Event::at);
  // A word has one event at most.
  auto bound = first + std::min<ptrdiff_t>(events.end() - first, end - std::min(begin, end));
  auto last = std::ranges::lower_bound(first, bound, end, {}, &Event::at);
  return {std::to_address(first), std::to_address(last)};
}

ArrayRef<CodeSymbol> Text::symbolsIn(Pos begin, Pos end) const {
  const size_t page = std::min(begin, limit()) / pageWords;
  auto first = std::ranges::lower_bound(symbols.begin() + symbolsBefore[page],
                                        symbols.begin() + symbolsBefore[page + 1], begin, {},
                                        &CodeSymbol::begin);
  auto last = first;
  while (last != symbols.end() && last->begin < end)
    ++last;
  return {std::to_address(first), std::to_address(last)};
}

} // namespace restep::analysis
