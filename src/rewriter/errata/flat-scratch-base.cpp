// flat-scratch-base: the scratch base as a 64-bit source.
//
// On B0 either of its two names gives the whole base. On A0 only a scalar operation gets that, and
// only from the _lo name:
//
//   v_add_nc_u64 v[0:1], src_flat_scratch_base_lo, v[2:3]
//     ->  s_mov_b64 s[20:21], src_flat_scratch_base_lo
//         v_add_nc_u64 v[0:1], s[20:21], v[2:3]
//
// To avoid it: keep pointers to private memory in their own address space: it is the cast to a
// generic pointer that reads the base.
//
// Source: rocjitsu's gfx1250_flat_scratch_base.cpp.
#include "rewriter/errata/erratum.h"

#include <llvm/ADT/Sequence.h>

namespace restep::errata {
namespace {

bool isWrongScratchBase(const Inst &inst, unsigned index) {
  Operand source = inst.operand(index);
  return source.count == 2 &&
         (source.code == isa::code::scratchBaseHi ||
          (source.code == isa::code::scratchBaseLo && isa::isVectorAlu(inst.family())));
}

bool readsItWrongly(const Candidate &candidate) {
  for (unsigned index = 0; index < candidate.inst.fields().size(); ++index)
    if (isWrongScratchBase(candidate.inst, index))
      return true;
  return false;
}

/// A write of s102 disturbs a read of the low name, until ten other SGPR writes have followed.
bool mayFollowWriteOfS102(const analysis::Program &program, BlockId id, Pos at, unsigned left = 10,
                          unsigned depth = 6) {
  const analysis::Graph &graph = program.graph;
  while (left && (at = program.text.sgprWriters.previous(graph[id].begin, at)) != analysis::noPos) {
    const Inst writer = program.text.decode(at);
    for (const Operand &result : isa::scalarResultsOf(writer)) {
      if (result.mayOverlap(isa::sgpr(102)))
        return true;
      left -= left && isa::isScalarAlu(writer.family()) && result.code < isa::sgprCount;
    }
  }
  if (!left || program.startsWave(graph[id].begin))
    return false;
  return !depth || graph.isEntry(id) || program.mayLandAt(graph[id].begin) ||
         llvm::any_of(graph.predecessors[id], [&](BlockId from) {
           return graph[from].calls() ||
                  mayFollowWriteOfS102(program, from, graph[from].end, left, depth - 1);
         });
}

Error replaceScratchBase(Replacement &site) {
  Operand base = isa::sgpr(isa::code::scratchBaseLo, 2);
  // The input has waited only for the name that it reads.
  const bool readsHigh =
      llvm::any_of(llvm::seq<unsigned>(site.original.fields().size()), [&](unsigned index) {
        return site.original.operand(index).code == isa::code::scratchBaseHi;
      });
  if (readsHigh && mayFollowWriteOfS102(site.program, site.program.graph.blockAt(site.at), site.at))
    site.emit(isa::waitForSgprWrites());
  if (isa::isVectorAlu(site.original.family())) {
    Operand copy = site.scratch.sgprs(2);
    site.emit(Op::s_mov_b64, {copy, base});
    base = copy;
  }
  Inst fixed = site.original;
  for (unsigned index = 0; index < fixed.fields().size(); ++index)
    if (isWrongScratchBase(site.original, index))
      fixed.setOperand(index, base);
  site.emit(fixed);
  return Error::success();
}

} // namespace

const Erratum flatScratchBase = {
    .info = {.rule = Rule::flatScratchBase,
             .consequence = Consequence::wrongResult,
             .trigger = "src_flat_scratch_base as a 64-bit source",
             .action = "read it through a scalar move",
             .reason =
                 "On A0 only a scalar operation on the _lo name reads the whole scratch base."},
    .watchesScratchBase = true,
    .triggers = readsItWrongly,
    .replace = replaceScratchBase,
};

} // namespace restep::errata
