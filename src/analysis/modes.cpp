#include "analysis/modes.h"

#include "isa/encode.h"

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

bool Modes::merge(const Modes &other) {
  uint16_t keptBits = known & other.known & ~(value ^ other.value);
  uint8_t keptBanks = banks.known & other.banks.known & ~(banks.value ^ other.banks.value);
  bool lost = keptBits != known || keptBanks != banks.known;
  *this = {{uint8_t(banks.value & keptBanks), keptBanks}, uint16_t(value & keptBits), keptBits};
  return lost;
}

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

[[gnu::always_inline]] inline Modes ModeFlow::after(BlockId id) const {
  const Block &block = (*graph)[id];
  if (block.writesMode || (id && (*graph)[id - 1].writesMode) || !anywhereIn.empty())
    return before(id, block.end);
  Modes modes = atEntry[id];
  if (block.switchesBanks)
    modes.banks = {block.lastBanks};
  return modes;
}

/// The nodes are the blocks, then each function's returns, then all unresolved transfers as one.
class ModeFlow::Solver {
public:
  Solver(ModeFlow &flow, const Functions &functions)
      : flow(flow), text(*flow.text), graph(*flow.graph), functions(functions),
        loose(graph.blocks.size() + functions.all.size()), reached(loose + 1) {
    flow.atEntry.resize(loose + 1);
    // Without a write of the scheduling mode, nothing here runs as an expert.
    if (llvm::none_of(text.events, [&](const Event &event) {
          return event.kind == Class::modeWrite && event.op != Op::s_round_mode &&
                 HardwareField::of(text.decode(event.at)).id == HardwareField::schedulingMode;
        }))
      convention.set(Modes::expertScheduling, 0);
    followers = Adjacency(functions.all.size() + 1, [&](auto add) { listFollowers(add); });
  }

  void solve() {
    for (const Landmark &landmark : text.landmarks) {
      if (landmark.kind != Landmark::Kind::kernel)
        continue;
      Modes launch;
      launch.set(0xffff, text.object->kernels[landmark.kernel].descriptor.rsrc1 >> 12 & 0xff);
      start(graph.blockAt(landmark.begin), launch);
    }
    start(loose, convention);
    for (const Landmark &landmark : text.landmarks)
      if (BlockId id = graph.blockAt(landmark.begin);
          graph[id].hasSymbol && !graph[id].startsKernel && graph.isEntry(id) &&
          (!graph[id].isCalled || text.object->relocatable))
        start(id, convention);
    for (BlockId id = 0; id < graph.blocks.size(); ++id)
      if (!reached[id] && graph[id].isCode())
        start(id, convention);
  }

private:
  uint32_t returnsOf(uint32_t function) const { return graph.blocks.size() + function; }

  /// Where the modes at each function's returns, and those of unresolved transfers, go next.
  void listFollowers(auto add) const {
    for (BlockId id : graph.openBlocks) {
      add(functions.anywhere(), id);
      add(graph[id].function, loose);
    }
    for (const Transfer &transfer : graph.transfers) {
      const Block &block = graph[transfer.block];
      if (block.role != Block::Role::live || (block.calls() && !block.fallsThrough))
        continue;
      uint32_t next = block.calls() ? transfer.block + 1 : returnsOf(block.function);
      for (BlockId target : transfer.targets)
        add(graph[target].function, next);
      if (transfer.unknown && block.calls())
        add(functions.anywhere(), next);
    }
  }

  [[gnu::always_inline]] void flowTo(uint32_t node, const Modes &modes) {
    if (!reached[node])
      flow.atEntry[node] = modes;
    else if (!flow.atEntry[node].merge(modes))
      return;
    reached[node] = true;
    pending.push_back(node);
  }

  void start(uint32_t node, const Modes &modes) {
    flowTo(node, modes);
    while (!pending.empty()) {
      node = pending.back();
      pending.pop_back();
      if (node < graph.blocks.size())
        leave(node);
      else
        for (uint32_t follower : followers[node - graph.blocks.size()])
          flowTo(follower, Modes(flow.atEntry[node]));
    }
  }

  void leave(BlockId id) {
    const Block &block = graph[id];
    Modes modes = flow.after(id);
    if (!block.calls() || block.role != Block::Role::live)
      graph.forEachSuccessor(id, [&](BlockId next) { flowTo(next, modes); });
    if (!block.hasTransfer() || block.role != Block::Role::live)
      return;
    const Transfer &transfer = graph.transferOf(block);
    if (block.calls())
      for (BlockId callee : transfer.targets)
        flowTo(callee, modes);
    else if (transfer.returns || transfer.unknown)
      flowTo(returnsOf(block.function), modes);
    if (transfer.unknown)
      flowTo(loose, modes);
    if (transfer.computed)
      landAnywhere(block.function, modes);
  }

  void landAnywhere(uint32_t function, const Modes &modes) {
    flow.anywhereIn.resize(functions.all.size());
    std::optional<Modes> &landing = flow.anywhereIn[function];
    if (landing && !landing->merge(modes))
      return;
    landing = landing.value_or(modes);
    for (BlockId id = functions.all[function].firstBlock; id < functions.all[function].endBlock;
         ++id)
      if (graph[id].isCode()) {
        flowTo(id, modes);
        pending.push_back(id);
      }
  }

  ModeFlow &flow;
  const Text &text;
  const Graph &graph;
  const Functions &functions;
  const uint32_t loose;
  /// What a function may assume of a caller that we cannot see: banks 0.
  Modes convention;
  Adjacency followers;
  LargeVector<uint8_t> reached;
  std::vector<uint32_t> pending;
};

void ModeFlow::solve(const Text &scanned, const Graph &linked, const Functions &functions) {
  text = &scanned;
  graph = &linked;
  Solver(*this, functions).solve();
}

} // namespace restep::analysis
