#include "rewriter/errata/multicast.h"

namespace restep::rules {
namespace {

using isa::imm;
using isa::Inst;
using isa::Op;
using isa::Operand;

constexpr isa::HardwareField clusterId = {28, 6, 4};

Operand maskOf(const Inst &load) {
  return load.op == Op::tensor_load_to_lds ? load.operand(1)[0] : isa::m0;
}

bool clearsLowHalf(const Inst &inst) {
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

bool mayWrite(const Inst &inst, const Operand &mask) {
  return llvm::any_of(isa::Uses(inst), [&](const isa::Use &use) {
    return use.writes() && (use.registers.mayOverlap(mask) || inst.has(isa::indexed));
  });
}

/// Multiplies the mask by 1 in a cluster and by 0 outside one, leaving SCC alone.
void clearOutsideClusters(Replacement &site, const Operand &mask) {
  Operand factor = site.scratch.sgprs();
  site.emit(isa::withImm16(Op::s_getreg_b32, clusterId.encoded(), {factor}));
  site.emit(Op::s_mul_i32, {factor, factor, imm(-1)});
  site.emit(Op::s_mul_hi_u32, {factor, factor, imm(2)});
  site.emit(Op::s_mul_i32, {factor, factor, mask});
  site.emit(Op::s_pack_lh_b32_b16, {mask, factor, mask});
}

bool endsClearOutsideClusters(const analysis::Text &text, Pos at) {
  constexpr Op sequence[] = {Op::s_pack_lh_b32_b16, Op::s_mul_i32, Op::s_mul_hi_u32, Op::s_mul_i32,
                             Op::s_getreg_b32};
  Inst inst;
  for (Op op : sequence) {
    inst = at == analysis::noPos ? Inst() : text.decode(at);
    if (inst.op != op)
      return false;
    at = text.sgprWriters.previous(0, at);
  }
  return inst.imm16() == clusterId.encoded();
}

} // namespace

bool MulticastMasks::isClear(const Operand &mask, Pos at, const Verdict &earlier) const {
  const analysis::Graph &graph = program.graph;
  analysis::BlockId block = graph.blockAt(at);
  // Only dead code can lead round in a circle.
  for (size_t steps = 0; steps < graph.blocks.size(); ++steps) {
    if (program.mayLandAt(graph[block].begin) || graph[block].isRun())
      return false;
    bool meetsEarlier = earlier.at >= graph[block].begin && earlier.at < at;
    Pos floor = meetsEarlier ? earlier.at : graph[block].begin;
    while ((at = program.text.sgprWriters.previous(floor, at)) != analysis::noPos)
      if (Inst inst = program.text.decode(at); mayWrite(inst, mask))
        return clearsLowHalf(inst) ||
               (settings.maskOnlyOutsideClusters && endsClearOutsideClusters(program.text, at));
    if (meetsEarlier)
      return earlier.isClear;
    block = graph.onlyPredecessor(block);
    if (block == analysis::noBlock)
      return false;
    at = graph[block].end;
  }
  return false;
}

bool MulticastMasks::mayMulticast(const Inst &load, Pos at) {
  Operand mask = maskOf(load);
  if (mask.code == isa::code::null)
    return false;
  Verdict *verdict = std::ranges::find(verdicts, mask.code, &Verdict::mask);
  if (verdict == verdicts.end())
    verdict = &verdicts.emplace_back(Verdict{mask.code, analysis::noPos});
  *verdict = {mask.code, at, isClear(mask, at, *verdict)};
  return !verdict->isClear;
}

Error clearClusterMask(Replacement &site) {
  std::optional<Operand> saved;
  if (site.isLiveAfter(isa::m0))
    site.emit(Op::s_mov_b32, {saved.emplace(site.scratch.sgprs()), isa::m0});
  site.emit(Op::s_mov_b32, {isa::m0, imm(0)});
  site.emit(site.original);
  // A replay would read M0 again, whoever writes it next.
  site.emit(isa::waitFor(isa::Counter::translation));
  if (saved)
    site.emit(Op::s_mov_b32, {isa::m0, *saved});
  return Error::success();
}

Error clearTensorMask(Replacement &site) {
  Operand mask = maskOf(site.original);
  if (mask.code >= isa::sgprCount)
    return refuse("its mask is in a register that a kernel cannot write");
  for (unsigned group : {0, 2, 3})
    if (site.original.operand(group).mayOverlap(mask))
      return refuse("the register that holds its mask is also part of another descriptor group");

  std::optional<Operand> saved;
  if (site.isLiveAfter(mask))
    site.emit(Op::s_mov_b32, {saved.emplace(site.scratch.sgprs()), mask});
  if (site.settings.maskOnlyOutsideClusters)
    clearOutsideClusters(site, mask);
  else
    site.emit(Op::s_pack_hh_b32_b16, {mask, imm(0), mask});
  site.emit(site.original);
  if (saved)
    site.emit(Op::s_mov_b32, {mask, *saved});
  return Error::success();
}

} // namespace restep::rules
