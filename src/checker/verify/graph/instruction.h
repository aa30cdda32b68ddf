// What the verifier needs to know of one instruction, worked out once for each form.
#pragma once

#include "checker/decode/form.h"
#include "target/rules.h"

#include <llvm/ADT/DenseMap.h>

#include <bit>
#include <deque>

namespace restep::verify {

using rules::Rule;

enum class Flow : uint8_t {
  next,
  jump,
  branch, ///< Conditional.
  call,
  indirectJump,
  indirectCall,
  stop,       ///< The wave ends.
  padding,    ///< Illegal to execute, so that a correct program never gets here.
  unreadable, ///< LLVM cannot decode it.
};

/// Instructions that compute nothing. A rewrite may add them anywhere.
enum class Filler : uint8_t {
  no,
  hint, ///< It may also be dropped.
  nop,
  wait,
  bankSwitch,
};

enum class Counter : uint8_t {
  // These count memory operations until they complete.
  load,
  store,
  ds,
  km,
  async,
  tensor,
  // This one counts them until their addresses are translated.
  x,
  // The fields of s_wait_alu.
  vaVdst,
  vmVsrc,
  vaSdst,
  vaSsrc,
  hold,
  vaVcc,
  saSdst,
};
constexpr unsigned counterCount = static_cast<unsigned>(Counter::saSdst) + 1;

/// How many operations a wait lets stay outstanding on each counter.
class Waits {
public:
  static constexpr uint8_t unlimited = 0xFF;

  Waits() { limits.fill(unlimited); }
  uint8_t operator[](Counter counter) const { return limits[static_cast<unsigned>(counter)]; }
  uint8_t &operator[](Counter counter) { return limits[static_cast<unsigned>(counter)]; }
  /// Makes it wait for what `other` does too.
  void include(const Waits &other) {
    std::ranges::transform(limits, other.limits, limits.begin(), std::ranges::min);
  }

private:
  std::array<uint8_t, counterCount> limits;
};

/// What follows from the mnemonic alone.
struct Traits {
  Flow flow = Flow::next;
  Filler filler = Filler::no;
  /// The rule that replaces it, or that must guard it. In Traits, a rule that may.
  std::optional<Rule> site;
  uint16_t counters = 0; ///< A bit for each Counter that it raises.
  bool isGetPc = false, isSetreg = false, isMatrix = false, isTranscendental = false;
  bool isCopy = false;     ///< It moves, selects or compares its sources, and no more.
  bool isPrefetch = false; ///< It changes no result.
  bool isClause = false, crossesLanes = false, setsFloatMode = false;
  bool addsPair = false;     ///< It is s_add_nc_u64.
  bool movesAddress = false; ///< A scalar sum or difference, as of an address and a constant.
  bool writesLane = false;
  bool needsFollower = false;      ///< Only some instructions may come directly after it.
  bool drainsTranslations = false; ///< Hardware waits for xcnt by itself.
  bool hasEffects = false;         ///< It does more than compute registers from registers.

  bool raises(Counter counter) const { return counters >> static_cast<unsigned>(counter) & 1; }
};

/// What all instructions of one form share.
struct Form : mc::Form, Traits {
  StringRef mnemonic;
  mc::Format format = mc::Format::invalid;
  uint8_t words = 1;
  Waits waits;
  mc::Words mask{};     ///< Ones in each of its words.
  uint16_t number = 0;  ///< In its DecodeCache, or 0 if the numbers have run out.
  bool isShared = true; ///< Otherwise each instruction of the form has a Form of its own.
  /// Some check has to see each such instruction. The others can pass as bytes.
  bool isNotable = false;
  bool changesMode = false;
  bool writesScalars = false; ///< SCC does not count.
  /// The pairs of scalar registers that it names and writes, but for those in `scalars`.
  uint64_t fixedPairs = 0, fixedWrittenPairs = 0;
  struct Named {
    Source source;
    uint8_t dwords, bankShift;
    bool isWritten;
  };
  llvm::SmallVector<Named, 2> scalars;
  llvm::SmallVector<Named, 4> vectors;

  bool is(StringRef name) const { return mnemonic == name; }
  bool isVNop() const { return filler == Filler::nop && mc::isVectorAlu(format); }
  bool convertsE5m3() const { return site >= Rule::e5m3Unpack && site <= Rule::e5m3Sr; }
  /// Whatever the state. The other sites are wrong with some masks, or only to be warned of.
  bool isWrongOnA0() const {
    return site && site != Rule::clusterLoad && site != Rule::tensorMask && site != Rule::sethalt &&
           site != Rule::monitorSleep;
  }
  bool accessesMemory() const { return format == mc::Format::smem || format >= mc::Format::ds; }
  /// The bits with which a matrix instruction asks for A and B to be reused.
  uint32_t reuseHints() const;
};

/// The first few words of `bytes`, with zeros where those end.
inline mc::Words wordsAt(Bytes bytes) {
  if (bytes.size() >= sizeof(mc::Words)) [[likely]]
    return load<mc::Words>(bytes.data());
  mc::Words words{};
  llvm::copy(bytes, reinterpret_cast<uint8_t *>(words.data()));
  return words;
}

struct Instruction {
  /// `words` start with an instruction of this form.
  static Instruction of(const Form &form, mc::Words words) {
    for (unsigned index = 0; index < words.size(); ++index)
      words[index] &= form.mask[index];
    return {&form, words};
  }

