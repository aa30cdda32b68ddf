#include "checker/verify/trace.h"

#include <llvm/ADT/Hashing.h>

#include <set>

namespace restep::verify {
namespace {

using mc::Role;

/// A scalar register whose value is known, as if the object were loaded at address 0.
struct Known {
  enum class Part : uint8_t { constant, low, high, carry };
  Register name = 0;
  Part part = Part::constant;
  /// It is data and has been compared at a use, so that nothing more needs recording.
  bool settled = false;
  uint32_t bits = 0;
  uint64_t address = 0; ///< Of which it is a part.

  bool isOpen() const { return part != Part::constant && !settled; }
};
using Part = Known::Part;

/// A value that the v_writelane_b32 at `at` has put aside.
struct Parked {
  Known value;
  uint64_t at = 0, lane = 0;
  Register vgpr = 0;
};

struct Path {
  uint64_t at = 0;
  llvm::SmallVector<Known, 8> known;
  std::vector<Parked> parked;

  bool hasOpenValues() const {
    return std::ranges::any_of(known, &Known::isOpen) ||
           std::ranges::any_of(parked, &Known::isOpen, &Parked::value);
  }
  Known *find(Register name) {
    Known *found = std::ranges::find(known, name, &Known::name);
    return found == known.end() ? nullptr : found;
  }
  std::optional<uint64_t> pair(Register first) {
    Known *low = find(first), *high = find(first + 1);
    if (!low || !high)
      return std::nullopt;
    return uint64_t{high->bits} << 32 | low->bits;
  }
  void forget(const Access &access) {
    llvm::erase_if(known, [&](const Known &value) { return access.covers(value.name); });
  }
  void forgetConstants() {
    llvm::erase_if(known, [](const Known &value) { return !value.isOpen() && !value.settled; });
  }
  /// Tells both halves of each pair which address they now make.
  void joinHalves() {
    for (Known &low : known)
      if (Known *high = find(low.name + 1);
          low.part == Part::low && high && high->part == Part::high)
        low.address = high->address = *pair(low.name);
  }
  uint64_t hash() const {
    size_t sum = 0;
    for (const Known &value : known)
      sum += llvm::hash_combine(value.name, value.bits, value.settled);
    for (const Parked &slot : parked)
      sum += llvm::hash_combine(slot.at, slot.value.bits, slot.value.settled);
    return llvm::hash_combine(at, sum) >> 1;
  }
};

/// Whether the result is the address in the source `role`, moved by a constant or not at all.
bool carriesAddress(const Decoded &instruction, Role role) {
  StringRef name = instruction.mnemonic;
  if (name.starts_with("s_add_co") || name == "s_add_nc_u64" || name == "s_addk_co_i32")
    return true;
  return role == Role::src0 && (name.starts_with("s_sub_co") || name == "s_sub_nc_u64" ||
                                name.starts_with("s_mov_b") || name == "s_sext_i32_i16");
}

class Tracer {
public:
  Tracer(const Code &code, const LaneWrites *ofInput) : code(code), ofInput(ofInput) {}

  Trace run(uint64_t getPc) {
    Path path{getPc};
    definePc(path, Part::low, Part::high);
    std::optional<FarJump> jump = code.farJumpAt(getPc);
    if (jump)
      land(path, code.at(getPc).resultPair(), jump->target);
    else
      path.at += code.at(getPc).size;
    pending.push_back(std::move(path));
    while (!pending.empty() && !trace.abandoned) {
      path = pending.pop_back_val();
      while (path.hasOpenValues() && advance(path)) {
      }
    }
    // An address that has no other use may be an argument or a result.
    for (const Use &use : held)
      if (!used.contains(use.value) && !jump)
        trace.uses.push_back(use);
    return std::move(trace);
  }

private:
  void definePc(Path &path, Part low, Part high) {
    const Decoded &instruction = code.at(path.at);
    Register pair = instruction.resultPair();
    uint64_t next = path.at + instruction.size;
    path.forget({pair, 2});
    path.known.push_back({pair, low, false, static_cast<uint32_t>(next), next});
    path.known.push_back({Register(pair + 1), high, false, uint32_t(next >> 32), next});
  }

  static void land(Path &path, Register pair, uint64_t target) {
    path.find(pair)->bits = target;
    path.find(pair + 1)->bits = target >> 32;
    path.joinHalves();
    path.at = target;
  }

  void follow(Path path, uint64_t target) {
    constexpr size_t mostPaths = 1 << 20;
    path.at = target;
    if (seen.insert(path.hash()).second)
      pending.push_back(std::move(path));
    trace.abandoned |= seen.size() > mostPaths;
  }

