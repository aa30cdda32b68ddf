#include "rewriter/addresses/pc_reads.h"

#include "rewriter/addresses/tracer.h"
#include "rewriter/isa/encode.h"
#include "support/parallel.h"

namespace restep::analysis {
namespace {

using isa::Class;
using isa::Inst;
using isa::Op;

constexpr unsigned lookBackLimit = 12;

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

/// Whether the next instruction to write any SGPR, if there is one close by, adds to `pair`.
bool isAddedToNext(const Text &text, Pos at, const isa::Operand &pair) {
  at = text.sgprWriters.next(at, std::min(at + lookBackLimit, text.limit() - 1));
  Inst inst = text.decode(at);
  return inst.has(isa::sums) && llvm::any_of(isa::Uses(inst), [&](const isa::Use &use) {
           return use.reads() && use.registers.mayOverlap(pair);
         });
}

/// Nearly every read is a compiler's address of data or of a function, and needs no tracing.
bool matchCompilerIdiom(const Text &text, const Event &event, PcReads &out) {
  Pos add = event.end(), next = add + 3;
  isa::Operand pair = isa::sgpr(text.word(event.at) >> 16 & 0x7e, 2);
  if (event.kind != Class::getPc || next >= text.limit() || text.object->relocatable ||
      text.word(add) != isa::addToPair(pair, 0).words[0] || text.directTargets[add])
    return false;
  uint64_t address = text.addressOf(add) + load<uint64_t>(text.bytesAt(add + 1));
  Pos entry = text.wordHolding(address);
  if (entry != noPos && (address % 4 || !isFunctionEntry(text, entry)))
    return false;

  Inst use = text.decode(next);
  bool jumps = (use.op == Op::s_swap_pc_i64 && use.operand(1) == pair) ||
               (use.op == Op::s_set_pc_i64 && use.operand(0) == pair);
  if (entry != noPos && jumps)
    out.jumps.emplace_back(next, entry);
  else if (entry != noPos ? !startsLikeAFunction(text, entry) || isAddedToNext(text, next, pair)
                          : !text.object->sectionAt(address))
    return false;
  out.all.push_back({.at = event.at,
                     .kind = entry == noPos ? PcRead::Kind::kept : PcRead::Kind::target,
                     .address = address});
  out.definitions.push_back({add, event.at, address});
  if (entry != noPos)
    out.holders.push_back({event.at, next, pair.code});
  return true;
}

void trace(const Text &text, const Event &event, PcReads &out) {
  if (matchCompilerIdiom(text, event, out))
    return;
  size_t definitions = out.definitions.size(), escapes = out.escapes.size();
  PcRead read = followPcRead(text, event, event.at, out);
  // The offset may have been put in a register beforehand.
  if (Pos from = read.problem ? lookBack(text, event.at) : event.at; from != event.at) {
    out.definitions.resize(definitions);
    out.escapes.resize(escapes);
    read = followPcRead(text, event, from, out);
  }
  out.all.push_back(read);
}

template <typename T> void sortUnique(std::vector<T> &items, auto key) {
  if (!std::ranges::is_sorted(items, {}, key))
    std::ranges::sort(items, {}, key);
  items.erase(std::ranges::unique(items, {}, key).begin(), items.end());
}

} // namespace

bool hasCompiledPrologue(const Text &text, Pos at) {
  static const uint32_t prologue[] = {isa::make(Op::s_wait_loadcnt_dscnt).words[0],
                                      isa::make(Op::s_wait_kmcnt).words[0]};
  static const uint32_t setsSchedulingMode =
      isa::withImm16(Op::s_setreg_imm32_b32,
                     isa::HardwareField{isa::HardwareField::schedulingMode, 0, 2}.encoded())
          .words[0];
  at += at < text.limit() && text.word(at) == setsSchedulingMode ? 2 : 0;
  return at + 1 < text.limit() && text.word(at) == prologue[0] && text.word(at + 1) == prologue[1];
}

bool startsLikeAFunction(const Text &text, Pos at) {
  return text.functionSymbols.contains(at) || hasCompiledPrologue(text, at);
}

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
         kind == Class::addPc || startsLikeAFunction(text, at);
}

PcReads tracePcReads(const Text &text, unsigned jobs) {
  constexpr size_t batch = 8192;
  std::vector<PcReads> parts((text.events.size() + batch - 1) / batch);
  parallelDo(parts.size(), jobs, [&](size_t index, unsigned) {
    for (const Event &event :
         ArrayRef<Event>(text.events).drop_front(index * batch).take_front(batch))
      if (event.kind == Class::getPc || event.kind == Class::call)
        trace(text, event, parts[index]);
  });

  PcReads reads;
  for (const PcReads &part : parts) {
    llvm::append_range(reads.all, part.all);
    llvm::append_range(reads.holders, part.holders);
    llvm::append_range(reads.escapes, part.escapes);
    llvm::append_range(reads.definitions, part.definitions);
    llvm::append_range(reads.decisions, part.decisions);
    llvm::append_range(reads.jumps, part.jumps);
    llvm::append_range(reads.relocations, part.relocations);
  }
  sortUnique(reads.definitions,
             [](const Definition &d) { return std::tuple(d.at, d.since, d.address); });
  sortUnique(reads.escapes, std::identity());
  sortUnique(reads.jumps, std::identity());
  sortUnique(reads.relocations, std::identity());
  return reads;
}

const PcRead *PcReads::find(Pos at) const {
  auto found = std::ranges::lower_bound(all, at, {}, &PcRead::at);
  return found != all.end() && found->at == at ? &*found : nullptr;
}

ArrayRef<Holder> PcReads::holdersOf(const PcRead &read) const {
  auto range = std::ranges::equal_range(holders, read.at, {}, &Holder::read);
  return {std::to_address(range.begin()), range.size()};
}

ArrayRef<Definition> PcReads::definitionsAt(Pos at) const {
  auto range = std::ranges::equal_range(definitions, at, {}, &Definition::at);
  return {std::to_address(range.begin()), range.size()};
}

} // namespace restep::analysis
