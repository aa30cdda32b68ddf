#include "layout/emit.h"

namespace restep::layout {
namespace {

using analysis::Birth;
using analysis::Block;
using analysis::Event;
using isa::Class;
using isa::Inst;
using isa::Op;
using Run = object::AddressMap::Run;

class Emitter {
public:
  Emitter(const Job &job, const Placement &placement, uint32_t index, Splices &out,
          std::vector<Run> &runs)
      : job(job), text(job.program.text), graph(job.program.graph), placement(placement),
        function(job.program.functions.all[index]), edits(job.edits[index]),
        routes(placement.functions[index].routes.get()), overhead(job.overheads[index]), out(out),
        runs(runs), start(placement.functions[index].address),
        oldStart(text.addressOf(function.begin)), at(function.begin), address(start), copied(at),
        edit(edits.list.data()) {}

  Error emit() {
    const Routes::Station *station = routes ? routes->stations.data() : nullptr;
    const Routes::Station *lastStation = routes ? station + routes->stations.size() : nullptr;
    for (BlockId id = function.firstBlock; id < function.endBlock && at < function.end; ++id) {
      const Block &block = graph[id];
      while (address < addressOf(id))
        addUnowned(isa::make(Op::s_nop));
      if (block.isCode())
        for (const Event &event : graph.eventsOf(id))
          TRY(emitEvent(id, event));
      advanceTo(std::min(block.end, function.end));
      if (station != lastStation && station->after == id)
        emitStation(*station++);
    }
    flushCopy();
    return Error::success();
  }

private:
  uint64_t oldAddress() const { return oldStart + uint64_t{at - function.begin} * 4; }
  uint64_t addressOf(BlockId id) const { return start + uint64_t{placement.blockOffsets[id]} * 4; }
  uint64_t addressOf(Routes::Stop stop) const {
    if (stop.station == Routes::Stop::noStation)
      return addressOf(stop.index);
    return start + uint64_t{routes->stations[stop.station].offset + stop.index} * 4;
  }

  void flushCopy() { out.copy(std::exchange(copied, at), at); }

  /// Records that `newWords` stand for the next `oldWords`.
  void step(uint32_t oldWords, uint32_t newWords, bool kept) {
    Run *last = runs.empty() ? nullptr : &runs.back();
    if (kept && last && last->kept && last->oldAddress + last->oldSize == oldAddress() &&
        last->newAddress + last->newSize == address) {
      last->oldSize += oldWords * 4;
      last->newSize += newWords * 4;
    } else if (oldWords || newWords) {
      runs.push_back({oldAddress(), address, oldWords * 4, newWords * 4, kept});
    }
    at += oldWords;
    address += uint64_t{newWords} * 4;
  }

  void replace(uint32_t oldWords, ArrayRef<uint32_t> words) {
    flushCopy();
    out.add(words);
    step(oldWords, words.size(), false);
    copied = at;
  }

  /// Changes words at or after `at` where they are, which costs less than to replace them.
  void patch(Pos where, ArrayRef<uint32_t> words) {
    for (uint32_t word : words)
      out.patch(out.size() + where++ - copied, word);
  }

  /// Code that stands for no old instruction, and that a jump to the next one passes by.
  void addUnowned(const Inst &inst) {
    flushCopy();
    out.add(inst);
    address += inst.size * 4;
    ++overhead.instructions;
    overhead.words += inst.size;
  }

  /// Copies up to `end`, and makes the edits on the way. With `inclusive`, also one at `end`.
  void advanceTo(Pos end, bool inclusive = false) {
    for (; edit != edits.end() && edit->at < end + inclusive; ++edit) {
      if (edit->isSwap()) {
        patch(edit->at, wordsOf(edits.code[edit->first]));
        continue;
      }
      step(edit->at - at, edit->at - at, true);
      Words words;
      for (const Inst &inst : edits.codeOf(*edit))
        append(words, inst);
      replace(edit->replacedWords, words);
    }
    if (at < end)
      step(end - at, end - at, true);
  }

  Error emitEvent(BlockId id, const Event &event) {
    bool isDirect = event.target != analysis::noPos && !event.isRun();
    if (!isDirect && event.kind != Class::getPc && event.kind != Class::pcPrefetch)
      return Error::success();
    advanceTo(event.at, true);
    if (event.kind == Class::getPc)
      correctBirth(event);
    else if (event.kind == Class::pcPrefetch)
      correctPrefetch();
    else if (!text.relocationIn(event.at, event.end()))
      return emitBranch(id, event);
    return Error::success();
  }

