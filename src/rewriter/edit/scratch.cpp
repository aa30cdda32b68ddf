#include "rewriter/edit/scratch.h"

#include <llvm/ADT/Sequence.h>
#include <llvm/Support/MathExtras.h>

#include "rewriter/dataflow/convention.h"

namespace restep::analysis {
namespace {

using isa::Operand;

/// Every kernel has at least this many.
constexpr unsigned leastVgprs = 16;
constexpr unsigned largestPrivateOffset = (1 << 23) - 1;

/// After a write of s102 or s103, a read of the flat scratch base needs a wait.
bool shadowsScratchBase(const Operand &operand) { return operand.mayOverlap(isa::sgpr(102, 2)); }

unsigned stepFor(unsigned count) { return count > 1 ? 2 : 1; }

/// The VGPRs that certainly exist while a function runs.
unsigned allocationOf(const Program &program, uint32_t index) {
  const Function &function = program.functions.all[index];
  unsigned allocation = isa::vgprCount;
  ArrayRef<CodeSymbol> symbols = program.text.symbolsIn(function.begin, function.end);
  for (const CodeSymbol &symbol : symbols)
    if (symbol.kind == CodeSymbol::Kind::kernel)
      allocation =
          std::min(allocation, program.text.object->kernels[symbol.kernel].descriptor.vgprs());
  bool isKernel = program.graph[function.firstBlock].startsKernel;
  return isKernel && program.functions.callers[index].empty() ? allocation : leastVgprs;
}

} // namespace

void Scratch::exclude(const isa::Inst &inst) {
  for (const isa::Use &use : isa::Uses(inst))
    addReach(taken, inst, use);
}

const Scratch::State &Scratch::prepare() {
  if (!state) {
    const Program &program = registers.program;
    BlockId block = program.graph.blockAt(at);
    state = {registers.liveness.before(block, at), registers.inFlight.before(block, at),
             program.modes.before(block, at), program.graph[block].function};
  }
  return *state;
}

const Headroom &Scratch::headroom() {
  if (!knownRoom)
    knownRoom = registers.headrooms.of(registers.program.functionIndexAt(at));
  return *knownRoom;
}

const Resources &Scratch::used() {
  if (!knownUse)
    knownUse = registers.headrooms.usedAround(registers.program.functionIndexAt(at));
  return *knownUse;
}

/// The first tuple like `first`, from there up to the code `end`, that lies wholly in `free`.
std::optional<Operand> Scratch::firstAmong(const isa::RegisterSet &free, Operand first,
                                           unsigned end) const {
  for (Operand next = first; next.end() <= end; next.code += stepFor(next.count))
    if (llvm::all_of(llvm::seq<unsigned>(next.code, next.end()),
                     [&](unsigned code) { return free.has(code); }) &&
        !taken.overlaps(next) && !shadowsScratchBase(next))
      return next;
  return std::nullopt;
}

bool Scratch::isIdle(const Operand &candidate) {
  using enum isa::Counter;
  CounterMask counters = softwareCounters(state->modes) & ~maskOf(valuResult);
  return !(state->inFlight.pendingOn(candidate) & counters);
}

Operand Scratch::claim(const Operand &operand) {
  taken.add(operand);
  if (operand.isVgpr())
    needs.cover({operand.vgpr() + operand.count});
  else if (operand.code < isa::sgprCount)
    needs.cover({0, operand.end()});
  else
    needs.vcc = true;
  return operand;
}

std::optional<Operand> Scratch::deadVgprs(unsigned count, bool inEveryLane) {
  const Live &live = prepare().live;
  unsigned allocation = allocationOf(registers.program, state->function);
  isa::RegisterSet used = inEveryLane ? live.read : live.active;
  used.merge(taken);
  constexpr unsigned vgpr0 = isa::code::vgpr0;
  const unsigned end = live.read.endWithin(vgpr0 + allocation, vgpr0 + isa::vgprCount);
  // Starting in the bank that results go to saves switches.
  const unsigned first = vgpr0 + state->modes.banks.of(isa::Role::dst) * isa::bankSize;
  std::optional<Operand> busy;
  for (auto [from, to] : {std::pair(first, end), std::pair(vgpr0, std::min(first, end))}) {
    for (unsigned code = from; (code = llvm::alignTo(used.nextAbsent(code), stepFor(count))) < to;
         code += stepFor(count)) {
      Operand candidate = isa::vgpr(code - vgpr0, count);
      // One that is dead but read later is written in between, so it exists too.
      if (used.overlaps(candidate) ||
          (candidate.vgpr() + count > allocation && !live.read.has(candidate.end() - 1)))
        continue;
      if (isIdle(candidate))
        return candidate;
      busy = busy.value_or(candidate);
    }
  }
  return busy;
}

/// Fresh ones or temporaries, below `limit`.
std::optional<Operand> Scratch::unusedVgprs(unsigned count, bool inEveryLane, unsigned limit) {
  const Headroom &room = headroom();
  auto fresh = [&]() -> std::optional<Operand> {
    // The convention gives up only the active lanes.
    if (inEveryLane && room.hasOutsideCaller)
      return std::nullopt;
    // A compiled function keeps to it where it can, in case it has a caller that we do not know.
    const Operand first = isa::vgpr(llvm::alignTo(used().vgprs, stepFor(count)), count);
    std::optional<Operand> found;
    if (!room.isKnown() || room.isCompiled)
      found = firstAmong(convention::temporaries(), first, isa::code::vgpr0 + limit);
    return found || !room.isKnown()
               ? found
               : firstAmong(isa::RegisterSet::all(), first, isa::code::vgpr0 + limit);
  };
  auto temporary = [&]() -> std::optional<Operand> {
    if (inEveryLane || !room.followsConvention())
      return std::nullopt;
    return firstAmong(registers.clobbers.freeAt(at), isa::vgpr(0, count), isa::code::vgpr0 + limit);
  };
  // Through a pointer, fresh means above every kernel that has one to call.
  std::optional<Operand> found = room.isCalledUnproved ? temporary() : fresh();
  return found ? found : room.isCalledUnproved ? fresh() : temporary();
}

/// Those that cost no wave, unless that is too few for any instruction to leave one over.
unsigned Scratch::vgprsToSpillFrom() { return std::max(headroom().vgprsKeepingWaves, 64U); }

/// The one that was spilled last, or else one that the next instructions leave alone, so that one
/// save can serve a run of sites.
std::optional<Operand> Scratch::victimBelow(unsigned end, unsigned count) {
  constexpr Pos lookAheadWords = 96;
  const Program &program = registers.program;
  if (size_t nth = spilled.size(); nth < lastSpilled.size() && lastSpilled[nth].count == count &&
                                   !taken.overlaps(lastSpilled[nth]))
    return lastSpilled[nth];
  isa::RegisterSet idle = isa::RegisterSet::all();
  const BlockId block = program.graph.blockAt(at);
  program.forEachInst(block, at, std::min(at + lookAheadWords, program.graph[block].end),
                      [&](Pos, const isa::Inst &inst) {
                        for (const isa::Use &use : isa::Uses(inst))
                          idle.remove(use.registers);
                      });
  std::optional<Operand> victim = firstAmong(idle, isa::vgpr(0, count), end);
  return victim ? victim : firstAmong(isa::RegisterSet::all(), isa::vgpr(0, count), end);
}

std::optional<Operand> Scratch::spilledVgprs(unsigned count, bool inEveryLane) {
  const Headroom &room = headroom();
  const bool usesStack = room.followsConvention();
  if (registers.headrooms.keepsSizes && room.hasKernel) {
    failure = "the runtime has already read the kernel's sizes, so it can neither spill nor lose a "
              "wave; rewrite the file ahead of time";
    return std::nullopt;
  }
  if (usesStack ? !registers.clobbers.isFramelessLeaf(at) : room.hasOutsideCaller) {
    failure = room.hasDynamicStack
                  ? "the kernel's stack leaves no fixed place to spill one"
                  : "the function's callers are outside the object, so there is no place to spill";
    return std::nullopt;
  }
  const Operand base = usesStack ? isa::sgpr(convention::stackPointer) : Operand{};
  const uint64_t slot = (usesStack ? 0 : llvm::alignTo(used().scratchBytes, 4)) + spilledBytes;
  const unsigned limit = room.isKnown() ? room.vgprsAtMost : registers.clobbers.certainVgprs(at);
  std::optional<Operand> victim = victimBelow(
      isa::code::vgpr0 + std::min({limit, room.vgprsAtMost, vgprsToSpillFrom()}), count);
  if (!victim || slot + 4 * count > largestPrivateOffset) {
    failure = victim ? "the kernel's private memory is too large to add a slot to"
                     : "the instruction itself uses every VGPR that its kernel may have";
    return std::nullopt;
  }
  for (unsigned part = 0; part < count; ++part) {
    saves.push_back(isa::privateStore((*victim)[part], base, slot + 4 * part));
    restores.push_back(isa::privateLoad((*victim)[part], base, slot + 4 * part));
  }
  if (inEveryLane) {
    // Subtracting from all ones inverts EXEC and leaves SCC alone. A replay must not see it.
    constexpr Operand exec = isa::sgpr(isa::code::exec, 2);
    isa::Inst invert = isa::make(isa::Op::s_sub_nc_u64, {exec, isa::imm(-1), exec});
    isa::Inst drain = isa::waitFor(isa::Counter::translation);
    saves.append({drain, invert, saves.back(), drain, invert});
    restores.append({invert, drain, restores.back(), invert, drain});
  }
  spilledBytes += 4 * count;
  spilled.push_back(*victim);
  needs.cover(usesStack ? Resources{.stackBytes = spilledBytes}
                        : Resources{.scratchBytes = static_cast<unsigned>(slot + 4 * count)});
  return victim;
}

std::optional<Operand> Scratch::findVgprs(unsigned count, bool inEveryLane, const char *lacking) {
  if (!failure.empty())
    return std::nullopt;
  std::optional<Operand> found = deadVgprs(count, inEveryLane);
  if (found)
    return claim(*found);
  const Headroom &room = headroom();
  // An outside caller cannot be made to grow, so more than it must have is the last resort.
  const unsigned certain =
      room.hasOutsideCaller ? registers.clobbers.certainVgprs(at) : isa::vgprCount;
  found = unusedVgprs(count, inEveryLane, std::min(room.vgprsKeepingWaves, certain));
  if (!found && keepsWaves)
    found = spilledVgprs(count, inEveryLane);
  if (!found)
    found = unusedVgprs(count, inEveryLane, std::min(room.vgprsAtMost, certain));
  if (!found)
    found = spilledVgprs(count, inEveryLane);
  if (!found && room.hasOutsideCaller)
    found = unusedVgprs(count, inEveryLane, room.vgprsAtMost);
  failure = found ? "" : (lacking + (", and " + failure));
  return found ? std::optional(claim(*found)) : std::nullopt;
}

Operand Scratch::vgprs(unsigned count) {
  return findVgprs(count, false, "no VGPR is free").value_or(isa::vgpr(0, count));
}

bool Scratch::isFree(const Operand &sgprs) {
  return !prepare().live.active.overlaps(sgprs) && isIdle(sgprs);
}

std::optional<Operand> Scratch::deadSgprs(unsigned count) {
  const Live &live = prepare().live;
  std::optional<Operand> busy;
  for (unsigned first = 0; first + count <= isa::vcc.end(); first += count) {
    Operand candidate = isa::sgpr(first, count);
    if (live.active.overlaps(candidate) || taken.overlaps(candidate) ||
        shadowsScratchBase(candidate))
      continue;
    if (isIdle(candidate))
      return claim(candidate);
    busy = busy.value_or(candidate);
  }
  return busy ? std::optional(claim(*busy)) : std::nullopt;
}

bool Scratch::isFresh(const Operand &sgprs) {
  const Headroom &room = headroom();
  return sgprs.code >= used().sgprs && sgprs.end() <= isa::sgprCount &&
         (room.isKnown() || convention::temporaries().has(sgprs.code)) && !taken.overlaps(sgprs) &&
         !shadowsScratchBase(sgprs);
}

std::optional<Operand> Scratch::freshSgprs(unsigned count) {
  for (bool onlyTemporaries : {headroom().isCompiled, false})
    for (unsigned first = 0; first < isa::sgprCount; first += count)
      if ((!onlyTemporaries || convention::temporaries().has(first)) &&
          isFresh(isa::sgpr(first, count)))
        return claim(isa::sgpr(first, count));
  return std::nullopt;
}

std::optional<Operand> Scratch::temporarySgprs(unsigned count) {
  std::optional<Operand> found =
      headroom().followsConvention()
          ? firstAmong(registers.clobbers.freeAt(at), isa::sgpr(0, count), isa::vcc.end())
          : std::nullopt;
  prepare();
  return found ? std::optional(claim(*found)) : std::nullopt;
}

std::optional<Operand> Scratch::freeSgprs(unsigned count) {
  std::optional<Operand> found = deadSgprs(count);
  if (!found && headroom().isCalledUnproved)
    found = temporarySgprs(count);
  if (!found)
    found = freshSgprs(count);
  return found ? found : temporarySgprs(count);
}

Operand Scratch::sgprs(unsigned count) {
  if (std::optional<Operand> found = freeSgprs(count))
    return *found;

  // A lane write ignores EXEC, so the VGPR has to be free in every lane.
  if (!parking)
    parking = findVgprs(1, !allLanesActive, "no SGPR is free, nor a VGPR to save one in");
  if (!parking)
    return isa::sgpr(0, count);
  Operand victim = isa::sgpr(100 / count * count, count);
  while (taken.overlaps(victim))
    victim.code -= count;
  for (unsigned part = 0; part < count; ++part, ++parked) {
    saves.push_back(
        isa::make(isa::Op::v_writelane_b32, {*parking, victim[part], isa::imm(parked)}));
    restores.push_back(
        isa::make(isa::Op::v_readlane_b32, {victim[part], *parking, isa::imm(parked)}));
  }
  return claim(victim);
}

} // namespace restep::analysis
