#include "checker/verify/proof/trial.h"

#include "checker/emulator/step.h"
#include "checker/verify/proof/states.h"

#include <llvm/ADT/SetVector.h>

#include <set>

namespace restep::verify {
namespace {

using emulator::Space;
using emulator::Wave;

std::string hex(uint64_t value) { return llvm::formatv("{0:x}", value); }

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

/// Every address is mapped. It remembers what was read and what was stored.
class TrialMemory final : public emulator::Memory {
public:
  using Address = std::pair<Space, uint64_t>;

  TrialMemory(const States &states, unsigned state, const Start *start)
      : states(states), state(state) {
    for (auto [address, value] : start ? start->lds : decltype(start->lds)())
      for (unsigned byte = 0; byte < 4; ++byte)
        given[address + byte] = value >> 8 * byte;
  }

  bool read(Space space, uint64_t address, emulator::MutableBytes bytes) override {
    if (space != Space::scratch)
      reads.emplace(space, address);
    for (uint8_t &byte : bytes) {
      auto stored = stores.find({space, address});
      auto known = space == Space::lds ? given.find(address) : given.end();
      byte = stored != stores.end() ? stored->second
             : known != given.end()
                 ? known->second
                 : states.dwordAt(state, address & ~uint64_t{3}) >> address % 4 * 8;
      ++address;
    }
    return true;
  }
  bool write(Space space, uint64_t address, Bytes bytes) override {
    for (uint8_t byte : bytes)
      stores[{space, address++}] = byte;
    return true;
  }

  std::set<Address> reads;
  std::map<Address, uint8_t> stores;

private:
  const States &states;
  unsigned state;
  std::map<uint64_t, uint8_t> given;
};

/// One side of a trial.
struct Run {
  Wave &wave;
  TrialMemory memory;
  /// What each tensor load was given, but for its multicast mask. With a random descriptor it could
  /// move gigabytes, so it is compared by this alone.
  std::vector<uint32_t> requests;
};

class Runner {
public:
  Runner(const Trial &trial, E5m3Reading e5m3, const Start *given)
      : trial(trial), e5m3(e5m3), given(given), states(trial) {
    for (const Node &node : llvm::concat<const Node>(trial.before, trial.after))
      operations.emplace_back(node.decoded());
    for (Wave *wave : {&start, &original, &replaced})
      wave->vgprs.resize(registerCount - firstVgpr);
  }

