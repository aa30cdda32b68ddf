#include "rewriter/addresses/pc_reads.h"

#include "rewriter/addresses/tracer.h"
#include "rewriter/isa/encode.h"
#include "support/parallel.h"

namespace restep::analysis {
namespace {

using isa::Class;
using isa::Inst;
using isa::Op;

constexpr unsigned lookBackLimit = 12, lookAheadWords = 48;

/// The start of the few plain instructions that lead straight to `at`.
Pos lookBack(const Text &text, Pos at) {
  Pos floor = text.sectionOf(at).begin;
  for (unsigned count = 0; count < lookBackLimit && !text.directTargets[at]; ++count) {
    Pos previous = text.starts.previous(floor, at);
    if (previous == noPos || !text.eventsIn(previous, at).empty() ||
        !text.symbolsIn(at, at + 1).empty())
      break;
    at = previous;
  }
  return at;
}

/// Whether the next write of `pair`, if it comes soon, adds to it.
bool isAddedTo(const Text &text, Pos at, const isa::Operand &pair) {
  for (Pos end = std::min(at + lookAheadWords, text.limit());
       (at = text.sgprWriters.next(at, end)) < end; ++at)
    if (isa::mayWriteSgprs(text.word(at), pair))
      if (Inst inst = text.decode(at); !inst.fields().empty() && inst.operand(0).mayOverlap(pair))
        return inst.has(isa::sums);
  return false;
}

/// Most pcReads are a compiler's address of data, or of a function that it calls or parks at once.
/// One look at those finds what tracing would.
bool matchCompilerIdiom(const Text &text, const Event &event, PcReads &out) {
  Pos add = event.end(), at = add + 3;
  isa::Operand pair = isa::sgpr(text.word(event.at) >> 16 & 0x7e, 2);
  if (event.kind != Class::getPc || at >= text.limit() || text.object->relocatable ||
      text.word(add) != isa::addToPair(pair, 0).words[0])
    return false;
  uint64_t address = text.addressOf(add) + load<uint64_t>(text.bytesAt(add + 1));
  Pos entry = text.wordHolding(address);
  const object::Section *section = entry == noPos ? text.object->sectionAt(address) : nullptr;
  if (section && !section->isCode() && !isAddedTo(text, at, pair)) {
    out.pcReads.push_back({event.at, PcRead::Kind::data, false, false, false, address});
    out.definitions.push_back({add, event.at, address});
    return true;
  }
  if (entry == noPos || address % 4 || !text.functionSymbols.contains(entry))
    return false;

  Inst use = text.decode(at);
  unsigned parked = 0;
  for (; parked < 2 && use.op == Op::v_writelane_b32 && use.operand(1) == pair[parked] &&
         at + 2 < text.limit();
       ++parked)
    use = text.decode(at += use.size);
  bool isCalled = use.op == Op::s_swap_pc_i64 && use.operand(1) == pair;
  if (!isCalled && parked < 2)
    return false;
  out.pcReads.push_back({event.at, PcRead::Kind::code, parked > 0, false, false, address});
  out.definitions.push_back({add, event.at, address});
  if (isCalled)
    out.jumps.emplace_back(at, entry);
  return true;
}

void traceBirth(const Text &text, const Event &event, PcReads &out) {
  if (matchCompilerIdiom(text, event, out))
    return;
  size_t definitions = out.definitions.size();
  PcRead read = followPcRead(text, event, event.at, out);
  // The offset may have been put in a register beforehand.
  if (Pos from = read.problem ? lookBack(text, event.at) : event.at; from != event.at) {
    out.definitions.resize(definitions);
    read = followPcRead(text, event, from, out);
  }
  out.pcReads.push_back(read);
}

template <typename T> void sortUnique(std::vector<T> &items, auto key) {
  if (!std::ranges::is_sorted(items, {}, key))
    std::ranges::sort(items, {}, key);
  items.erase(std::ranges::unique(items, {}, key).begin(), items.end());
}

} // namespace

bool isFunctionEntry(const Text &text, Pos at) {
  if (text.functionSymbols.contains(at))
    return true;
  auto after = std::ranges::upper_bound(text.symbols, at, {}, &CodeSymbol::begin);
  bool insideSymbol = after != text.symbols.begin() && at < after[-1].end;
  if (insideSymbol || !text.starts[at] || text.word(at) == isa::nopWord)
    return false;
  if (Class kind = text.decode(at).info().kind; kind == Class::invalid || kind == Class::padding)
    return false;

  Pos floor = text.sectionOf(at).begin, previous = at;
  do
    previous = text.starts.previous(floor, previous);
  while (previous != noPos && text.word(previous) == isa::nopWord);
  if (previous == noPos)
    return true;
  Class kind = text.decode(previous).info().kind;
  return kind == Class::padding || kind == Class::invalid || kind == Class::end ||
         kind == Class::trap || kind == Class::branch || kind == Class::indirectJump ||
         kind == Class::addPc;
}

PcReads tracePcReads(const Text &text, unsigned jobs) {
  constexpr size_t batch = 8192;
  std::vector<PcReads> parts((text.events.size() + batch - 1) / batch);
  parallelDo(parts.size(), jobs, [&](size_t index, unsigned) {
    for (const Event &event :
         ArrayRef<Event>(text.events).drop_front(index * batch).take_front(batch))
      if (event.kind == Class::getPc || event.kind == Class::call)
        traceBirth(text, event, parts[index]);
  });

  PcReads all;
  for (const PcReads &part : parts) {
    llvm::append_range(all.pcReads, part.pcReads);
    llvm::append_range(all.definitions, part.definitions);
    llvm::append_range(all.decisions, part.decisions);
    llvm::append_range(all.jumps, part.jumps);
    llvm::append_range(all.relocations, part.relocations);
  }
  sortUnique(all.definitions,
             [](const Definition &d) { return std::tuple(d.at, d.since, d.address); });
  sortUnique(all.jumps, std::identity());
  sortUnique(all.relocations, std::identity());
  return all;
}

const PcRead *PcReads::find(Pos at) const {
  auto found = std::ranges::lower_bound(pcReads, at, {}, &PcRead::at);
  return found != pcReads.end() && found->at == at ? &*found : nullptr;
}

ArrayRef<Definition> PcReads::definitionsAt(Pos at) const {
  auto range = std::ranges::equal_range(definitions, at, {}, &Definition::at);
  return {std::to_address(range.begin()), range.size()};
}

} // namespace restep::analysis
