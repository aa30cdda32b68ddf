#include "rewriter/edit/scratch.h"

#include <llvm/Support/MathExtras.h>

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

std::optional<Operand> Scratch::freshVgprs(unsigned count) {
  const Headroom &room = headroom();
  for (unsigned first = llvm::alignTo(room.used.vgprs, stepFor(count));
       first + count <= room.vgprsAtMost; first += stepFor(count))
    if (Operand fresh = isa::vgpr(first, count); room.allows(fresh) && !taken.overlaps(fresh))
      return fresh;
  return std::nullopt;
}

std::optional<Operand> Scratch::spilledVgprs(unsigned count, bool inEveryLane) {
  const Headroom &room = headroom();
  uint64_t slot = llvm::alignTo(room.used.scratchBytes, 4) + spilledBytes;
  if (!room.isKnown()) {
    failure = "too few VGPRs are overwritten before the function returns, and its callers are "
              "outside the object";
    return std::nullopt;
  }
  if (room.hasDynamicStack || slot + 4 * count > largestPrivateOffset) {
    failure = "no VGPR is free, and the kernel's stack leaves no fixed place to spill one";
    return std::nullopt;
  }
  for (unsigned first = 0; first + count <= room.vgprsAtMost; first += stepFor(count)) {
    Operand victim = isa::vgpr(first, count);
    if (taken.overlaps(victim))
      continue;
    for (unsigned part = 0; part < count; ++part) {
      saves.push_back(isa::privateStore(victim[part], slot + 4 * part));
      restores.push_back(isa::privateLoad(victim[part], slot + 4 * part));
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
    needs.cover({0, 0, static_cast<unsigned>(slot + 4 * count)});
    return victim;
  }
  failure = "the instruction itself uses every VGPR that its kernel may have";
  return std::nullopt;
}

Operand Scratch::vgprs(unsigned count) {
  std::optional<Operand> found = deadVgprs(count, false);
  if (!found)
    found = freshVgprs(count);
  if (!found)
    found = spilledVgprs(count, false);
  return found ? claim(*found) : isa::vgpr(0, count);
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
  return sgprs.code >= room.used.sgprs && sgprs.end() <= isa::sgprCount && room.allows(sgprs) &&
         !taken.overlaps(sgprs) && !shadowsScratchBase(sgprs);
}

std::optional<Operand> Scratch::freshSgprs(unsigned count) {
  for (unsigned first = 0; first < isa::sgprCount; first += count)
    if (isFresh(isa::sgpr(first, count)))
      return claim(isa::sgpr(first, count));
  return std::nullopt;
}

Operand Scratch::sgprs(unsigned count) {
  if (std::optional<Operand> found = freeSgprs(count))
    return *found;

  // A lane write ignores EXEC, so the VGPR has to be free in every lane.
  if (!parking)
    parking = deadVgprs(1, !allLanesActive);
  if (!parking)
    parking = freshVgprs(1);
  if (!parking)
    parking = spilledVgprs(1, !allLanesActive);
  if (!parking)
    return isa::sgpr(0, count);
  claim(*parking);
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
