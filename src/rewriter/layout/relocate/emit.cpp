#include "rewriter/layout/relocate/emit.h"

namespace restep::layout {
namespace {

using analysis::Block;
using analysis::Event;
using analysis::PcRead;
using isa::Class;
using isa::Inst;
using isa::Op;
using Run = object::AddressMap::Run;

class Emitter {
public:
  Emitter(const Job &job, const Placement &placement, const Pins &pins, uint32_t index,
          Splices &out, std::vector<Run> &runs)
      : job(job), text(job.program.text), graph(job.program.graph), placement(placement),
        pins(pins), function(job.program.functions.all[index]), edited(job.functions[index]),
        routes(placement.functions[index].routes.get()), overhead(job.overheads[index]), out(out),
        runs(runs), firstRun(runs.size()), start(placement.functions[index].address),
        oldStart(text.addressOf(function.begin)), at(function.begin), address(start),
        edit(edited.edits().begin()) {}

  Error emit() {
    const Routes::IslandGroup *group = routes ? routes->groups.data() : nullptr;
    const Routes::IslandGroup *lastGroup = routes ? group + routes->groups.size() : nullptr;
    for (BlockId id = function.firstBlock; id < function.endBlock && graph[id].begin < function.end;
         ++id) {
      const Block &block = graph[id];
      if (block.startsKernel)
        alignKernel(id);
      if (newAddressOf(block.begin) != addressOf(id))
        return atPlace(job.program.placeOf(block.begin),
                       refuse("the code came out at another address than planned; this is a fault "
                              "in restep"));
      if (block.readsPc)
        correctAddresses(id);
      makeEditsBefore(block.end);
      if (block.isCode() && (block.branches() || block.exit == Class::call))
        TRY(emitBranch(id));
      if (group != lastGroup && group->after == id)
        emitIslands(*group++, block.end);
    }
    keepUpTo(function.end);
    return Error::success();
  }

private:
  uint64_t oldAddressOf(Pos where) const { return oldStart + uint64_t{where - function.begin} * 4; }
  /// Of a word at or after `at`, as long as nothing before it changes its size.
  uint64_t newAddressOf(Pos where) const { return address + uint64_t{where - at} * 4; }
  uint64_t addressOf(BlockId id) const { return start + uint64_t{placement.blockOffsets[id]} * 4; }
  uint64_t addressOf(Routes::Stop stop) const {
    if (stop.group == Routes::Stop::noGroup)
      return addressOf(stop.index);
    return start + uint64_t{routes->groups[stop.group].offset + stop.index} * 4;
  }

  /// Records that `newWords` stand for the next `oldWords`.
  void step(uint32_t oldWords, uint32_t newWords, bool kept) {
    Run *last = runs.size() == firstRun ? nullptr : &runs.back();
    if (kept && last && last->kept && last->oldAddress + last->oldSize == oldAddressOf(at) &&
        last->newAddress + last->newSize == address) {
      last->oldSize += oldWords * 4;
      last->newSize += newWords * 4;
    } else if (oldWords || newWords) {
      runs.push_back({oldAddressOf(at), address, oldWords * 4, newWords * 4, kept});
    }
    at += oldWords;
    address += uint64_t{newWords} * 4;
  }

  void keepUpTo(Pos end) {
    out.copy(at, end);
    step(end - at, end - at, true);
  }

  void replace(Pos where, uint32_t oldWords, ArrayRef<uint32_t> words) {
    keepUpTo(where);
    out.add(words);
    step(oldWords, words.size(), false);
  }

  /// Changes words where they are, which costs far less than to replace them.
  void patch(Pos where, ArrayRef<uint32_t> words) {
    for (uint32_t offset = out.size() + where - at; uint32_t word : words)
      out.patch(offset++, word);
  }

  /// Code that stands for no old instruction, and that a jump to the next one passes by.
  void addUnowned(Pos where, const Inst &inst) {
    keepUpTo(where);
    out.add(inst);
    address += inst.size * 4;
    ++overhead.instructions;
    overhead.words += inst.size;
  }

  void alignKernel(BlockId id) {
    while (newAddressOf(graph[id].begin) < addressOf(id))
      addUnowned(graph[id].begin, isa::make(Op::s_nop));
  }

  [[gnu::always_inline]] void makeEditsBefore(Pos end) {
    for (; edit != edited.edits().end() && edit->at < end; ++edit) {
      if (edit->isSwap())
        patch(edit->at, wordsOf(edited.codeOf(*edit)[0]));
      else
        replace(edit->at, edit->replacedWords, wordsOf(edited.codeOf(*edit)));
    }
  }

  void correctAddresses(BlockId id) {
    for (const Event &event : graph[id].isCode() ? graph.eventsOf(id) : ArrayRef<Event>()) {
      makeEditsBefore(event.at + 1);
      if (event.kind == Class::getPc)
        correctPcRead(event);
      else if (event.kind == Class::pcPrefetch)
        correctPrefetch(event.at);
    }
  }

  uint64_t follow(uint64_t old) const {
    Pos word = text.wordHolding(old);
    return word == analysis::noPos ? old : placement.addressOf(job, word) + old % 4;
  }