  const Form *form = nullptr;
  mc::Words words{}; ///< As they lie in the file, then zeros.

  const Form *operator->() const { return form; }
  bool operator==(const Instruction &other) const { return words == other.words; }

  /// A field of the encoding, counted from bit 0 of the first word. It may not span two words.
  uint32_t bits(unsigned high, unsigned low) const {
    return words[low / 32] >> low % 32 & (~0u >> (31 - (high - low)));
  }
  /// The operand with its own number and value. One that the instruction lacks is null.
  mc::Operand operand(mc::Role role, unsigned part = 0) const;
  mc::Instruction decoded() const { return form->instantiate(words); }

  bool writesMode() const { return form->isSetreg && bits(5, 0) == 1; }
  /// The register that a call or s_get_pc_i64 writes, and the one that an indirect jump reads.
  unsigned resultPair() const { return bits(22, 16) & ~1u; }
  unsigned sourcePair() const { return bits(7, 0) < 128 ? bits(7, 0) & ~1u : bits(7, 0); }
  /// The constant, if this is `s_add_nc_u64 pair, pair, constant`.
  std::optional<uint64_t> addedTo(unsigned pair) const;
  /// A bit for each aligned pair of scalar registers that it may touch, or write.
  uint64_t scalarPairs(bool onlyWritten = false) const {
    uint64_t pairs = onlyWritten ? form->fixedWrittenPairs : form->fixedPairs;
    for (const Form::Named &named : form->scalars)
      if (named.isWritten || !onlyWritten)
        pairs |= ((uint64_t{1} << (named.dwords + 1) / 2) - 1) << (named.source.in(words) / 2 % 64);
    return pairs;
  }
  /// A bit for each VGPR that it may write, modulo 64. All, if it may change what a number means.
  uint64_t writtenVgprs() const {
    uint64_t vgprs = form->changesMode || form->sample.indexed ? ~uint64_t{0} : 0;
    for (const Form::Named &named : form->vectors)
      if (named.isWritten)
        vgprs |= std::rotl((uint64_t{1} << named.dwords) - 1, named.source.in(words) % 64);
    return vgprs;
  }
  /// By its number in registers.h. It is quick, and may err towards true.
  [[gnu::always_inline]] bool mayWrite(unsigned name) const {
    return name >= 256 ? writtenVgprs() >> name % 64 & 1
                       : name >= mc::code::exec || scalarPairs(true) >> name / 2 & 1;
  }
};

/// How many memory or matrix operations an instruction stands for once it is split, at the least.
unsigned operationsIn(const Instruction &instruction);

/// What a scan needs of a form, so that it does not have to wait for the rest.
struct Decoded {
  uint16_t number = 0; ///< See Form::number.
  uint8_t words = 0;
  bool isNotable : 1 = false, switchesBanks : 1 = false;
};

/// One thread uses it at a time.
class DecodeCache {
public:
  /// The form of the instruction at the start of `bytes`. With too few left, it is padding.
  const Form &formAt(Bytes bytes);
  [[gnu::always_inline]] Decoded glanceAt(Bytes bytes) {
    if (bytes.size() < sizeof(mc::Words)) [[unlikely]]
      return summaryOf(formAt(bytes));
    const mc::FormKeys::Key key = keys.of(load<mc::Words>(bytes.data()));
    const uint64_t hash =
        (key.head ^ key.head >> 29) * 0x9E3779B97F4A7C15 + key.tail * 0xBF58476D1CE4E5B9;
    Recent &slot = recent[hash >> (64 - recentBits)];
    if (slot.head != key.head || slot.tail != key.tail) [[unlikely]]
      return remember(bytes, slot);
    return slot.decoded;
  }
  const Form &formNumbered(uint16_t number) const { return *numbered[number]; }
  std::string text(const Instruction &instruction) { return decoder.text(instruction.decoded()); }
  size_t size() const { return storage.size(); }

private:
  using Key = std::pair<uint64_t, uint64_t>;
  struct Recent {
    uint64_t head = 0;
    uint32_t tail = ~0u; ///< No key has that with a head of 0.
    Decoded decoded;
  };

  static Decoded summaryOf(const Form &form) {
    return {form.number, form.words, form.isNotable, form.filler == Filler::bankSwitch};
  }
  Decoded remember(Bytes bytes, Recent &slot);
  const Form &lookUp(const mc::Words &words, bool exactly);

  mc::Decoder decoder;
  std::deque<Form> storage;
  std::vector<const Form *> numbered{nullptr};
  llvm::DenseMap<Key, const Form *> forms[2]; ///< Shared ones, and exact ones.
  llvm::DenseMap<unsigned, Traits> byOpcode;
  /// In front of the map, which is several times slower.
  static constexpr unsigned recentBits = 13;
  const mc::FormKeys &keys = mc::FormKeys::get();
  std::vector<Recent> recent{size_t{1} << recentBits};
};

} // namespace restep::verify
