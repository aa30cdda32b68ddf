#include "rewriter/dataflow/headroom.h"

#include "target/occupancy.h"

namespace restep::analysis {
namespace {

occupancy::Usage usageOf(const object::Kernel &kernel, unsigned vgprs) {
  return {vgprs, 0, kernel.descriptor.ldsBytes,
          kernel.metadata ? kernel.metadata->maxWorkgroupSize : 0};
}

/// An index may lead to any higher register. With `asCompiled`, it stays within the largest tuple,
/// which is the most that a compiler indexes.
Resources namedBy(const Program &program, const Function &function, bool asCompiled = false) {
  constexpr unsigned largestTuple = 32;
  isa::RegisterSet set;
  for (BlockId id = function.firstBlock; id < function.endBlock; ++id)
    if (program.graph[id].isCode())
      program.forEachInst(id, [&](Pos, const isa::Inst &inst) {
        for (const isa::Use &use : isa::Uses(inst)) {
          if (asCompiled && inst.has(isa::indexed) && use.registers.isVgpr())
            set.add(use.registers.slice(0, largestTuple));
          else
            addReach(set, inst, use);
        }
      });
  constexpr unsigned vgpr0 = isa::code::vgpr0;
  return {set.endWithin(vgpr0, vgpr0 + isa::vgprCount) - vgpr0, set.endWithin(0, isa::sgprCount), 0,
          set.overlaps(isa::vcc)};
}

Headroom headroomOf(const object::Kernel &kernel, Resources named) {
  const object::Descriptor &descriptor = kernel.descriptor;
  // Whatever the code names, it cannot be using registers that were never allocated.
  named.vgprs = std::min(std::max(named.vgprs, declaredVgprs(kernel)), descriptor.vgprs());
  Headroom room{named, descriptor.vgprs(), true, false, descriptor.dynamicStack()};
  room.used.cover({0, descriptor.userSgprs(), descriptor.scratchBytes});
  if (!kernel.metadata || descriptor.dynamicVgprs())
    return room;

  room.used.cover(
      {0, std::min(kernel.metadata->sgprs, isa::sgprCount), kernel.metadata->scratchBytes});
  room.hasDynamicStack |= kernel.metadata->dynamicStack;
  occupancy::Usage usage = usageOf(kernel, descriptor.vgprs());
  room.vgprsAtMost = std::max(usage.vgprs, occupancy::vgprGrowthLimit(occupancy::gfx1250, usage));
  return room;
}

bool mayBeCalledFromOutside(const Program &program, uint32_t index) {
  const object::CodeObject &object = *program.text.object;
  const Function &function = program.functions.all[index];
  if (object.kernels.empty() && !object.relocatable)
    return true;
  for (BlockId id = function.firstBlock; id < function.endBlock; ++id) {
    const Block &block = program.graph[id];
    // An address that no code of this object calls can only be meant for another.
    if (block.isOpen &&
        (object.relocatable || (!block.isCalled && program.graph.predecessors[id].empty() &&
                                program.functions.callers[program.functions.anywhere()].empty())))
      return true;
    if (object.relocatable && block.hasSymbol && !block.startsKernel &&
        program.text.symbolsIn(block.begin, block.begin + 1)[0].isGlobal)
      return true;
  }
  return false;
}

/// Returns whether `room` shrank.
bool share(Headroom &room, const Headroom &caller) {
  auto limits = [](const Headroom &of) {
    return std::tuple(of.vgprsAtMost, of.hasKernel, of.hasOutsideCaller, of.hasDynamicStack);
  };
  auto before = limits(room);
  room.vgprsAtMost = std::min(room.vgprsAtMost, caller.vgprsAtMost);
  room.hasKernel |= caller.hasKernel;
  room.hasOutsideCaller |= caller.hasOutsideCaller;
  room.hasDynamicStack |= caller.hasDynamicStack;
  return room.used.cover(caller.used) || limits(room) != before;
}

} // namespace

bool Resources::cover(const Resources &other) {
  bool grows = other.vgprs > vgprs || other.sgprs > sgprs || other.scratchBytes > scratchBytes ||
               (other.vcc && !vcc);
  *this = {std::max(vgprs, other.vgprs), std::max(sgprs, other.sgprs),
           std::max(scratchBytes, other.scratchBytes), vcc || other.vcc};
  return grows;
}

bool Headroom::allows(const isa::Operand &fresh) const {
  if (!isUncalled())
    return isKnown();
  // Arguments may pass through the lowest registers. Above them, groups of eight alternate.
  unsigned first = fresh.isVgpr() ? fresh.vgpr() : fresh.code;
  return first >= (fresh.isVgpr() ? 32 : 40) && first / 8 == (first + fresh.count - 1) / 8 &&
         first / 8 % 2 != fresh.isVgpr();
}

unsigned declaredVgprs(const object::Kernel &kernel) {
  return kernel.metadata ? kernel.metadata->vgprs : kernel.descriptor.vgprs();
}

unsigned wavesOf(const object::Kernel &kernel, unsigned vgprs) {
  return occupancy::occupancyOf(occupancy::gfx1250, usageOf(kernel, vgprs)).waves;
}

void passToCallers(const Functions &functions, std::vector<Resources> &needs,
                   std::vector<uint32_t> changed) {
  for (size_t next = 0; next < changed.size(); ++next)
    for (uint32_t callee = changed[next]; uint32_t caller : functions.callers[callee])
      if (needs[caller].cover(needs[callee]))
        changed.push_back(caller);
}

Headroom Headrooms::of(uint32_t function) {
  std::lock_guard lock(mutex);
  size_t count = program.functions.all.size() + 1;
  solved.resize(count);
  named.resize(count);
  rooms.resize(count);
  if (!solved[function])
    solveAround(function);
  return rooms[function];
}

std::optional<Headroom> Headrooms::ifSolved(uint32_t function) {
  std::lock_guard lock(mutex);
  return function < solved.size() && solved[function] ? std::optional(rooms[function])
                                                      : std::nullopt;
}

void Headrooms::solveAround(uint32_t start) {
  const Functions &functions = program.functions;
  std::vector<uint32_t> connected = {start};
  solved[start] = true;
  for (size_t next = 0; next < connected.size(); ++next) {
    uint32_t function = connected[next];
    for (const Adjacency *edges : {&functions.callers, &functions.callees})
      for (uint32_t other : (*edges)[function])
        if (!solved[other]) {
          solved[other] = true;
          connected.push_back(other);
        }
    if (function != functions.anywhere())
      named[function] = namedBy(program, functions.all[function]);
  }
  passToCallers(functions, named, connected);

  const object::CodeObject &object = *program.text.object;
  for (uint32_t index : connected) {
    if (index == functions.anywhere())
      continue;
    const Function &function = functions.all[index];
    ArrayRef<CodeSymbol> symbols = program.text.symbolsIn(function.begin, function.end);
    for (const CodeSymbol &symbol : symbols) {
      if (symbol.kind == CodeSymbol::Kind::kernel)
        share(rooms[index], headroomOf(object.kernels[symbol.kernel], named[index]));
    }
    rooms[index].hasOutsideCaller = mayBeCalledFromOutside(program, index);
  }
  auto passToCallees = [&](std::vector<uint32_t> changed, bool onlyUncalled) {
    for (size_t next = 0; next < changed.size(); ++next)
      for (uint32_t caller = changed[next]; uint32_t callee : functions.callees[caller])
        if ((!onlyUncalled || rooms[callee].isUncalled()) && share(rooms[callee], rooms[caller]))
          changed.push_back(callee);
  };
  passToCallees(connected, false);

  llvm::erase_if(connected, [&](uint32_t function) { return !rooms[function].isUncalled(); });
  // No allocation bounds the indices of these.
  for (uint32_t function : connected)
    if (function != functions.anywhere())
      rooms[function].used = namedBy(program, functions.all[function], true);
  passToCallees(connected, true);
}

} // namespace restep::analysis
