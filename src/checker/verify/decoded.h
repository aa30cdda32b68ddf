// What the verifier needs to know of one instruction, worked out once for each distinct encoding.
#pragma once

#include "checker/decode/decoder.h"
#include "checker/emulator/step.h"
#include "target/rules.h"

#include <llvm/ADT/DenseMap.h>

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
  bool implies(const Waits &other) const;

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
  bool isCopy = false;     ///< It moves, selects, stores or compares its sources, and no more.
  bool isPrefetch = false; ///< It changes no result.
  bool crossesLanes = false, setsFloatMode = false;
  bool drainsTranslations = false; ///< Hardware waits for xcnt by itself.

  bool raises(Counter counter) const { return counters >> static_cast<unsigned>(counter) & 1; }
};

/// s_barrier_signal_isfirst and s_barrier_signal, on the cluster's barrier.
constexpr uint32_t clusterSignalIsFirst = 0xBE804FC3, clusterSignal = 0xBE804EC3;

struct Decoded : mc::Instruction, Traits {
  Waits waits;

  bool is(StringRef name) const { return mnemonic == name; }
  bool isVNop() const { return filler == Filler::nop && mc::isVectorAlu(format); }
  bool convertsE5m3() const { return site >= Rule::e5m3Unpack && site <= Rule::e5m3Sr; }
  bool writesMode() const { return isSetreg && (immediate & 63) == 1; }
  bool accessesMemory() const { return format == mc::Format::smem || format >= mc::Format::ds; }
  /// Where a direct jump, branch or call at `address` goes.
  uint64_t target(uint64_t address) const;
  /// The register that a call or s_get_pc_i64 writes, and the one that an indirect jump reads.
  unsigned resultPair() const { return find(mc::Role::sdst)->number; }
  unsigned sourcePair() const { return find(mc::Role::src0)->number; }
  /// The constant, if this is `s_add_nc_u64 pair, pair, constant`.
  std::optional<uint64_t> addedTo(unsigned pair) const;
  /// Made on first use, which is not thread-safe.
  const emulator::Operation &operation() const;

private:
  mutable std::unique_ptr<emulator::Operation> executable;
};

/// Both objects share one, so that two instructions have the same bits if they are the same
/// pointer.
class DecodeCache {
public:
  /// The instruction at the start of `bytes`. With none left, it is padding.
  const Decoded &decode(Bytes bytes);
  std::string text(const Decoded &instruction) { return decoder.text(instruction); }

private:
  mc::Decoder decoder;
  std::deque<Decoded> storage;
  llvm::DenseMap<std::pair<uint64_t, uint64_t>, const Decoded *> byEncoding;
  llvm::DenseMap<unsigned, Traits> byOpcode;
};

} // namespace restep::verify
