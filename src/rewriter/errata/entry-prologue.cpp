// entry-prologue: the first instructions of a kernel.
//
// On both steppings, a wave's first vector memory operation must be outside a clause, and its first
// vector operation a known-safe one. Recent compilers see to that, and on request so does restep:
//
//   ->  s_mov_b64 s[64:65], 0
//       v_nop
//       global_prefetch_b8 v0, s[64:65] scope:SCOPE_SE
//
// To avoid it: start each kernel with these three instructions.
//
// Source: ROCm/llvm-project, amd/comgr/src/hotswap.
#include "rewriter/errata/erratum.h"

namespace restep::errata {
namespace {

constexpr Op opcodes[] = {Op::global_prefetch_b8};

/// How far into a kernel a prologue is looked for.
constexpr unsigned prologueInstructions = 32;

bool lacksPrologue(const analysis::Program &program, const analysis::CodeSymbol &kernel) {
  const analysis::Graph &graph = program.graph;
  bool hasNop = false, hasAccess = false;
  BlockId block = graph.blockAt(kernel.begin);
  Pos at = graph[block].begin;
  for (unsigned count = 0; count < prologueInstructions && !graph[block].isRun(); ++count) {
    Inst inst = program.text.decode(at);
    if (inst.op == Op::v_nop)
      hasNop = true;
    else if (inst.op == Op::global_prefetch_b8 || inst.op == Op::global_wb)
      hasAccess = true;
    else if (inst.family() > isa::Family::sopp || inst.op == Op::s_clause)
      return true;
    if (hasNop && hasAccess)
      return false;

    // The prologue may lie in a trampoline.
    at += inst.size;
    if (at < graph[block].end)
      continue;
    unsigned successors = 0;
    bool calls = graph[block].calls();
    graph.forEachSuccessor(block, [&](BlockId next) { block = next, ++successors; });
    if (calls || successors != 1)
      return true;
    at = graph[block].begin;
  }
  return true;
}

/// The prologue of one LLVM version, which prefetches from wherever v[0:1] happens to point.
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

const char *warnOfNullBase(const Candidate &prefetch) {
  return hasNullBasePrologue(prefetch.program, prefetch.inst, prefetch.at)
             ? "entry-prologue: this prefetch reads the undefined v[0:1], and may fault"
             : nullptr;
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

} // namespace

const Erratum entryPrologue = {
    .info = {.rule = Rule::entryPrologue,
             .consequence = Consequence::precaution,
             .mode = Mode::option,
             .trigger = "kernel entry",
             .action = "add the gfx12.5 prologue",
             .reason =
                 "Both steppings want a wave's first vector instructions to be known-safe ones."},
    .opcodes = opcodes,
    .triggers = never,
    .triggersAtEntry = lacksPrologue,
    .warns = warnOfNullBase,
    .replace = addPrologue,
};

} // namespace restep::errata
