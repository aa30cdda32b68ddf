// The code of an object: its sections and symbols, and what the scan found in it.
#pragma once

#include "formats/elf/code_object.h"
#include "rewriter/cfg/bitmap.h"
#include "rewriter/isa/instruction.h"
#include "rewriter/isa/sweep.h"

#include <llvm/ADT/DenseSet.h>

namespace restep::analysis {

/// With its s_clause, no clause is longer.
constexpr Pos longestClauseWords = 1 + 64 * isa::longestWords;

struct CodeSection {
  unsigned index = 0; ///< In CodeObject::sections.
  Pos begin = 0, end = 0;
  uint64_t address = 0;
};

/// An instruction that is not plain, or a whole run of padding or of undecodable words.
struct Event {
  Pos at = 0;
  /// Where a direct branch or call goes, or noPos if that is not code. For a run, its end.
  Pos target = noPos;
  isa::Op op{};
  uint8_t words = 1;
  isa::Class kind{};

  bool endsBlock() const { return kind != isa::Class::plain && kind <= isa::Class::addPc; }
  bool isRun() const { return kind == isa::Class::padding || kind == isa::Class::invalid; }
  Pos end() const { return isRun() ? target : at + words; }
};

/// A kernel, or a symbol for a function or for data, within the code.
struct CodeSymbol {
  enum class Kind : uint8_t { kernel, function, data };
  Pos begin = 0, end = 0; ///< Equal if it has no size.
  Kind kind{};
  bool isGlobal = false;
  uint32_t kernel = 0; ///< In CodeObject::kernels.
  StringRef name;
};

class Text {
public:
  static Expected<Text> of(const object::CodeObject &object, const isa::Watchlist &watchlist);

  const CodeSection &sectionOf(Pos at) const {
    if (sections.size() == 1)
      return sections[0];
    return std::ranges::upper_bound(sections, at, {}, &CodeSection::begin)[-1];
  }
  uint64_t addressOf(Pos at) const {
    const CodeSection &section = sectionOf(at);
    return section.address + uint64_t{at - section.begin} * 4;
  }
  /// The word that holds the byte at `address`, or noPos if that is not code.
  Pos wordHolding(uint64_t address) const;
  Pos wordAt(uint64_t address) const { return address % 4 ? noPos : wordHolding(address); }
  /// One past the last word of code.
  Pos limit() const { return sections.empty() ? 0 : sections.back().end; }

  const uint8_t *bytesAt(Pos at) const { return object->file.data() + uint64_t{at} * 4; }
  void prefetch(Pos at) const { __builtin_prefetch(bytesAt(at)); }
  /// For a pass that reads the words of one event after another.
  void prefetchAfter(const Event &event) const {
    prefetch(events[std::min<size_t>(&event - events.data() + 12, events.size() - 1)].at);
  }
  uint32_t word(Pos at) const { return load<uint32_t>(bytesAt(at)); }
  isa::Inst decode(Pos at, isa::Banks banks = {}) const {
    return isa::decode(bytesAt(at), limit() - at, banks);
  }

  /// Whether a scan from `at` would stop there for some rule.
  bool mayBeSite(Pos at) const {
    isa::Scanned scanned = isa::scan(bytesAt(at), limit() - at);
    return scanned.kind >= isa::Class::modeWrite || watchlist->has(scanned.op);
  }

  /// The first word from `at` on that is no `s_nop 0`, or else `end`.
  Pos skipNoOps(Pos at, Pos end) const;
  /// One past the last instruction that the s_clause at `at` holds.
  Pos endOfClause(Pos at) const;

  ArrayRef<Event> eventsIn(Pos begin, Pos end) const;
  /// The symbols that begin in this range.
  ArrayRef<CodeSymbol> symbolsIn(Pos begin, Pos end) const;
  /// A relocation that patches one of these words, if any does.
  const object::Relocation *relocationIn(Pos begin, Pos end) const {
    auto first = std::ranges::partition_point(
        relocations, [&](const auto &entry) { return entry.first < begin; });
    return first != relocations.end() && first->first < end ? first->second : nullptr;
  }
  /// The places from `begin` up to `end` at which the loader stores an address, each with that.
  ArrayRef<std::pair<uint64_t, uint64_t>> pointersIn(uint64_t begin, uint64_t end) const;

  const object::CodeObject *object = nullptr;
  const isa::Watchlist *watchlist = nullptr;
  std::vector<CodeSection> sections;          ///< By position.
  std::vector<CodeSection> sectionsByAddress; ///< The same ones.
  std::vector<CodeSymbol> symbols;            ///< By position, kernels first.
  llvm::DenseSet<Pos> functionSymbols;        ///< Where kernels and functions with symbols begin.

  // Filled by scanText().
  LargeVector<Event> events;
  Bitmap starts;        ///< Of instructions and of runs.
  Bitmap bankSwitches;  ///< s_set_vgpr_msb.
  Bitmap sgprWriters;   ///< Instructions that may write s0 to s105 or VCC.
  Bitmap directTargets; ///< Of anything that looks like a direct branch or call.
  bool writesSchedulingMode = false;

private:
  Error findSections();
  void findSymbols();

  static constexpr Pos pageWords = 1024;
  std::vector<uint32_t> symbolsBefore; ///< For each page. It narrows the search.
  std::vector<std::pair<Pos, const object::Relocation *>> relocations; ///< In the code. Sorted.
  std::vector<std::pair<uint64_t, uint64_t>> pointers;                 ///< Sorted.
};

/// The address that an absolute relocation refers to, if it is within the object.
std::optional<uint64_t> absoluteTargetOf(const object::Relocation &relocation);

} // namespace restep::analysis