  /// Executes one instruction. False if the path does not simply go on.
  bool advance(Path &path) {
    const Decoded &instruction = code.at(path.at);
    if (instruction.isGetPc) {
      if (std::optional<FarJump> jump = code.farJumpAt(path.at)) {
        path.forget({Register(instruction.resultPair()), 2});
        follow(path, jump->target);
        return false;
      }
      definePc(path, Part::constant, Part::constant);
    } else if (instruction.flow != Flow::next) {
      transfer(path, instruction);
      return false;
    } else if (instruction.filler == Filler::no) {
      Accesses accesses = accessesOf(instruction, {});
      if (!park(path, instruction) && !restore(path, instruction) &&
          !fold(path, instruction, accesses))
        consume(path, instruction, accesses);
    }
    path.at += instruction.size;
    return true;
  }

  void transfer(Path &path, const Decoded &instruction) {
    uint64_t next = path.at + instruction.size;
    bool indirect =
        instruction.flow == Flow::indirectJump || instruction.flow == Flow::indirectCall;
    std::optional<uint64_t> target;
    if (indirect && !instruction.is("s_add_pc_i64"))
      target = path.pair(instruction.sourcePair());
    Known *condition = instruction.readsScc ? path.find(scc) : nullptr;
    bool decided = condition && condition->part == Part::constant;
    bool taken = decided && condition->bits == instruction.is("s_cbranch_scc1");
    consume(path, instruction, accessesOf(instruction, {}));
    if (instruction.flow != Flow::jump)
      path.parked.clear(); // A replacement is straight-line code.

    switch (instruction.flow) {
    case Flow::jump: return follow(path, instruction.target(path.at));
    case Flow::branch:
      if (decided && seen.empty())
        trace.skipped.push_back(taken ? next : instruction.target(path.at));
      if (decided)
        return follow(path, taken ? instruction.target(path.at) : next);
      path.forgetConstants(); // Or every combination of them would be a path of its own.
      follow(path, instruction.target(path.at));
      return follow(path, next);
    case Flow::indirectJump: return target ? follow(path, *target) : hold(path);
    case Flow::call:
    case Flow::indirectCall:
      hold(path);
      path.forgetConstants();
      return follow(path, next);
    default: return;
    }
  }

  void hold(const Path &path) {
    for (const Known &value : path.known)
      if (value.isOpen() && value.part == Part::low)
        held.push_back({path.at, value.address, value.name, Use::Kind::copy});
  }

  static Use::Kind kindOfUse(const Decoded &instruction, const Access &access) {
    if (instruction.flow == Flow::indirectCall)
      return Use::Kind::call;
    if (instruction.is("s_set_pc_i64"))
      return Use::Kind::jump;
    if (access.role == Role::saddr || instruction.format == mc::Format::tensor)
      return Use::Kind::memory;
    return instruction.isCopy ? Use::Kind::copy : Use::Kind::arithmetic;
  }

  /// Records what an instruction that we cannot compute reads, and forgets what it writes.
  void consume(Path &path, const Decoded &instruction, const Accesses &accesses) {
    for (const Access &access : accesses) {
      for (Known &value : path.known) {
        if (!access.read || !access.covers(value.name) || !value.isOpen())
          continue;
        used.insert(value.address);
        if (instruction.isPrefetch)
          continue;
        Use::Kind kind = kindOfUse(instruction, access);
        // Packed instructions name a pair to read half of it, and the other half may be a stale
        // one. An upper half says nothing by itself: the lower half's uses are what is compared.
        if (kind != Use::Kind::arithmetic || value.part != Part::high)
          trace.uses.push_back({path.at, value.address, value.name, kind});
        value.settled = kind >= Use::Kind::memory && !code.contains(value.address);
      }
    }
    for (const Access &access : accesses) {
      if (!access.written || instruction.indexed)
        continue;
      path.forget(access);
      std::optional<uint64_t> lane = laneOf(instruction, "v_writelane_b32");
      std::erase_if(path.parked, [&](const Parked &slot) {
        return access.covers(slot.vgpr) && (!lane || lane == slot.lane);
      });
    }
  }

  /// The lane that it names, if it is a `mnemonic` and that is a constant.
  static std::optional<uint64_t> laneOf(const Decoded &instruction, StringRef mnemonic) {
    if (!instruction.is(mnemonic) || instruction.find(Role::src1)->kind != mc::Kind::constant)
      return std::nullopt;
    return instruction.find(Role::src1)->value % emulator::waveSize;
  }

