#include "rewriter/errata/control.h"

namespace restep::rules {
namespace {

using analysis::BlockId;
using isa::Inst;
using isa::Op;

/// How far into a kernel a prologue is looked for.
constexpr unsigned prologueInstructions = 32;

} // namespace

unsigned nopsBefore(const analysis::Program &program, Pos at) {
  unsigned count = 0;
  while (count < nopsBeforeModeWrite && (at = program.onlyPrevious(at)) != analysis::noPos &&
         program.text.decode(at).op == Op::v_nop)
    ++count;
  return count;
}

Error padModeWrite(Replacement &site) {
  site.keepsOriginal = true;
  unsigned present = site.settings.editsStandAlone ? 0 : nopsBefore(site.program, site.at);
  site.code.append(nopsBeforeModeWrite - present, isa::make(Op::v_nop));
  return Error::success();
}

bool followsTranslationWait(const analysis::Program &program, Pos at) {
  // A layout may have put jumps between the two, and a far one goes by many islands.
  constexpr unsigned lookBackLimit = 4096;
  for (unsigned count = 0;
       count < lookBackLimit && (at = program.onlyPrevious(at)) != analysis::noPos; ++count) {
    Inst inst = program.text.decode(at);
    if (isa::drains(inst, isa::Counter::translation))
      return true;
    // A replacement may spill, which is an access too.
    if (isa::isMemory(inst.family()) || inst.info().kind >= isa::Class::matrix)
      return false;
  }
  return false;
}

Error drainBeforeSleep(Replacement &site) {
  site.keepsOriginal = true;
  site.emit(isa::waitFor(isa::Counter::translation));
  return Error::success();
}

Error dropIsFirst(Replacement &site) {
  if (site.isLiveAfter(isa::scc))
    return refuse("on A0 the cluster barrier can return a stale SCC, and the code reads it");
  site.emit(Op::s_barrier_signal, {isa::imm(clusterBarrier)});
  return Error::success();
}

Error replaceAddPc(Replacement &site) {
  if (site.program.text.eventsIn(site.at, site.at + 1)[0].target == analysis::noPos)
    return refuse("its target is not a constant place in the code");
  // Layout encodes every branch that it touches anew, and never as s_add_pc_i64.
  site.keepsOriginal = true;
  return Error::success();
}

bool hasPrologue(const analysis::Program &program, BlockId entry) {
  const analysis::Graph &graph = program.graph;
  bool hasNop = false, hasAccess = false;
  BlockId block = entry;
  Pos at = graph[block].begin;
  for (unsigned count = 0; count < prologueInstructions && !graph[block].isRun(); ++count) {
    Inst inst = program.text.decode(at);
    if (inst.op == Op::v_nop)
      hasNop = true;
    else if (inst.op == Op::global_prefetch_b8 || inst.op == Op::global_wb)
      hasAccess = true;
    else if (inst.family() > isa::Family::sopp || inst.op == Op::s_clause)
      return false;
    if (hasNop && hasAccess)
      return true;

    // The prologue may lie in a trampoline.
    at += inst.size;
    if (at < graph[block].end)
      continue;
    unsigned successors = 0;
    bool calls = graph[block].calls();
    graph.forEachSuccessor(block, [&](BlockId next) { block = next, ++successors; });
    if (calls || successors != 1)
      return false;
    at = graph[block].begin;
  }
  return false;
}

bool hasNullBasePrologue(const analysis::Program &program, const Inst &prefetch, Pos at) {
  analysis::Owner owner = program.ownerOf(at);
  if (prefetch.operand(0) != isa::vgpr(0, 2) || at - owner.begin > prologueInstructions ||
      !program.graph[program.graph.blockAt(owner.begin)].startsKernel)
    return false;
  while ((at = program.text.starts.previous(owner.begin, at)) != analysis::noPos)
    if (Inst inst = program.text.decode(at);
        inst.family() > isa::Family::smem && inst.op != Op::v_nop)
      return false;
  return true;
}

Error addPrologue(Replacement &site) {
  std::array<Inst, 3> prologue = isa::entryPrologue();
  isa::Operand base = prologue[0].operand(0);
  const analysis::Graph &graph = site.program.graph;
  BlockId entry = graph.blockAt(site.at);
  bool runsAgain = !graph.predecessors[entry].empty() || graph[entry].isCalled;
  if (runsAgain && site.isLiveBefore(base))
    return refuse("a branch comes back to the kernel's entry with s[64:65] in use");
  site.keepsOriginal = true;
  site.scratch.claim(base);
  site.code.append(prologue.begin(), prologue.end());
  return Error::success();
}

} // namespace restep::rules
