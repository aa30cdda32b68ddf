#include "checker/verify/trial.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>

namespace restep::verify {
namespace {

using emulator::Space;
using emulator::Wave;

std::string hex(uint64_t value) { return llvm::formatv("{0:x}", value); }

Mode modeOf(const Wave &wave) { return {wave.banks()}; }

/// The kinds of result in which any NaN is as good as another.
enum class Real : uint8_t { no, f32, f16 };

bool alike(uint32_t first, uint32_t second, Real real) {
  auto sameHalf = [&](unsigned shift) {
    uint16_t one = first >> shift, other = second >> shift;
    return one == other || ((one & 0x7FFF) > 0x7C00 && (other & 0x7FFF) > 0x7C00);
  };
  if (real == Real::f16)
    return sameHalf(0) && sameHalf(16);
  return first == second || (real == Real::f32 && (first & 0x7FFFFFFF) > 0x7F800000 &&
                             (second & 0x7FFFFFFF) > 0x7F800000);
}

/// One side of a trial.
struct Run {
  Wave &wave;
  emulator::SeededMemory memory;
  /// What each tensor or cluster load was given, but for its multicast mask. A tensor load with a
  /// random descriptor could move gigabytes, so it is compared by this alone.
  std::vector<uint32_t> requests;
};

class Runner {
public:
  Runner(const Trial &trial, E5m3Reading e5m3)
      : trial(trial), e5m3(e5m3), states(stepsOf(trial), trial.mode) {
    for (Wave *wave : {&start, &original, &replaced})
      wave->vgprs.resize(registerCount - firstVgpr);
  }

  Outcome run() {
    for (state = 0; state < states.count() && !outcome.failure; ++state, ++outcome.executions) {
      prepare();
      Run before{original, emulator::SeededMemory(state)},
          after{replaced, emulator::SeededMemory(state)};
      if (execute(trial.before, before, emulator::Stepping::b0) &&
          execute(trial.after, after, emulator::Stepping::a0)) {
        compareRegisters();
        compareEffects(before, after);
      }
    }
    return std::move(outcome);
  }

private:
  static std::vector<Step> stepsOf(const Trial &trial) {
    std::vector<Step> steps;
    Mode mode = trial.mode;
    for (const Decoded *instruction : trial.before) {
      steps.push_back({instruction, mode});
      mode = mode.after(*instruction);
    }
    return steps;
  }

  void prepare() {
    states.fillScalars(state, start);
    for (Register name : trial.masked)
      start.sgprs[name] &= 0xFFFF0000;
    for (const Decoded *instruction : trial.after)
      if (const mc::Operand *base = instruction->find(mc::Role::saddr);
          instruction->format == mc::Format::scratch && base && base->number == stackPointer) {
        start.sgprs[stackPointer] = 0;
        outcome.spillsOnStack = true;
      }
    // Everything is copied but the VGPRs, which touch() fills.
    for (Wave *wave : {&original, &replaced}) {
      std::vector<emulator::Lanes> vgprs = std::move(wave->vgprs),
                                   startVgprs = std::move(start.vgprs);
      *wave = start;
      wave->vgprs = std::move(vgprs);
      start.vgprs = std::move(startVgprs);
    }
    touched.clear();
    sources.clear();
  }

  /// A VGPR gets its value when either side first names it, which spares filling all 1024.
  void touch(const Decoded &instruction, const Wave &wave, bool isOriginal) {
    for (const Access &access : accessesOf(instruction, modeOf(wave))) {
      for (unsigned name = access.first; name < access.end(); ++name) {
        if (isOriginal && access.read && name != mc::code::exec && name != scc)
          sources.insert(name);
        if (!access.isVector())
          continue;
        auto [entry, isNew] = touched.try_emplace(name, Real::no);
        unsigned index = name - firstVgpr;
        if (isNew)
          start.vgprs[index] = original.vgprs[index] = replaced.vgprs[index] =
              states.lanesOf(state, name);
        if (isOriginal && access.written)
          entry->second = instruction.site == Rule::wmmaK128F16                          ? Real::f16
                          : instruction.isMatrix || instruction.site == Rule::e5m3Unpack ? Real::f32
                                                                                         : Real::no;
      }
    }
  }

  bool fail(std::string what, Verdict verdict = Verdict::differs) {
    outcome.failure = {std::move(what), verdict == Verdict::differs ? describeStart(0) : ""};
    outcome.verdict = verdict;
    return false;
  }

  static void request(const Decoded &instruction, Run &side, Register mask) {
    llvm::append_range(side.requests, instruction.words);
    for (const Access &access : accessesOf(instruction, modeOf(side.wave)))
      for (Register name = access.first;
           access.read && name < std::min<unsigned>(access.end(), sgprCount); ++name)
        side.requests.push_back(side.wave.sgprs[name] & (name == mask ? 0xFFFF0000 : ~0u));
  }

