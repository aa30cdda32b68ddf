#include "rewriter/dataflow/headroom.h"

#include "rewriter/dataflow/convention.h"
#include "target/occupancy.h"

namespace restep::analysis {
namespace {

occupancy::Usage usageOf(const object::Kernel &kernel, unsigned vgprs) {
  return {vgprs, 0, kernel.descriptor.ldsBytes,
          kernel.metadata ? kernel.metadata->maxWorkgroupSize : 0};
}

Headroom headroomOf(const object::Kernel &kernel, bool mayLoseWaves) {
  const unsigned vgprs = kernel.descriptor.vgprs();
  Headroom room{vgprs, vgprs, true, false, kernel.descriptor.dynamicStack()};
  if (!kernel.metadata || kernel.descriptor.dynamicVgprs())
    return room;
  room.hasDynamicStack |= kernel.metadata->dynamicStack;
  room.vgprsAtMost =
      std::max(vgprs, occupancy::vgprGrowthLimit(occupancy::gfx1250, usageOf(kernel, vgprs)));
  room.vgprsKeepingWaves =
      std::clamp(occupancy::vgprsAllowing(occupancy::gfx1250, wavesOf(kernel, vgprs)), vgprs,
                 room.vgprsAtMost);
  if (!mayLoseWaves)
    room.vgprsAtMost = room.vgprsKeepingWaves;
  return room;
}

bool mayBeCalledFromOutside(const Program &program, const Function &function) {
  const object::CodeObject &object = *program.text.object;
  return object.relocatable
             ? llvm::any_of(
                   program.text.symbolsIn(function.begin, function.end),
                   [&](const CodeSymbol &symbol) {
                     return symbol.isGlobal &&
                            !program.graph[program.graph.blockAt(symbol.begin)].startsKernel;
                   })
             : object.kernels.empty();
}

/// Carries a fact from each of `changed` along `edges`, for as long as `pass(from, to)` says that
/// `to` has gained by it.
void propagate(const Adjacency &edges, std::vector<uint32_t> changed, auto pass) {
  for (size_t next = 0; next < changed.size(); ++next)
    for (uint32_t from = changed[next]; uint32_t to : edges[from])
      if (pass(from, to))
        changed.push_back(to);
}

} // namespace

bool Resources::cover(const Resources &other) {
  bool grows = other.vgprs > vgprs || other.sgprs > sgprs || other.scratchBytes > scratchBytes ||
               other.stackBytes > stackBytes || (other.vcc && !vcc);
  *this = {std::max(vgprs, other.vgprs), std::max(sgprs, other.sgprs),
           std::max(scratchBytes, other.scratchBytes), std::max(stackBytes, other.stackBytes),
           vcc || other.vcc};
  return grows;
}

bool Headroom::cover(const Headroom &caller) {
  const Headroom before = *this;
  vgprsAtMost = std::min(vgprsAtMost, caller.vgprsAtMost);
  vgprsKeepingWaves = std::min(vgprsKeepingWaves, caller.vgprsKeepingWaves);
  hasKernel |= caller.hasKernel;
  hasOutsideCaller |= caller.hasOutsideCaller;
  hasDynamicStack |= caller.hasDynamicStack;
  isCalledUnproved |= caller.isCalledUnproved;
  return *this != before;
}

NamedRegisters::NamedRegisters(const Program &program, const Function &function) {
  constexpr unsigned largestTuple = 32;
  for (BlockId id = function.firstBlock; id < function.endBlock; ++id)
    if (program.graph[id].isCode())
      program.forEachInst(id, [&](Pos, const isa::Inst &inst) {
        for (const isa::Use &use : isa::Uses(inst)) {
          named.add(use.registers);
          if (use.registers.isVgpr())
            leastVgprs = std::max(leastVgprs, use.registers.vgpr() + use.registers.count);
          if (use.writes() && !use.registers.hasUnknownBank())
            written.add(use.registers);
          if (!inst.has(isa::indexed))
            continue;
          addReach(reached, inst, use);
          if (use.registers.isVgpr())
            compiledReach = std::max(compiledReach, use.registers.vgpr() + largestTuple);
        }
      });
  reached.merge(named);
}

Resources NamedRegisters::counts(bool reach) const {
  constexpr unsigned vgpr0 = isa::code::vgpr0;
  const isa::RegisterSet &set = reach ? reached : named;
  return {.vgprs = set.endWithin(vgpr0, vgpr0 + isa::vgprCount) - vgpr0,
          .sgprs = set.endWithin(0, isa::sgprCount),
          .vcc = set.overlaps(isa::vcc)};
}

unsigned declaredVgprs(const object::Kernel &kernel) {
  return kernel.metadata ? kernel.metadata->vgprs : kernel.descriptor.vgprs();
}

unsigned wavesOf(const object::Kernel &kernel, unsigned vgprs) {
  return occupancy::occupancyOf(occupancy::gfx1250, usageOf(kernel, vgprs)).waves;
}

/// Calls `visit(kernel, function, symbol)`.
void Headrooms::forEachKernel(auto visit) const {
  for (const CodeSymbol &symbol : program.text.symbols)
    if (symbol.kind == CodeSymbol::Kind::kernel)
      visit(program.text.object->kernels[symbol.kernel], program.functionIndexAt(symbol.begin),
            symbol);
}

/// Needs only the call graph and the kernels' descriptions.
void Headrooms::findLimits() {
  const Functions &functions = program.functions;
  nodes.resize(functions.all.size());
  std::vector<uint32_t> all(nodes.size());
  std::iota(all.begin(), all.end(), 0);
  bool callsUnproved = false;
  for (auto [node, function] : llvm::zip(nodes, functions.all)) {
    callsUnproved |= node.reachesUnproved = function.callsUnproved;
    node.room.hasOutsideCaller = mayBeCalledFromOutside(program, function);
  }
  propagate(functions.callers, all, [&](uint32_t callee, uint32_t caller) {
    return nodes[callee].reachesUnproved && !std::exchange(nodes[caller].reachesUnproved, true);
  });

  for (BlockId id : program.graph.openBlocks) {
    const Block &block = program.graph[id];
    Headroom &room = nodes[block.function].room;
    room.isCalledUnproved |= callsUnproved && !block.startsKernel;
    // An address that no code of this object calls can only be meant for another.
    room.hasOutsideCaller |=
        program.graph.predecessors[id].empty() && !block.startsKernel &&
        (program.text.object->relocatable || (!callsUnproved && !block.isCalled));
  }
  forEachKernel([&](const object::Kernel &kernel, uint32_t function, const CodeSymbol &) {
    nodes[function].room.cover(headroomOf(kernel, !keepsSizes));
    for (unsigned size = 0;
         nodes[function].reachesUnproved && size <= kernel.descriptor.vgprs() / 16; ++size)
      unprovedRooms[size].cover(headroomOf(kernel, !keepsSizes));
  });
  propagate(functions.callees, all, [&](uint32_t caller, uint32_t callee) {
    return nodes[callee].room.cover(nodes[caller].room);
  });
}

const Headrooms::Node &Headrooms::decoded(uint32_t function) {
  Node &node = nodes[function];
  if (!node.own) {
    NamedRegisters registers(program, program.functions.all[function]);
    node.own = registers.counts(false);
    node.named.cover(registers.counts(true));
    node.leastVgprs = registers.leastVgprs;
    node.compiledReach = registers.compiledReach;
  }
  return node;
}

Headroom Headrooms::of(uint32_t function) {
  std::lock_guard lock(mutex);
  if (nodes.empty())
    findLimits();
  Headroom room = nodes[function].room;
  const Function &code = program.functions.all[function];
  room.isCompiled =
      !program.graph[code.firstBlock].startsKernel && hasCompiledPrologue(program.text, code.begin);
  if (room.isCalledUnproved)
    room.cover(unprovedRooms[granulesOf(function)]);
  return room;
}

const Resources &Headrooms::namedByOpenFunctions() {
  if (!openNamed) {
    openNamed.emplace();
    for (uint32_t function = 0; function < nodes.size(); ++function)
      if (nodes[function].room.isCalledUnproved)
        openNamed->cover(decoded(function).named);
  }
  return *openNamed;
}

Resources Headrooms::usedBy(const object::Kernel &kernel, uint32_t function) const {
  const object::Descriptor &descriptor = kernel.descriptor;
  Resources used = nodes[function].named;
  // Whatever the code names, it cannot be using registers that were never allocated.
  used.vgprs = std::min(std::max(used.vgprs, declaredVgprs(kernel)), descriptor.vgprs());
  used.cover({0, descriptor.userSgprs(), descriptor.scratchBytes});
  if (const auto &metadata = kernel.metadata; metadata && !descriptor.dynamicVgprs())
    used.cover({0, std::min(metadata->sgprs, isa::sgprCount), metadata->scratchBytes});
  return used;
}

void Headrooms::findUsedAround(uint32_t start) {
  const Functions &functions = program.functions;
  std::vector<uint32_t> connected = {start};
  nodes[start].used.emplace();
  for (size_t next = 0; next < connected.size(); ++next)
    for (const Adjacency *edges : {&functions.callers, &functions.callees})
      for (uint32_t other : (*edges)[connected[next]])
        if (!nodes[other].used) {
          nodes[other].used.emplace();
          connected.push_back(other);
        }

  for (uint32_t function : connected) {
    decoded(function);
    if (functions.all[function].callsUnproved)
      nodes[function].named.cover(namedByOpenFunctions());
  }
  propagate(functions.callers, connected, [&](uint32_t callee, uint32_t caller) {
    return nodes[caller].named.cover(nodes[callee].named);
  });
  for (uint32_t index : connected) {
    const Function &function = functions.all[index];
    Node &node = nodes[index];
    for (const CodeSymbol &symbol : program.text.symbolsIn(function.begin, function.end))
      if (symbol.kind == CodeSymbol::Kind::kernel)
        node.used->cover(usedBy(program.text.object->kernels[symbol.kernel], index));
    // A kernel that only makes a function's address may have too few VGPRs to call it.
    node.used->cover({node.leastVgprs});
    // No allocation bounds the indices of a function that no kernel calls by name.
    if (!node.room.hasKernel) {
      node.used->cover(*node.own);
      node.used->cover({node.compiledReach});
    }
  }
  propagate(functions.callees, connected, [&](uint32_t caller, uint32_t callee) {
    return (!nodes[caller].room.isUnreachable() || !nodes[callee].room.hasKernel) &&
           nodes[callee].used->cover(*nodes[caller].used);
  });
}

Resources Headrooms::usedAround(uint32_t function) {
  std::lock_guard lock(mutex);
  auto directly = [&](uint32_t index) {
    if (!nodes[index].used)
      findUsedAround(index);
    return *nodes[index].used;
  };
  if (!of(function).isCalledUnproved)
    return directly(function);
  if (!unprovedUse) {
    unprovedUse.emplace();
    forEachKernel([&](const object::Kernel &kernel, uint32_t index, const CodeSymbol &) {
      for (unsigned size = 0;
           nodes[index].reachesUnproved && size <= kernel.descriptor.vgprs() / 16; ++size)
        (*unprovedUse)[size].cover(directly(index));
    });
  }
  Resources used = directly(function);
  used.cover((*unprovedUse)[granulesOf(function)]);
  return used;
}

/// `.sgpr_count` has two more for VCC, if the kernel uses it.
unsigned Headrooms::sgprCountFor(const Resources &needs, unsigned declared, uint32_t function) {
  constexpr unsigned vccCount = isa::vcc.count;
  if (declared >= isa::vcc.end() ||
      (!needs.vcc && (!needs.sgprs || needs.sgprs + vccCount <= declared)))
    return declared;
  Resources used = usedAround(function);
  if (needs.vcc && !used.vcc)
    return std::max(needs.sgprs, used.sgprs) + vccCount;
  return needs.sgprs + (used.vcc ? vccCount : 0);
}

Error Headrooms::declare(std::vector<Resources> &needs, object::ObjectChanges &changes,
                         std::vector<std::string> &warnings) {
  std::vector<uint32_t> needy;
  ByAllocation<Resources> throughPointers;
  for (uint32_t function = 0; function < needs.size(); ++function) {
    if (!Resources().cover(needs[function]))
      continue;
    needy.push_back(function);
    if (nodes.empty())
      findLimits();
    const Headroom &room = nodes[function].room;
    const unsigned vgprs = needs[function].vgprs;
    if (vgprs && room.hasOutsideCaller &&
        vgprs > convention::certainVgprs(decoded(function).leastVgprs))
      warnings.push_back(llvm::formatv(
          "{0} now needs {1} VGPRs; a kernel of another object that calls it must declare as many",
          program.placeOf(program.functions.all[function].begin).function, vgprs));
    // SGPRs cost no wave, so it does not pay to find the kernels that are too small to call it.
    const bool costsNothing =
        !vgprs && !needs[function].scratchBytes && !needs[function].stackBytes;
    if (room.isCalledUnproved)
      for (Resources &those :
           llvm::drop_begin(throughPointers, costsNothing ? 0 : granulesOf(function)))
        those.cover(needs[function]);
  }
  propagate(program.functions.callers, needy,
            [&](uint32_t callee, uint32_t caller) { return needs[caller].cover(needs[callee]); });

  changes.kernels.resize(program.text.object->kernels.size());
  Pos overgrown = noPos;
  forEachKernel([&](const object::Kernel &kernel, uint32_t function, const CodeSymbol &symbol) {
    Resources need = needs[function];
    if (!needy.empty() && nodes[function].reachesUnproved)
      need.cover(throughPointers[kernel.descriptor.vgprs() / 16]);
    if (need.stackBytes)
      need.cover({0, 0, kernel.descriptor.scratchBytes + need.stackBytes});
    object::ObjectChanges::Resources &declared = changes.kernels[symbol.kernel];
    declared.vgprs = need.vgprs;
    declared.scratchBytes = need.scratchBytes;
    if (kernel.metadata)
      declared.sgprs = sgprCountFor(need, kernel.metadata->sgprs, function);
    if ((need.vgprs > kernel.descriptor.vgprs() &&
         need.vgprs > headroomOf(kernel, !keepsSizes).vgprsAtMost) ||
        (keepsSizes && need.scratchBytes > kernel.descriptor.scratchBytes))
      overgrown = symbol.begin;
  });
  if (overgrown != noPos)
    return atPlace(program.placeOf(overgrown),
                   refuse("the kernel would grow past its limits; this is a fault in restep"));
  return Error::success();
}

} // namespace restep::analysis