  Outcome run() {
    for (state = 0; state < (given ? 1 : states.count()) && !outcome.obstruction; ++state) {
      prepare();
      Run before{original, {states, state, given}}, after{replaced, {states, state, given}};
      if (execute(trial.before, 0, before) && execute(trial.after, trial.before.size(), after)) {
        compareRegisters();
        if (std::string what = differenceInEffects(before, after);
            !what.empty() && !outcome.effects)
          outcome.effects = {what, describeStart(0)};
      }
    }
    return std::move(outcome);
  }

private:
  void prepare() {
    states.fillScalars(state, start);
    for (auto [name, value] : given ? given->inputs : decltype(given->inputs)()) {
      uint32_t field = name == input::floatMode   ? trial.mode.unknownFloats
                       : name == input::otherMode ? emulator::mode::fp16Overflow
                                                  : 0;
      start.mode = (start.mode & ~field) | (value & field);
      if (name < start.sgprs.size())
        start.sgprs[name] = value;
      start.scc = name == scc ? value & 1 : start.scc;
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
  void touch(const Node &node, const Wave &wave, bool isOriginal) {
    for (const Access &access : accessesOf(node, {wave.banks()})) {
      for (unsigned name = access.first; name < access.end(); ++name) {
        if (isOriginal && access.read && name != mc::code::exec && name != scc)
          sources.insert(name);
        if (!access.isVector())
          continue;
        auto [entry, isNew] = touched.try_emplace(name, Real::no);
        if (unsigned index = name - firstVgpr; isNew) {
          start.vgprs[index] = states.lanesOf(state, name);
          if (given && given->inputs.contains(name))
            start.vgprs[index].fill(given->inputs.at(name));
          original.vgprs[index] = replaced.vgprs[index] = start.vgprs[index];
        }
        if (isOriginal && access.written)
          entry->second = realResultOf(node);
      }
    }
  }

  static void request(const Node &node, Run &side) {
    llvm::append_range(side.requests, node.words);
    for (const Access &access : accessesOf(node, {}))
      for (Register name = access.first; name < std::min<unsigned>(access.end(), sgprCount);
           ++name) {
        bool isMask = node->site && access.role == mc::Role::group1 && name == access.first;
        side.requests.push_back(side.wave.sgprs[name] & (isMask ? 0xFFFF0000 : ~0u));
      }
  }

  /// Whether an instruction may run on A0 at all is checked elsewhere.
  bool execute(ArrayRef<Node> code, size_t first, Run &side) {
    for (auto [index, node] : llvm::enumerate(code)) {
      touch(node, side.wave, &side.wave == &original);
      if (node->format == mc::Format::tensor)
        request(node, side);
      if (node->format == mc::Format::tensor || node->site == Rule::sethalt || node->isPrefetch)
        continue;
      // Both sides read the same PC, so that a far jump that was kept makes no difference.
      side.wave.pc = 0x1234'5678'9AB0;
      if (std::optional<emulator::Fault> fault = emulator::step(
              operations[first + index], side.wave, side.memory, {emulator::Stepping::b0, e5m3})) {
        outcome.obstruction = "it cannot be executed: " + fault->cause;
        return false;
      }
    }
    return true;
  }

  void note(Register name, Interest interest, unsigned lane, uint32_t expected, uint32_t found) {
    auto [entry, isNew] = outcome.registers.try_emplace({name, interest});
    if (isNew)
      entry->second = {nameIn(name, lane) + " is " + hex(found) + ", not " + hex(expected),
                       describeStart(lane)};
  }

  void compareRegisters() {
    for (unsigned name = 0; name < original.sgprs.size(); ++name)
      if (uint32_t differing = original.sgprs[name] ^ replaced.sgprs[name])
        note(name, differing >> 16 || name >= sgprCount ? Interest::whole : Interest::multicastMask,
             0, original.sgprs[name], replaced.sgprs[name]);
    if (original.scc != replaced.scc)
      note(scc, Interest::whole, 0, original.scc, replaced.scc);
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
        note(name, inactive ? Interest::whole : Interest::activeLanes, lane, expected[lane],
             found[lane]);
    }
  }

  std::string differenceInEffects(const Run &before, Run &after) const {
    if (original.mode != replaced.mode || original.schedulingMode != replaced.schedulingMode)
      return "its replacement leaves MODE at " + hex(replaced.mode) + ", not " + hex(original.mode);
    if (before.requests != after.requests)
      return "its replacement asks for another transfer";
    // What only the replacement keeps in scratch is a spill.
    std::erase_if(after.memory.stores, [&](const auto &stored) {
      return stored.first.first == Space::scratch && !before.memory.stores.contains(stored.first);
    });
    auto describe = [](const char *what, TrialMemory::Address address) {
      constexpr const char *spaces[] = {"global", "LDS", "scratch"};
      return llvm::formatv("its replacement {0} {1} address {2:x}", what,
                           spaces[static_cast<unsigned>(address.first)], address.second)
          .str();
    };
    if (auto [one, other] = std::ranges::mismatch(before.memory.stores, after.memory.stores);
        one != before.memory.stores.end() || other != after.memory.stores.end())
      return describe("leaves another value at", one == before.memory.stores.end() ? other->first
                                                 : other == after.memory.stores.end()
                                                     ? one->first
                                                     : std::min(one->first, other->first));
    for (TrialMemory::Address address : before.memory.reads)
      if (!after.memory.reads.contains(address))
        return describe("does not read", address);
    for (TrialMemory::Address address : after.memory.reads)
      if (!before.memory.reads.contains(address))
        return describe("also reads", address);
    return "";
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
    for (auto [address, value] : given ? given->lds : decltype(given->lds)())
      text += " lds[" + hex(address) + "]=" + hex(value);
    return text + (sources.size() > mostShown ? " ..." : "");
  }

  const Trial &trial;
  E5m3Reading e5m3;
  const Start *given;
  States states;
  std::vector<emulator::Operation> operations; ///< Of both sides.
  Outcome outcome;
  unsigned state = 0;
  Wave start, original, replaced;
  llvm::SmallMapVector<Register, Real, 16> touched;
  llvm::SmallSetVector<Register, 16> sources;
};

} // namespace

Outcome runTrial(const Trial &trial, E5m3Reading e5m3, const Start *start) {
  return Runner(trial, e5m3, start).run();
}

unsigned countStates(const Trial &trial) { return States(trial).count(); }

} // namespace restep::verify