  bool execute(ArrayRef<const Decoded *> code, Run &side, emulator::Stepping stepping) {
    bool isOriginal = stepping == emulator::Stepping::b0;
    for (const Decoded *instruction : code) {
      touch(*instruction, side.wave, isOriginal);
      if (std::optional<Register> mask = multicastMaskOf(*instruction)) {
        if (!isOriginal && (side.wave.sgprs[*mask] & 0xFFFF))
          return fail("its multicast mask in " + registerName(*mask) + " is not cleared");
        request(*instruction, side, *mask);
        if (instruction->format == mc::Format::tensor)
          continue;
      }
      // Both sides read the same PC, so that a far jump that was kept makes no difference.
      side.wave.pc = 0x1234'5678'9AB0;
      std::optional<emulator::Fault> fault =
          emulator::step(instruction->operation(), side.wave, side.memory, {stepping, e5m3});
      if (fault && (isOriginal || fault->status() == Status::refused))
        return fail("it cannot be executed: " + fault->cause, Verdict::undecided);
      if (fault)
        return fail("its replacement faults on A0: " + fault->cause);
    }
    return true;
  }

  void note(Register name, Lanes lanes, unsigned lane, uint32_t expected, uint32_t found) {
    auto [entry, isNew] = outcome.registers.try_emplace({name, lanes});
    if (isNew)
      entry->second = {nameIn(name, lane) + " is " + hex(found) + ", not " + hex(expected),
                       describeStart(lane)};
  }

  void compareRegisters() {
    for (unsigned name = 0; name < original.sgprs.size(); ++name)
      if (original.sgprs[name] != replaced.sgprs[name])
        note(name, Lanes::all, 0, original.sgprs[name], replaced.sgprs[name]);
    if (original.scc != replaced.scc)
      note(scc, Lanes::all, 0, original.scc, replaced.scc);
    for (auto [name, real] : touched) {
      const emulator::Lanes &expected = original.vgprs[name - firstVgpr],
                            &found = replaced.vgprs[name - firstVgpr];
      if (expected == found)
        continue;
      uint32_t differing = 0;
      for (unsigned lane = 0; lane < emulator::waveSize; ++lane)
        differing |= uint32_t{!alike(expected[lane], found[lane], real)} << lane;
      uint32_t inactive = differing & ~original.exec();
      if (unsigned lane = std::countr_zero(inactive ? inactive : differing); differing)
        note(name, inactive ? Lanes::all : Lanes::active, lane, expected[lane], found[lane]);
    }
  }

  void compareEffects(const Run &before, const Run &after) {
    if (original.mode != replaced.mode || original.schedulingMode != replaced.schedulingMode)
      return void(fail("its replacement leaves MODE at " + hex(replaced.mode) + ", not " +
                       hex(original.mode)));
    if (before.requests != after.requests)
      return void(fail("its replacement asks for another transfer"));
    auto expected = before.memory.stores(), found = after.memory.stores();
    std::erase_if(found, [&](const auto &stored) {
      auto [space, address] = stored.first;
      if (space == Space::scratch) {
        outcome.spillBegin = std::min(outcome.spillBegin, address & 0xFFFFFFFF);
        outcome.spillEnd = std::max(outcome.spillEnd, (address & 0xFFFFFFFF) + 1);
      }
      return space == Space::scratch;
    });
    auto [one, other] = std::ranges::mismatch(expected, found);
    if (one == expected.end() && other == found.end())
      return;
    auto [space, address] = (one == expected.end()  ? *other
                             : other == found.end() ? *one
                                                    : std::min(*one, *other))
                                .first;
    fail(llvm::formatv("its replacement leaves another value at {0} address {1:x}",
                       space == Space::lds ? "LDS" : "global", address));
  }

  static std::string nameIn(Register name, unsigned lane) {
    return registerName(name) + (name >= firstVgpr ? "[" + std::to_string(lane) + "]" : "");
  }

  std::string describeStart(unsigned lane) const {
    constexpr size_t mostShown = 12;
    std::string text =
        llvm::formatv("exec={0:x} scc={1} mode={2:x}", start.exec(), int{start.scc}, start.mode);
    for (Register name : sources.getArrayRef().take_front(mostShown))
      if (name >= firstVgpr || name < start.sgprs.size())
        text += " " + nameIn(name, lane) + "=" +
                hex(name >= firstVgpr ? start.vgprs[name - firstVgpr][lane] : start.sgprs[name]);
    return text + (sources.size() > mostShown ? " ..." : "");
  }

  const Trial &trial;
  E5m3Reading e5m3;
  States states;
  Outcome outcome;
  unsigned state = 0;
  // Each thread keeps its waves, since a full register file is costly to make.
  static inline thread_local Wave start, original, replaced;
  llvm::SmallMapVector<Register, Real, 16> touched;
  llvm::SmallSetVector<Register, 16> sources;
};

} // namespace

std::optional<Register> multicastMaskOf(const Decoded &instruction) {
  if (instruction.site == Rule::clusterLoad)
    return mc::code::m0;
  if (instruction.site == Rule::tensorMask)
    return instruction.find(mc::Role::group1)->number;
  return std::nullopt;
}

Outcome runTrial(const Trial &trial, E5m3Reading e5m3) { return Runner(trial, e5m3).run(); }

} // namespace restep::verify
