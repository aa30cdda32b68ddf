#include "rewriter/dataflow/modes.h"

#include "rewriter/isa/encode.h"

namespace restep::analysis {
namespace {

using isa::Banks;
using isa::Class;
using isa::HardwareField;
using isa::Op;

constexpr unsigned banksBit = 12, multiGroupBit = 25, expertBit = 1;

/// The constant that an s_setreg_b32 writes, if the instruction just before it says.
std::optional<uint32_t> constantWritten(const Text &text, const Block &block, Pos at) {
  isa::Inst inst = text.decode(at);
  if (inst.op == Op::s_setreg_imm32_b32)
    return inst.words[1];
  Pos writer = text.sgprWriters.previous(block.begin, at);
  if (writer == noPos || inst.operand(0).code >= isa::sgprCount)
    return std::nullopt;
  isa::Inst move = text.decode(writer);
  if (move.op == Op::s_mov_b32 && move.operand(0) == inst.operand(0))
    return move.operand(1).constant();
  return std::nullopt;
}

void applyWrite(const Text &text, const Block &block, Pos at, Modes &modes) {
  isa::Inst inst = text.decode(at);
  if (inst.op == Op::s_round_mode)
    return modes.set(Modes::rounding, inst.imm16());
  if (inst.op == Op::s_denorm_mode)
    return modes.set(Modes::denormals, inst.imm16() << 4);

  HardwareField field = HardwareField::of(inst);
  std::optional<uint32_t> source = constantWritten(text, block, at);
  auto copy = [&](uint32_t mask, unsigned from, unsigned to) {
    modes.set((field.mask() >> from & mask) << to,
              source ? std::optional(*source << field.offset >> from << to) : std::nullopt);
  };
  if (field.id == HardwareField::schedulingMode)
    copy(1, expertBit, std::countr_zero(Modes::expertScheduling));
  if (field.id != HardwareField::mode)
    return;
  copy(Modes::rounding | Modes::denormals, 0, 0);
  copy(1, multiGroupBit, std::countr_zero(Modes::multiGroupReplay));
  // Whatever field it names, it also loads the banks from the unshifted source.
  modes.banks = source ? Banks{std::rotr(uint8_t(*source >> banksBit), 2)} : Banks::unknown();
}

} // namespace

void ModeFlow::applySwitches(BlockId block, Pos from, Pos to, Modes &modes) const {
  Pos at = text->bankSwitches.previous(from, to);
  if (at == noPos)
    return;
  Modes switched = modes;
  switched.banks = {static_cast<uint8_t>(text->word(at))};

  // Directly after a MODE write, even one in the block before, the hardware may drop it.
  BlockId holder = at == (*graph)[block].begin && block ? block - 1 : block;
  ArrayRef<Event> events = at == from ? graph->eventsOf(holder) : ArrayRef<Event>();
  auto previous = std::ranges::find(events, at, &Event::end);
  if (previous != events.end() && isa::writesMode(text->decode(previous->at)))
    modes.merge(switched);
  else
    modes = switched;
}

Modes ModeFlow::before(BlockId id, Pos at) const {
  const Block &block = (*graph)[id];
  Modes modes = atEntry[id];
  Pos from = block.begin;
  for (const Event &event : block.writesMode ? graph->eventsOf(id) : ArrayRef<Event>()) {
    if (event.at >= at)
      break;
    if (event.kind != Class::modeWrite)
      continue;
    applySwitches(id, from, event.at, modes);
    applyWrite(*text, block, event.at, modes);
    from = event.end();
  }
  if (block.switchesBanks)
    applySwitches(id, from, at, modes);
  if (!anywhereIn.empty() && anywhereIn[block.function])
    modes.merge(*anywhereIn[block.function]);
  return modes;
}

} // namespace restep::analysis
