#include "rewriter/cfg/scan.h"

#include "rewriter/isa/encode.h"
#include "rewriter/isa/sweep.h"
#include "support/parallel.h"

#include <atomic>

#ifdef __SSE2__
#include <emmintrin.h>
#endif

namespace restep::analysis {
namespace {

using isa::Class;

/// The notes of this many words stay in the first-level cache, with the words themselves.
constexpr Pos chunkWords = 4096;
/// Compiled code has fewer events than this. Memory that is set aside but not used costs nothing.
constexpr Pos wordsPerEvent = 32;

/// One bit for each of 64 notes.
uint64_t bitsOf(const uint8_t *notes, isa::Note note) {
  uint64_t bits = 0;
#pragma GCC unroll 4
  for (unsigned first = 0; first < 64; first += 16) {
#ifdef __SSE2__
    __m128i tops = _mm_slli_epi64(load<__m128i>(notes + first), std::countl_zero<uint8_t>(note));
    bits |= uint64_t(_mm_movemask_epi8(tops)) << first;
#else
    for (unsigned index = first; index < first + 16; ++index)
      bits |= uint64_t{(notes[index] & note) != 0} << index;
#endif
  }
  return bits;
}

/// For one thread.
class Scanner {
public:
  explicit Scanner(Text &text) : text(text) {}

  /// No instruction crosses either end.
  void scan(Range stretch) {
    const auto [begin, end] = range = stretch;
    for (Pos at = begin; at < end;) {
      Pos base = at & ~63U, stop = std::min(base + chunkWords, end);
      std::fill_n(notes.begin(), llvm::alignTo(stop - base, 64), 0);
      at += isa::sweep(text.bytesAt(at), stop - at, end - at, *text.watchlist, &notes[at - base]);
      for (Pos group = base; group < stop; group += 64)
        keep(group, &notes[group - base]);
    }
  }

  LargeVector<Event> events;
  bool writesSchedulingMode = false;

private:
  void keep(Pos group, const uint8_t *notes) {
    uint64_t starts = bitsOf(notes, isa::noteStart);
    for (uint64_t rest = bitsOf(notes, isa::noteNotPlain); rest; rest &= rest - 1) {
      Pos at = group + std::countr_zero(rest);
      isa::Scanned scanned = isa::scan(text.bytesAt(at), range.second - at);
      if (at > range.first && extendsRun(at, scanned.kind))
        starts ^= rest & -rest;
      else
        addEvent({at, noPos, scanned.op, scanned.words,
                  scanned.kind == Class::plain ? Class::site : scanned.kind});
    }
    text.starts.setShared(group, starts);
    text.bankSwitches.setShared(group, bitsOf(notes, isa::noteSwitchesBanks));
    text.sgprWriters.setShared(group, bitsOf(notes, isa::noteWritesSgpr));
  }

  bool extendsRun(Pos at, Class kind) {
    bool extends = (kind == Class::padding || kind == Class::invalid) && !events.empty() &&
                   events.back().kind == kind && events.back().end() == at &&
                   text.word(at) == text.word(at - 1);
    if (extends)
      ++events.back().target;
    return extends;
  }

  void addEvent(Event event) {
    event.target = event.isRun() ? event.at + 1 : directTargetOf(event);
    if (!event.isRun() && event.target != noPos)
      text.directTargets.setShared(event.target);
    if (event.kind == Class::modeWrite && event.op != isa::Op::s_round_mode)
      writesSchedulingMode |=
          isa::HardwareField::of(text.decode(event.at)).id == isa::HardwareField::schedulingMode;
    events.push_back(event);
  }

  Pos directTargetOf(const Event &event) const {
    int64_t distance = 0;
    switch (event.kind) {
    case Class::branch:
    case Class::conditionalBranch:
    case Class::call:
      if (const object::Relocation *relocation = text.relocationIn(event.at, event.end()))
        return relocation->symbol && relocation->symbol->section
                   ? text.wordAt(relocation->symbol->address + relocation->addend)
                   : noPos;
      distance = static_cast<int16_t>(text.word(event.at)) * 4;
      if (Pos near = event.at + 1 + distance / 4; near >= range.first && near < range.second)
        return near;
      break;
    case Class::addPc: {
      isa::Inst inst = text.decode(event.at);
      std::optional<uint64_t> value = inst.constant64(0);
      if (!value || text.relocationIn(event.at, event.end()))
        return noPos;
      distance = inst.size == 2 ? static_cast<int32_t>(*value) : static_cast<int64_t>(*value);
      break;
    }
    default: return noPos;
    }
    return text.wordAt(text.addressOf(event.at) + event.words * 4 + distance);
  }

  Text &text;
  Range range;
  std::array<uint8_t, chunkWords> notes{};
};

/// The stretches of code between the places where an instruction must start.
std::vector<Range> rangesOf(const Text &text, ArrayRef<Pos> restarts) {
  std::vector<Pos> breaks = restarts;
  for (const CodeSymbol &symbol : text.symbols) {
    breaks.push_back(symbol.begin);
    if (symbol.kind == CodeSymbol::Kind::data)
      breaks.push_back(symbol.end);
  }
  if (!std::ranges::is_sorted(breaks))
    llvm::sort(breaks);

  std::vector<Range> ranges;
  auto next = breaks.begin();
  for (const CodeSection &section : text.sections) {
    for (Pos at = section.begin; at < section.end; at = ranges.back().second) {
      while (next != breaks.end() && *next <= at)
        ++next;
      ranges.emplace_back(at, next == breaks.end() ? section.end : std::min(*next, section.end));
    }
  }
  return ranges;
}

} // namespace

void scanText(Text &text, ArrayRef<Pos> restarts, unsigned jobs) {
  for (Bitmap *bitmap : {&text.starts, &text.bankSwitches, &text.sgprWriters, &text.directTargets})
    *bitmap = Bitmap(text.limit());
  std::vector<Range> ranges = rangesOf(text, restarts);

  const Pos first = ranges.empty() ? 0 : ranges[0].first, words = text.limit() - first;
  auto firstOf = [&](size_t share) {
    return std::ranges::lower_bound(ranges, first + share * batchWords, {}, &Range::first);
  };
  struct Share {
    unsigned worker = 0;
    size_t firstEvent = 0, eventCount = 0;
  };
  std::vector<Share> shares(llvm::divideCeil(words, batchWords));
  std::vector<Scanner> scanners(workersFor(shares.size(), jobs), Scanner(text));
  for (auto [worker, scanner] : llvm::enumerate(scanners))
    scanner.events.reserve(words / wordsPerEvent / (worker ? scanners.size() - 1 : 1));

  // One thread works from the front, so that its events need no copy. The rest come to meet it.
  size_t front = 0;
  std::atomic<size_t> back = shares.size();
  parallelDo(shares.size(), jobs, [&](size_t, unsigned worker) {
    Scanner &scanner = scanners[worker];
    size_t share = worker ? --back : front++, before = scanner.events.size();
    for (Range range : llvm::make_range(firstOf(share), firstOf(share + 1)))
      scanner.scan(range);
    shares[share] = {worker, before, scanner.events.size() - before};
  });
  text.writesSchedulingMode = llvm::any_of(scanners, std::mem_fn(&Scanner::writesSchedulingMode));
  text.events = std::move(scanners[0].events);
  for (const Share &share : llvm::drop_begin(shares, front))
    llvm::append_range(
        text.events,
        ArrayRef<Event>(scanners[share.worker].events).slice(share.firstEvent, share.eventCount));
}

} // namespace restep::analysis
