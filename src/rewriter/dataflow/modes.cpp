#include "rewriter/dataflow/modes.h"

#include "rewriter/dataflow/known_bits.h"
#include "rewriter/isa/encode.h"

namespace restep::analysis {
namespace {

using isa::Banks;
using isa::Class;
using isa::HardwareField;
using isa::Op;

constexpr unsigned banksBit = 12, multiGroupBit = 25, expertBit = 1;

void applyWrite(const Text &text, const Graph &graph, Pos at, Modes &modes) {
  isa::Inst inst = text.decode(at);
  if (inst.op == Op::s_round_mode)
    return modes.set(Modes::rounding, inst.imm16());
  if (inst.op == Op::s_denorm_mode)
    return modes.set(Modes::denormals, inst.imm16() << 4);

  HardwareField field = HardwareField::of(inst);
  const llvm::KnownBits source = inst.op == Op::s_setreg_imm32_b32
                                     ? llvm::KnownBits::makeConstant({32, inst.words[1]})
                                     : knownBitsOf(text, graph, at, inst.operand(0), modes.banks);
  const uint32_t ones = source.One.getZExtValue(), known = ones | source.Zero.getZExtValue();
  auto copy = [&](uint32_t mask, unsigned from, unsigned to) {
    auto placed = [&](uint32_t bits) { return (bits << field.offset >> from & mask) << to; };
    uint32_t written = (field.mask() >> from & mask) << to;
    modes.set(written, std::nullopt);
    modes.set(written & placed(known), placed(ones));
  };
  if (field.id == HardwareField::schedulingMode)
    copy(1, expertBit, std::countr_zero(Modes::expertScheduling));
  if (field.id != HardwareField::mode)
    return;
  copy(Modes::rounding | Modes::denormals, 0, 0);
  copy(1, multiGroupBit, std::countr_zero(Modes::multiGroupReplay));
  // Whatever field it names, it also loads the banks from the unshifted source.
  auto banksOf = [](uint32_t bits) { return std::rotr(uint8_t(bits >> banksBit), 2); };
  modes.banks = {banksOf(ones), banksOf(known)};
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

Pos ModeFlow::findUnknownBankWrite(Pos at) const {
  auto isInDoubt = [&](BlockId id, Pos end) {
    return before(id, end).banks.known != Banks().known;
  };
  auto lastWrite = [&](ArrayRef<Event> events, Pos end) {
    for (const Event &event : llvm::reverse(events))
      if (event.at < end && event.kind == Class::modeWrite &&
          isa::writesMode(text->decode(event.at)) &&
          isInDoubt(graph->blockAt(event.at), event.end()))
        return event.at;
    return noPos;
  };
  llvm::SmallVector<std::pair<BlockId, Pos>> pending = {{graph->blockAt(at), at}};
  llvm::DenseSet<BlockId> seen;
  while (!pending.empty()) {
    auto [id, end] = pending.pop_back_val();
    if (!isInDoubt(id, end) && !(*graph)[id].calls())
      continue;
    if (Pos write = lastWrite(graph->eventsOf(id), end); write != noPos)
      return write;
    // The doubt comes from another function.
    if (graph->isEntry(id) || (end == (*graph)[id].end && (*graph)[id].calls()))
      return lastWrite(text->events, noPos);
    for (BlockId from : graph->predecessors[id])
      if (seen.insert(from).second)
        pending.emplace_back(from, (*graph)[from].end);
  }
  return noPos;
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
    applyWrite(*text, *graph, event.at, modes);
    from = event.end();
  }
  if (block.switchesBanks)
    applySwitches(id, from, at, modes);
  if (!anywhereIn.empty() && anywhereIn[block.function])
    modes.merge(*anywhereIn[block.function]);
  return modes;
}

} // namespace restep::analysis
