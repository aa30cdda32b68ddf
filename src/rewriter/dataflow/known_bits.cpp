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
  Evaluator(const Text &text, const Graph &graph) : text(text), graph(graph) {}

  KnownBits of(Pos at, const Operand &operand) {
    if (std::optional<uint32_t> value = operand.constant())
      return text.relocationIn(at, at + text.decode(at).size) ? KnownBits(width) : constant(*value);
    if (operand.code >= isa::vcc.end())
      return KnownBits(width);
    for (BlockId id = graph.blockAt(at); id != noBlock && !graph[id].isRun() && steps-- > 0;) {
      while ((at = text.sgprWriters.previous(graph[id].begin, at)) != noPos && steps-- > 0)
        if (Inst inst = text.decode(at); writes(inst, operand))
          return inst.operand(0) == operand ? resultOf(inst, at) : KnownBits(width);
      id = graph.onlyPredecessor(id);
      at = id == noBlock ? noPos : graph[id].end;
    }
    return KnownBits(width);
  }

private:
  static KnownBits constant(uint32_t value) { return KnownBits::makeConstant({width, value}); }

  static bool writes(const Inst &inst, const Operand &operand) {
    return llvm::any_of(isa::scalarResultsOf(inst),
                        [&](const Operand &result) { return result.mayOverlap(operand); });
  }

  KnownBits resultOf(const Inst &inst, Pos at) {
    auto source = [&](unsigned index) { return of(at, inst.operand(index)); };
    auto shift = [&] { return source(2) & constant(width - 1); };
    switch (inst.op) {
    case Op::s_mov_b32: return source(1);
    case Op::s_movk_i32: return constant(static_cast<int16_t>(inst.imm16()));
    case Op::s_and_b32: return source(1) & source(2);
    case Op::s_or_b32: return source(1) | source(2);
    case Op::s_xor_b32: return source(1) ^ source(2);
    case Op::s_lshl_b32: return KnownBits::shl(source(1), shift());
    case Op::s_lshr_b32: return KnownBits::lshr(source(1), shift());
    case Op::s_min_u32: return KnownBits::umin(source(1), source(2));
    case Op::s_cselect_b32: return source(1).intersectWith(source(2));
    case Op::s_bfe_u32: return atMost(inst.operand(2).constant().value_or(-1) >> 16 & 0x7f);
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
  int steps = 256;
};

} // namespace

KnownBits knownBitsOf(const Text &text, const Graph &graph, Pos at, const Operand &operand) {
  return Evaluator(text, graph).of(at, operand);
}

} // namespace restep::analysis