  void correctPcRead(const Event &getPc) {
    const PcRead &read = *job.program.pcReads.find(getPc.at);
    if (read.kind == PcRead::Kind::unobserved || read.relocated)
      return;
    int64_t correction = oldAddressOf(getPc.at) - newAddressOf(getPc.at);
    if (pins.follows(read))
      correction += follow(read.address) - read.address;
    isa::Operand pair = text.decode(getPc.at).operand(0);
    if (needsAddedCorrection(job, getPc))
      return addUnowned(getPc.end(), isa::addToPair(pair, correction));
    correction += static_cast<int64_t>(*text.decode(getPc.end()).constant64(2));
    patch(getPc.end(), wordsOf(isa::addToPair(pair, correction)));
  }

  /// A prefetch is only a hint, so one whose target no longer fits stays as it is.
  void correctPrefetch(Pos where) {
    Inst inst = text.decode(where);
    int64_t offset =
        follow(oldAddressOf(where) + 8 + inst.memoryOffset()) - (newAddressOf(where) + 8);
    if (llvm::isInt<24>(offset))
      inst.setBits(32, 24, offset);
    patch(where, wordsOf(inst));
  }

  /// How far apart two sections end up is the linker's business.
  Error checkRelocatedBranch(const Event &branch) const {
    if (&text.sectionOf(branch.target) != &text.sectionOf(branch.at) ||
        isa::branchReaches(placement.addressOf(job, branch.target) - newAddressOf(branch.end())))
      return Error::success();
    return atPlace(job.program.placeOf(branch.at),
                   refuse("the linker aims this branch, and its target is now out of reach"));
  }

  Error emitBranch(BlockId id) {
    const Event &branch = graph.lastEventOf(id);
    if (branch.target == analysis::noPos)
      return Error::success();
    if (text.relocationIn(branch.at, branch.end()))
      return checkRelocatedBranch(branch);
    const Block &block = graph[id];
    bool isLocal = block.branches() && !block.isRerouted && block.target >= function.firstBlock &&
                   block.target < function.endBlock;
    uint64_t target = isLocal ? addressOf(block.target) : placement.addressOf(job, branch.target);
    if (routes) {
      if (auto far = routes->farJumps.find(id); far != routes->farJumps.end())
        return emitFarJump(branch, far->second, target), Error::success();
      if (auto hop = routes->firstHops.find(id); hop != routes->firstHops.end())
        target = addressOf(hop->second);
    }
    int64_t distance = target - newAddressOf(branch.at + 1);
    if (!isa::branchReaches(distance) && block.role == Block::Role::live)
      return atPlace(job.program.placeOf(branch.at),
                     refuse("its target lies in another section, out of reach"));
    if (branch.kind == Class::addPc) {
      Inst jump = isa::branch(Op::s_branch, distance);
      branch.words == 1 ? patch(branch.at, wordsOf(jump))
                        : replace(branch.at, branch.words, wordsOf(jump));
      overhead.words += 1 - branch.words;
    } else if (!isLocal || distance != (int64_t{branch.target} - block.end) * 4) {
      // Only a call has an operand to keep. Reading the code costs a cache miss.
      uint32_t word =
          branch.kind == Class::call ? text.word(branch.at) : isa::infoOf(branch.op).encoding;
      patch(branch.at, (word & 0xffff0000) | static_cast<uint16_t>(distance / 4));
    }
    return Error::success();
  }

  void emitFarJump(const Event &branch, const FarJump &jump, uint64_t target) {
    bool isConditional = branch.kind == Class::conditionalBranch;
    Words words = jump.encode(newAddressOf(branch.at + isConditional), target, true);
    if (isConditional)
      words.insert(words.begin(),
                   isa::branch(isa::oppositeBranch(branch.op), words.size() * 4).words[0]);
    int added = jump.instructions() + isConditional - 1;
    overhead.instructions += added;
    overhead.instructionsForAddPc += branch.kind == Class::addPc ? added : 0;
    overhead.words += words.size() - branch.words;
    replace(branch.at, branch.words, words);
  }

  void emitIslands(const Routes::IslandGroup &group, Pos where) {
    if (group.isJumpedOver && !group.islands.empty())
      addUnowned(where, isa::branch(Op::s_branch, group.islands.size() * 4));
    for (Routes::Stop next : group.islands)
      addUnowned(where, isa::branch(Op::s_branch, addressOf(next) - newAddressOf(where + 1)));
  }

  const Job &job;
  const analysis::Text &text;
  const analysis::Graph &graph;
  const Placement &placement;
  const Pins &pins;
  const analysis::Function &function;
  const edit::Function &edited;
  const Routes *routes;
  Overhead &overhead;
  Splices &out;
  std::vector<Run> &runs;
  const size_t firstRun;
  const uint64_t start, oldStart;
  /// The first old word that is not yet in `out`, and its new address.
  Pos at;
  uint64_t address;
  const edit::Edit *edit;
};

} // namespace

Error emitFunction(const Job &job, const Placement &placement, const Pins &pins, uint32_t function,
                   Splices &out, std::vector<Run> &runs) {
  return Emitter(job, placement, pins, function, out, runs).emit();
}

} // namespace restep::layout