  uint64_t follow(uint64_t old) const {
    Pos word = text.wordHolding(old);
    return word == analysis::noPos ? old : placement.addressOf(job, word) + old % 4;
  }

  void correctBirth(const Event &getPc) {
    const Birth &birth = *job.program.births.find(getPc.at);
    if ((birth.kind != Birth::Kind::data && birth.kind != Birth::Kind::code) || birth.relocated)
      return;
    int64_t correction = oldAddress() - address;
    if (birth.kind == Birth::Kind::code)
      correction += follow(birth.address) - birth.address;
    isa::Operand pair = text.decode(at).operand(0);
    advanceTo(getPc.end());
    if (needsAddedCorrection(job, getPc))
      addUnowned(isa::addToPair(pair, correction));
    else if (correction)
      patch(at, wordsOf(isa::addToPair(pair, *text.decode(at).constant64(2) + correction)));
  }

  /// A prefetch is only a hint, so one whose target no longer fits stays as it is.
  void correctPrefetch() {
    Inst inst = text.decode(at);
    int64_t offset = follow(oldAddress() + 8 + inst.memoryOffset()) - (address + 8);
    if (llvm::isInt<24>(offset))
      inst.setBits(32, 24, offset);
    patch(at, wordsOf(inst));
  }

  Error emitBranch(BlockId id, const Event &branch) {
    uint64_t target = placement.addressOf(job, branch.target);
    if (routes) {
      if (auto far = routes->farJumps.find(id); far != routes->farJumps.end())
        return emitFarJump(branch, far->second, target), Error::success();
      if (auto hop = routes->firstHops.find(id); hop != routes->firstHops.end())
        target = addressOf(hop->second);
    }
    int64_t distance = target - (address + 4);
    if (!isa::branchReaches(distance) && graph[id].role == Block::Role::live)
      return atPlace(job.program.placeOf(at),
                     refuse("its target lies in another section, out of reach"));
    uint32_t word =
        isa::branch(branch.kind == Class::addPc ? Op::s_branch : branch.op, distance).words[0];
    // A call also names its link register.
    if (branch.kind == Class::call)
      word |= text.word(at) & 0xffff0000;
    if (branch.words > 1)
      replace(branch.words, word);
    else if (branch.kind == Class::addPc ||
             distance != int64_t(text.addressOf(branch.target) - (oldAddress() + 4)))
      patch(at, word);
    overhead.words += 1 - branch.words;
    return Error::success();
  }

  void emitFarJump(const Event &branch, const FarJump &jump, uint64_t target) {
    bool isConditional = branch.kind == Class::conditionalBranch;
    Words words = jump.encode(address + 4 * isConditional, target, true);
    if (isConditional)
      words.insert(words.begin(),
                   isa::branch(isa::oppositeBranch(branch.op), words.size() * 4).words[0]);
    int added = jump.instructions() + isConditional - 1;
    overhead.instructions += added;
    overhead.instructionsForAddPc += branch.kind == Class::addPc ? added : 0;
    overhead.words += words.size() - branch.words;
    replace(branch.words, words);
  }

  void emitStation(const Routes::Station &station) {
    if (station.isJumpedOver && !station.islands.empty())
      addUnowned(isa::branch(Op::s_branch, station.islands.size() * 4));
    for (Routes::Stop next : station.islands)
      addUnowned(isa::branch(Op::s_branch, addressOf(next) - (address + 4)));
  }

  const Job &job;
  const analysis::Text &text;
  const analysis::Graph &graph;
  const Placement &placement;
  const analysis::Function &function;
  const rules::Edits &edits;
  const Routes *routes;
  Overhead &overhead;
  Splices &out;
  std::vector<Run> &runs;
  const uint64_t start, oldStart;
  /// The next old word, and its new address.
  Pos at;
  uint64_t address;
  Pos copied; ///< Words from here up to `at` are unchanged, and not yet in `out`.
  const rules::Edit *edit;
};

} // namespace

/// Exact at the start of a block, as every jump's target is. Within one it is near enough for a
/// hint.
uint64_t Placement::addressOf(const Job &job, Pos at) const {
  BlockId id = job.program.graph.blockAt(at);
  const Block &block = job.program.graph[id];
  return functions[block.function].address + (uint64_t{blockOffsets[id]} + at - block.begin) * 4;
}

Error emitFunction(const Job &job, const Placement &placement, uint32_t function, Splices &out,
                   std::vector<Run> &runs) {
  return Emitter(job, placement, function, out, runs).emit();
}

} // namespace restep::layout
