#include "rewriter/errata/multicast.h"

namespace restep::errata {
namespace {

bool mayWrite(const Inst &inst, const Operand &mask) {
  return llvm::any_of(isa::Uses(inst), [&](const isa::Use &use) {
    return use.writes() && (use.registers.mayOverlap(mask) || inst.has(isa::indexed));
  });
}

/// What was found for the load at `at`, at which the walk from the next one can stop.
struct Verdict {
  uint16_t mask = 0;
  Pos at = analysis::noPos;
  bool isClear = false;
};

bool isClear(const analysis::Program &program, const Operand &mask, Pos at, const Verdict &earlier,
             ClearTest clears) {
  const analysis::Graph &graph = program.graph;
  analysis::BlockId block = graph.blockAt(at);
  // Only dead code can lead round in a circle.
  for (size_t steps = 0; steps < graph.blocks.size(); ++steps) {
    if (program.mayLandAt(graph[block].begin) || graph[block].isRun())
      return false;
    bool meetsEarlier = earlier.at >= graph[block].begin && earlier.at < at;
    Pos floor = meetsEarlier ? earlier.at : graph[block].begin;
    while ((at = program.text.sgprWriters.previous(floor, at)) != analysis::noPos)
      if (mayWrite(program.text.decode(at), mask))
        return clears(program.text, at);
    if (meetsEarlier)
      return earlier.isClear;
    block = graph.onlyPredecessor(block);
    if (block == analysis::noBlock)
      return false;
    at = graph[block].end;
  }
  return false;
}

} // namespace

Operand maskOf(const Inst &load) {
  return load.op == Op::tensor_load_to_lds ? load.operand(1)[0] : isa::m0;
}

bool clearsMask(const analysis::Text &text, Pos at) {
  const Inst inst = text.decode(at);
  auto isZeroBelow = [&](unsigned index) {
    return !(inst.operand(index).constant().value_or(1) & 0xffff);
  };
  switch (inst.op) {
  case Op::s_mov_b32:
  case Op::s_pack_ll_b32_b16:
  case Op::s_pack_lh_b32_b16: return isZeroBelow(1);
  case Op::s_pack_hl_b32_b16:
  case Op::s_pack_hh_b32_b16: return inst.operand(1).constant() == 0;
  case Op::s_and_b32: return isZeroBelow(1) || isZeroBelow(2);
  default: return false;
  }
}

void keepUncleared(const analysis::Program &program, std::vector<Pos> &loads, ClearTest clears) {
  llvm::SmallVector<Verdict, 2> verdicts;
  llvm::erase_if(loads, [&](Pos at) {
    Operand mask = maskOf(program.text.decode(at));
    if (mask.code == isa::code::null)
      return true;
    Verdict *verdict = std::ranges::find(verdicts, mask.code, &Verdict::mask);
    if (verdict == verdicts.end())
      verdict = &verdicts.emplace_back(Verdict{mask.code});
    *verdict = {mask.code, at, isClear(program, mask, at, *verdict, clears)};
    return verdict->isClear;
  });
}

Error withTensorMask(Replacement &site, void (*clear)(Replacement &, const Operand &mask)) {
  Operand mask = maskOf(site.original);
  if (mask.code >= isa::sgprCount)
    return refuse("its mask is in a register that a kernel cannot write");
  for (unsigned group : {0, 2, 3})
    if (site.original.operand(group).mayOverlap(mask))
      return refuse("the register that holds its mask is also part of another descriptor group");

  std::optional<Operand> saved;
  if (site.isLiveAfter(mask))
    site.emit(Op::s_mov_b32, {saved.emplace(site.scratch.sgprs()), mask});
  clear(site, mask);
  site.emit(site.original);
  if (saved)
    site.emit(Op::s_mov_b32, {mask, *saved});
  return Error::success();
}

} // namespace restep::errata
