#include "rewriter/dataflow/known_bits.h"

namespace restep::analysis {
namespace {

using isa::Inst;
using isa::Op;
using isa::Operand;
using llvm::KnownBits;

constexpr unsigned width = 32;

class Evaluator {
public:
  Evaluator(const Text &text, const Graph &graph, Pos use, isa::Banks banks)
      : text(text), graph(graph), use(use), banks(banks) {}

  KnownBits of(Pos at, const Operand &operand) {
    if (std::optional<uint32_t> value = operand.constant())
      return text.relocationIn(at, at + text.decode(at).size) ? KnownBits(width) : constant(*value);
    return operand.isVgpr() ? ofVgpr(at, operand) : ofSgpr(at, operand);
  }

private:
  static KnownBits constant(uint32_t value) { return KnownBits::makeConstant({width, value}); }

  /// What all the writes that reach `at` agree on.
  KnownBits ofSgpr(Pos at, const Operand &sgpr) {
    std::optional<KnownBits> known;
    llvm::SmallVector<std::pair<BlockId, Pos>> pending = {{graph.blockAt(at), at}};
    llvm::SmallDenseSet<BlockId> seen;
    while (!pending.empty()) {
      auto [id, end] = pending.pop_back_val();
      if (sgpr.code >= isa::vcc.end() || graph[id].isRun() || steps-- <= 0)
        return KnownBits(width);
      Pos writer = text.sgprWriters.previous(graph[id].begin, end,
                                             [&](Pos at) { return writes(text.decode(at), sgpr); });
      if (writer != noPos) {
        Inst inst = text.decode(writer, banks);
        KnownBits result = inst.operand(0) == sgpr ? resultOf(inst, writer) : KnownBits(width);
        known = known ? known->intersectWith(result) : result;
        continue;
      }
      if (graph.isEntry(id))
        return KnownBits(width);
      for (BlockId from : graph.predecessors[id]) {
        if (graph[from].calls())
          return KnownBits(width);
        if (seen.insert(from).second)
          pending.emplace_back(from, graph[from].end);
      }
    }
    return known.value_or(KnownBits(width));
  }

  /// In the active lanes. It looks only as far as EXEC and the banks are those of the use.
  KnownBits ofVgpr(Pos at, const Operand &vgpr) {
    const Pos begin = graph[graph.blockAt(use)].begin;
    for (Pos next = use; at <= use && at >= begin && !vgpr.hasUnknownBank() &&
                         (next = text.starts.previous(begin, next)) != noPos && steps-- > 0;) {
      Inst inst = text.decode(next, banks);
      if (inst.has(isa::switchesBanks) || inst.has(isa::indexed) ||
          inst.info().kind == isa::Class::modeWrite || writes(inst, isa::sgpr(isa::code::exec)))
        break;
      for (const isa::Use &result : isa::Uses(inst))
        if (next < at && result.writes() && result.registers.mayOverlap(vgpr))
          return result.reads() || inst.operand(0) != vgpr ? KnownBits(width)
                                                           : resultOf(inst, next);
    }
    return KnownBits(width);
  }

  static bool writes(const Inst &inst, const Operand &operand) {
    return llvm::any_of(isa::scalarResultsOf(inst),
                        [&](const Operand &result) { return result.mayOverlap(operand); });
  }

  KnownBits resultOf(const Inst &inst, Pos at) {
    auto source = [&](unsigned index) { return of(at, inst.operand(index)); };
    auto shift = [&] { return source(2) & constant(width - 1); };
    switch (inst.op) {
    case Op::v_readfirstlane_b32:
    case Op::s_mov_b32: return source(1);
    case Op::s_movk_i32: return constant(static_cast<int16_t>(inst.imm16()));
    case Op::v_and_b32_e32:
    case Op::s_and_b32: return source(1) & source(2);
    case Op::s_and_not1_b32: return source(1) & (source(2) ^ constant(~0U));
    case Op::s_or_b32: return source(1) | source(2);
    case Op::s_xor_b32: return source(1) ^ source(2);
    case Op::s_lshl_b32: return KnownBits::shl(source(1), shift());
    case Op::s_lshr_b32: return KnownBits::lshr(source(1), shift());
    case Op::s_min_u32: return KnownBits::umin(source(1), source(2));
    case Op::s_cselect_b32: return source(1).intersectWith(source(2));
    case Op::s_bfe_u32: return atMost(inst.operand(2).constant().value_or(-1) >> 16 & 0x7f);
    case Op::v_bfe_u32: return atMost(inst.operand(3).constant().value_or(-1) % width);
    case Op::s_load_u8: return atMost(8);
    case Op::s_getreg_b32: return atMost(inst.bits(11, 5) + 1);
    default: return KnownBits(width);
    }
  }

  static KnownBits atMost(unsigned bits) {
    KnownBits known(width);
    known.Zero.setBitsFrom(std::min(bits, width));
    return known;
  }

  const Text &text;
  const Graph &graph;
  const Pos use;
  const isa::Banks banks;
  int steps = 256;
};

} // namespace

KnownBits knownBitsOf(const Text &text, const Graph &graph, Pos at, const Operand &operand,
                      isa::Banks banks) {
  return Evaluator(text, graph, at, banks).of(at, operand);
}

} // namespace restep::analysis
