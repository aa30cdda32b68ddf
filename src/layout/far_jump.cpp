#include "layout/far_jump.h"

#include "hazards/waits.h"

namespace restep::layout {

using isa::Op;

Words FarJump::encode(uint64_t from, uint64_t to, bool fixedLength) const {
  Words words;
  for (const isa::Inst &wait : waits)
    append(words, wait);
  append(words, isa::make(Op::s_get_pc_i64, {pair}));
  int64_t distance = to - (from + words.size() * 4);
  append(words,
         isa::addToPair(pair, distance, !fixedLength && distance >= 0 && distance <= INT32_MAX));
  append(words,
         calls ? isa::make(Op::s_swap_pc_i64, {pair, pair}) : isa::make(Op::s_set_pc_i64, {pair}));
  return words;
}

analysis::Scratch FarJumps::scratchAt(analysis::Registers &registers, Pos at) {
  const analysis::Graph &graph = registers.program.graph;
  return {registers, at, needs[graph[graph.blockAt(at)].function]};
}

std::optional<FarJump> FarJumps::before(Pos at) {
  for (analysis::Registers *registers : {&narrow, &wide}) {
    analysis::Scratch scratch = scratchAt(*registers, at);
    std::optional<isa::Operand> pair = scratch.deadSgprs(2);
    if (!pair && registers == &wide)
      if (std::optional<isa::Operand> fresh = scratch.freshSgprs(2))
        return FarJump{*fresh};
    if (!pair)
      continue;
    FarJump jump{*pair, {isa::make(Op::s_get_pc_i64, {*pair})}};
    hazards::addWaitsBefore(jump.waits, scratch.inFlight(),
                            analysis::softwareCounters(scratch.modes()));
    jump.waits.pop_back();
    return jump;
  }
  return std::nullopt;
}

bool FarJumps::canUse(Pos at, const isa::Operand &pair) {
  analysis::Scratch scratch = scratchAt(narrow, at);
  if (!scratch.isFree(pair))
    return false;
  scratch.claim(pair);
  return true;
}

} // namespace restep::layout
