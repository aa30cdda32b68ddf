#include "rewriter/errata/multicast.h"

namespace restep::errata {
namespace {

using Sources = llvm::SmallVector<Operand, 2>;

bool mayWrite(const Inst &inst, const Operand &mask) {
  return llvm::any_of(isa::scalarResultsOf(inst),
                      [&](const Operand &result) { return result.mayOverlap(mask); });
}

bool isZeroBelow(const Operand &operand) { return !(operand.constant().value_or(1) & 0xffff); }

/// Operands such that, if their low halves are zero, so is that of the result in `mask`.
std::optional<Sources> lowHalfSourcesOf(const Inst &inst, const Operand &mask) {
  auto source = [&](unsigned index) { return inst.operand(index); };
  auto isAtLeast16 = [](const Operand &bit) { return bit.constant().value_or(0) & 16; };
  auto when = [](bool holds, Sources sources) {
    return holds ? std::optional(sources) : std::nullopt;
  };
  switch (inst.op) {
  case Op::s_mov_b32:
  case Op::s_pack_ll_b32_b16:
  case Op::s_pack_lh_b32_b16: return Sources{source(1)};
  case Op::s_mov_b64:
    if (source(1).isScalarRegister())
      return Sources{source(1)[mask.code - source(0).code]};
    return when(source(1).code == isa::code::zero, {});
  case Op::s_pack_hl_b32_b16:
  case Op::s_pack_hh_b32_b16: return when(source(1).constant() == 0, {});
  case Op::s_or_b32:
  case Op::s_cselect_b32: return Sources{source(1), source(2)};
  case Op::s_and_b32:
    return Sources{source(
        isZeroBelow(source(2)) || (!isZeroBelow(source(1)) && source(1).constant()) ? 2 : 1)};
  case Op::s_lshl_b32: return isAtLeast16(source(2)) ? Sources{} : Sources{source(1)};
  case Op::s_bitset0_b32: return Sources{mask};
  case Op::s_bitset1_b32: return when(isAtLeast16(source(1)), {mask});
  default: return std::nullopt;
  }
}

} // namespace

Operand maskOf(const Inst &load) {
  return load.op == Op::tensor_load_to_lds ? load.operand(1)[0] : isa::m0;
}

bool MaskSources::forEach(Pos load, llvm::function_ref<bool(const MaskSource &)> visit) {
  constexpr size_t longestSearch = 1 << 12;
  const analysis::Graph &graph = program.graph;
  const analysis::Text &text = program.text;
  struct Question {
    BlockId block;
    Pos before;
    Operand sgpr;
  };
  // Round a loop, a question meets itself. What holds on entry then holds on every trip.
  llvm::SmallVector<Question> asked;
  auto keyOf = [](const Question &question) {
    return std::tuple<BlockId, Pos, unsigned>(question.block, question.before, question.sgpr.code);
  };
  auto ask = [&](Question question) {
    if (passed.insert(keyOf(question)).second)
      asked.push_back(question);
  };
  auto answer = [&](Question question) {
    auto [block, at, sgpr] = question;
    if (program.mayLandAt(graph[block].begin) || graph[block].isRun())
      return visit({});
    at = text.sgprWriters.previous(graph[block].begin, at, [&](Pos writer) {
      return isa::mayWriteSgprs(text.word(writer), sgpr) && mayWrite(text.decode(writer), sgpr);
    });
    if (at == analysis::noPos) {
      if (graph.isEntry(block))
        return visit({});
      return llvm::all_of(graph.predecessors[block], [&](BlockId earlier) {
        return graph[earlier].calls() ? visit({})
                                      : (ask({earlier, graph[earlier].end, sgpr}), true);
      });
    }
    if (clears && clears(text, at))
      return true;
    const Inst writer = text.decode(at);
    std::optional<Sources> sources = lowHalfSourcesOf(writer, sgpr);
    auto mayBeClear = [&](const Operand &source) {
      return isZeroBelow(source) || source == question.sgpr ||
             (followsCopies && (source.code < isa::vcc.end() || source == isa::m0));
    };
    if (!sources || !llvm::all_of(*sources, mayBeClear) || text.relocationIn(at, at + writer.size))
      return visit({at, sgpr});
    for (const Operand &source : *sources)
      if (source.isScalarRegister())
        ask({block, at, source});
    return true;
  };

  ask({graph.blockAt(load), load, maskOf(text.decode(load))});
  for (size_t index = 0; index < asked.size(); ++index) {
    if (index < longestSearch ? answer(asked[index]) : visit({}))
      continue;
    for (const Question &question : asked)
      passed.erase(keyOf(question));
    return false;
  }
  return true;
}

void keepUncleared(const analysis::Program &program, std::vector<Pos> &loads, ClearTest clears) {
  MaskSources sources(program, /*followsCopies=*/true, clears);
  llvm::erase_if(loads, [&](Pos at) {
    return maskOf(program.text.decode(at)).code == isa::code::null ||
           sources.forEach(at, [](const MaskSource &) { return false; });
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
  // LLVM's code for A0 has no such wait, but rocjitsu's has.
  auto awaitWrite = [&] {
    if (site.settings.cautious)
      site.emit(isa::waitForScalarResults());
  };
  clear(site, mask);
  awaitWrite();
  site.emit(site.original);
  if (saved) {
    site.emit(Op::s_mov_b32, {mask, *saved});
    awaitWrite();
  }
  return Error::success();
}

} // namespace restep::errata
