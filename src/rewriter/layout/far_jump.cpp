#include "rewriter/layout/far_jump.h"

#include "rewriter/edit/waits.h"

namespace restep::layout {

using isa::Op;

Words FarJump::encode(uint64_t from, uint64_t to, bool fixedLength) const {
  Words words = wordsOf(waits);
  append(words, isa::make(Op::s_get_pc_i64, {pair}));
  int64_t distance = to - (from + words.size() * 4);
  append(words,
         isa::addToPair(pair, distance, !fixedLength && distance >= 0 && distance <= INT32_MAX));
  append(words,
         calls ? isa::make(Op::s_swap_pc_i64, {pair, pair}) : isa::make(Op::s_set_pc_i64, {pair}));
  return words;
}

analysis::Scratch FarJumps::scratchAt(analysis::Registers &registers, Pos at) {
  return {registers, at, needs[registers.program.functionIndexAt(at)]};
}

std::optional<FarJump> FarJumps::before(Pos at, bool tryHard) {
  for (analysis::Registers *registers : {&narrow, &wide}) {
    analysis::Scratch scratch = scratchAt(*registers, at);
    std::optional<isa::Operand> pair = scratch.deadSgprs(2);
    if (!pair && registers == &wide) {
      // Finding a fresh pair for a function that pointers reach takes decoding all of its callers.
      if (wide.headrooms.of(wide.program.functionIndexAt(at)).isCalledUnproved)
        pair = scratch.temporarySgprs(2);
      if (std::optional<FarJump> fresh = pair ? std::nullopt : withFreshPair(at))
        return fresh;
      pair = pair ? pair : scratch.temporarySgprs(2);
    }
    if (pair) {
      analysis::CounterEffects getPc(isa::make(Op::s_get_pc_i64, {*pair}));
      return FarJump{*pair, edit::waitsFor(scratch.inFlight().blocking(getPc) &
                                           analysis::softwareCounters(scratch.modes()))};
    }
    if (!tryHard)
      break;
  }
  return std::nullopt;
}

std::optional<FarJump> FarJumps::withFreshPair(Pos at) {
  std::optional<isa::Operand> pair = scratchAt(narrow, at).freshSgprs(2);
  return pair ? std::optional(FarJump{*pair}) : std::nullopt;
}

bool FarJumps::canUse(Pos at, const isa::Operand &pair) {
  analysis::Scratch scratch = scratchAt(narrow, at);
  if (!scratch.isFree(pair) && !scratch.isFresh(pair))
    return false;
  scratch.claim(pair);
  return true;
}

} // namespace restep::layout
