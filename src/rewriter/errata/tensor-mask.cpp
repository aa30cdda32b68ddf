// tensor-mask: a tensor load whose descriptor names other workgroups.
//
// The low half of the second group's first SGPR is a multicast mask, and any bit of it hangs A0.
// Where only tensor loads see it, it is cleared where it is written, which is seldom in a loop:
//
//   s_mov_b32 s4, s30
//     ->  s_pack_hh_b32_b16 s4, 0, s4
//
// Otherwise, and always in the cautious form, it is cleared around the load:
//
//   tensor_load_to_lds s[0:3], s[4:11]
//     ->  s_mov_b32 s20, s4
//         s_pack_hh_b32_b16 s4, 0, s4
//         tensor_load_to_lds s[0:3], s[4:11]
//         s_mov_b32 s4, s20
//
// To avoid it: build the descriptor's word with `& 0xffff0000`, so that the mask is seen to be 0.
//
// Source: ROCm/llvm-project PR 3525.
#include "rewriter/errata/multicast.h"

#include <map>

namespace restep::errata {
namespace {

constexpr Op opcodes[] = {Op::tensor_load_to_lds};

void keepMulticasts(edit::Pass &pass, std::vector<Pos> &loads) {
  keepUncleared(pass.program, loads);
}

void clear(Replacement &site, const Operand &mask) {
  site.emit(Op::s_pack_hh_b32_b16, {mask, imm(0), mask});
}

Error wrap(Replacement &site) { return withTensorMask(site, clear); }

enum class Effect : uint8_t { none, seesMask, endsMask };

Effect effectOn(const Operand &mask, const Inst &inst, Pos at, edit::Pass &pass) {
  unsigned reads = 0;
  bool writes = false;
  for (const isa::Use &use : isa::Uses(inst)) {
    if (inst.has(isa::indexed) && isa::isScalarAlu(inst.family()))
      return Effect::seesMask;
    reads += use.reads() && use.registers.mayOverlap(mask);
    writes |= use.writes() && use.registers.mayOverlap(mask);
  }
  if (reads != 1)
    return reads ? Effect::seesMask : writes ? Effect::endsMask : Effect::none;
  if (inst.op == Op::tensor_load_to_lds)
    return maskOf(inst) == mask ? Effect::none : Effect::seesMask;
  // Kernels switch other fields of the descriptor in place, bit by bit.
  const bool isBitwise =
      inst.op == Op::s_bitset0_b32 || inst.op == Op::s_bitset1_b32 ||
      ((inst.op == Op::s_and_b32 || inst.op == Op::s_or_b32) &&
       !pass.registers.liveness.before(pass.program.graph.blockAt(at), at + inst.size)
            .active.overlaps(isa::scc));
  return isBitwise && writes && (inst.fields().size() > 2 || inst.operand(1) != mask)
             ? Effect::none
             : Effect::seesMask;
}

/// Whether nothing but tensor loads can see the low half of what `source` writes.
bool reachesOnlyLoads(edit::Pass &pass, const MaskSource &source) {
  constexpr size_t mostBlocks = 1 << 12;
  const analysis::Program &program = pass.program;
  const analysis::Graph &graph = program.graph;
  llvm::SmallVector<std::pair<BlockId, Pos>> pending = {
      {graph.blockAt(source.at), source.at + program.text.decode(source.at).size}};
  llvm::SmallDenseSet<BlockId> seen;
  while (!pending.empty()) {
    auto [id, at] = pending.pop_back_val();
    const analysis::Block &block = graph[id];
    Effect effect = Effect::none;
    for (; effect == Effect::none && !block.isRun() &&
           (at = program.text.starts.next(at, block.end)) < block.end;
         ++at)
      if (isa::mayNameSgpr(program.text.word(at), source.sgpr))
        effect = effectOn(source.sgpr, program.text.decode(at), at, pass);
    if (effect == Effect::endsMask)
      continue;
    if (effect == Effect::seesMask || block.hasTransfer() || block.exit == isa::Class::trap ||
        (block.branches() && block.target == analysis::noBlock) || seen.size() > mostBlocks)
      return false;
    graph.forEachSuccessor(id, [&](BlockId next) {
      if (seen.insert(next).second)
        pending.emplace_back(next, graph[next].begin);
    });
  }
  return true;
}

bool mayClearAt(edit::Pass &pass, const MaskSource &source) {
  const analysis::Text &text = pass.program.text;
  const analysis::Function &extent = pass.function.extent;
  if (source.at < extent.begin || source.at >= extent.end || source.sgpr.code >= isa::sgprCount)
    return false;
  const Inst writer = text.decode(source.at);
  return writer.info().kind == isa::Class::plain && !writer.has(isa::indexed) &&
         !text.mayBeSite(source.at) && !text.relocationIn(source.at, source.at + writer.size) &&
         reachesOnlyLoads(pass, source);
}

Error clearAtSources(edit::Pass &pass) {
  if (pass.settings.cautious)
    return Error::success();
  using Key = std::pair<Pos, uint16_t>;
  std::map<Key, bool> mayClear;
  std::map<Pos, llvm::SmallVector<Operand, 1>> cleared;
  MaskSources sources(pass.program, /*followsCopies=*/false);
  for (edit::Site &site : pass.function.sites) {
    llvm::SmallVector<MaskSource> found;
    site.isFixed = site.rule == Rule::tensorMask && sources.forEach(site.at, [&](auto &source) {
      auto [known, isNew] = mayClear.try_emplace({source.at, source.sgpr.code});
      found.push_back(source);
      return known->second = isNew ? mayClearAt(pass, source) : known->second;
    });
    for (const MaskSource &source : found)
      if (site.isFixed && !llvm::is_contained(cleared[source.at], source.sgpr))
        cleared[source.at].push_back(source.sgpr);
  }
  for (const auto &[at, masks] : cleared) {
    Replacement writer(pass, at);
    writer.emit(writer.original);
    for (const Operand &mask : masks)
      clear(writer, mask);
    TRY(atPlace(pass.program.placeOf(at, rules::nameOf(Rule::tensorMask)),
                writer.make(Rule::tensorMask)));
  }
  return Error::success();
}

} // namespace

const Erratum tensorMask = {
    .info = {.rule = Rule::tensorMask,
             .consequence = Consequence::hang,
             .trigger = "tensor_load_to_lds",
             .action = "clear the multicast mask",
             .reason = "A tensor load whose descriptor names other workgroups hangs A0."},
    .opcodes = opcodes,
    .filter = keepMulticasts,
    .replace = wrap,
    .pass = clearAtSources,
};

} // namespace restep::errata