  /// Banks are not known here. That the value really comes back is shown by executing the edit.
  bool park(Path &path, const Decoded &instruction) {
    std::optional<uint64_t> lane = laneOf(instruction, "v_writelane_b32");
    const Known *value = lane ? path.find(instruction.find(Role::src0)->number) : nullptr;
    if (!value)
      return false;
    trace.laneWrites.insert(&instruction);
    if (!ofInput || ofInput->contains(&instruction))
      return false;
    Register vgpr = firstVgpr + instruction.find(Role::vdst)->number;
    std::erase_if(path.parked,
                  [&](const Parked &slot) { return slot.vgpr == vgpr && slot.lane == lane; });
    path.parked.push_back({*value, path.at, *lane, vgpr});
    return true;
  }

  bool restore(Path &path, const Decoded &instruction) {
    std::optional<uint64_t> lane = laneOf(instruction, "v_readlane_b32");
    auto found = llvm::find_if(path.parked, [&](const Parked &slot) {
      return slot.lane == lane && slot.vgpr == firstVgpr + instruction.find(Role::src0)->number &&
             slot.value.name == instruction.find(Role::sdst)->number;
    });
    if (found == path.parked.end())
      return false;
    trace.restores.emplace_back(path.at, found->at);
    path.forget({found->value.name});
    path.known.push_back(found->value);
    path.parked.erase(found);
    path.joinHalves();
    return true;
  }

  /// The one address among the sources, or null if they are all constants. Nothing if the result
  /// would be neither a constant nor an address.
  std::optional<const Access *> addressSource(Path &path, const Decoded &instruction,
                                              const Accesses &accesses) {
    const Access *source = nullptr;
    bool carry = false;
    for (const Access &access : accesses) {
      for (Register name = access.first; access.read && name < access.end(); ++name) {
        Known *value = path.find(name);
        if (!value || value->settled)
          return std::nullopt;
        carry |= value->part == Part::carry;
        if (value->part == Part::constant || value->part == Part::carry)
          continue;
        if ((source && source != &access) || !carriesAddress(instruction, access.role))
          return std::nullopt;
        source = &access;
      }
    }
    if (carry && (!source || path.find(source->first)->part != Part::high))
      return std::nullopt;
    return source;
  }

  /// Computes a scalar instruction whose sources are all known.
  bool fold(Path &path, const Decoded &instruction, const Accesses &accesses) {
    constexpr size_t mostKnown = 24;
    if (!mc::isScalarAlu(instruction.format) || instruction.format == mc::Format::sopp ||
        instruction.counters || instruction.indexed || instruction.mnemonic.contains("reg") ||
        std::ranges::any_of(
            accesses, [](const Access &access) { return access.written && !access.overwritten; }))
      return false;
    std::optional<const Access *> source = addressSource(path, instruction, accesses);
    if (!source || (!*source && path.known.size() > mostKnown))
      return false;
    // A pointer that advances in a loop has no one value.
    constexpr unsigned mostValues = 16;
    if (*source && !instruction.isCopy && ++timesFolded[path.at] > mostValues &&
        !seenSteps.contains(path.hash()))
      return false;
    if (!execute(path, instruction))
      return false;

    std::array<Known, 2> origins;
    if (*source) {
      seenSteps.insert(path.hash());
      trace.steps.emplace_back(path.at, (*source)->first);
      origins = {*path.find((*source)->first), *path.find((*source)->end() - 1)};
    }
    for (const Access &access : accesses) {
      if (!access.written)
        continue;
      path.forget(access);
      for (unsigned name = access.first; name < access.end(); ++name) {
        Known value = origins[name != access.first];
        value.name = name;
        value.bits = name == scc ? wave.scc : wave.sgprs[name];
        if (name == scc && *source)
          value.part = Part::carry;
        path.known.push_back(value);
      }
    }
    path.joinHalves();
    return true;
  }

  bool execute(const Path &path, const Decoded &instruction) {
    for (const Known &value : path.known)
      if (value.name == scc)
        wave.scc = value.bits;
      else
        wave.sgprs[value.name] = value.bits;
    return !emulator::step(instruction.operation(), wave, memory, {});
  }

  const Code &code;
  const LaneWrites *ofInput;
  Trace trace;
  llvm::SmallVector<Path, 4> pending;
  std::vector<Use> held;
  llvm::SmallDenseSet<uint64_t, 8> seen, seenSteps;
  std::set<uint64_t> used;
  llvm::SmallDenseMap<uint64_t, unsigned> timesFolded;
  emulator::Wave wave;
  emulator::SeededMemory memory{0};
};

} // namespace

bool Trace::usedAsMemory(uint64_t value) const {
  return std::ranges::any_of(
      uses, [&](const Use &use) { return use.value == value && use.kind == Use::Kind::memory; });
}

Trace traceAddress(const Code &code, uint64_t getPc, const LaneWrites *ofInput) {
  return Tracer(code, ofInput).run(getPc);
}

} // namespace restep::verify
