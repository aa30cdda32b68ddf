// Liveness on demand. Only the few registers that a replacement leaves changed are asked about, so
// each question is a search forward for a reader. Every state that it passes is remembered with its
// answer, which keeps the total linear for each register.
//
// A vector write leaves inactive lanes alone. It ends the search only while EXEC is what it was at
// the start. After that it merely hides the old value, until EXEC changes again.
#include "checker/verify/graph/liveness.h"

namespace restep::verify {
namespace {

enum class Exposure : uint8_t {
  activeLanes, ///< The old value is in the lanes that are active now, and in no others.
  anyLanes,
  inactiveLanes,
};

struct State {
  /// A block. After the blocks come the returns of each function, and then any escaped entry.
  uint32_t id;
  Exposure exposure;
  /// The search entered this function by a call, and has gone on behind that call separately.
  bool inCallee;
};

enum class Effect : uint8_t { none, reads, kills };

} // namespace

class Liveness::Search {
public:
  Search(Liveness &liveness, Register name, Interest interest, Excuse excuse, bool stepsOver)
      : liveness(liveness), program(liveness.program), blocks(program.blocks), name(name),
        interest(interest), excuse(excuse), stepsOverTailCalls(stepsOver),
        answers(liveness.answers[name << 8 | static_cast<unsigned>(interest)]) {}

  Reader run(Pos start) {
    bool isActive = name >= firstVgpr && interest != Interest::whole;
    if (Reader reader = pass(
            {program.blockAt(start), isActive ? Exposure::activeLanes : Exposure::anyLanes, false},
            start))
      return reader;
    // The list grows as it is walked.
    for (size_t next = 0; next != visited.size();) {
      auto [state, from] = visited[next++];
      current = keyOf(state);
      if (Reader reader = state.id < blocks.size() ? pass(state, blocks[state.id].begin)
                                                   : passBetween(state, from))
        found.emplace_back(current, reader);
    }
    if (found.empty())
      return {};
    spreadReaders();
    return found.front().second;
  }

  bool metTailCall = false;

private:
  uint32_t returnOf(uint32_t function) const { return blocks.size() + function; }
  uint32_t anyEntry() const { return blocks.size() + program.functions.size(); }

  bool heedsUnseen() const { return interest < Interest::codeAddress; }

  uint16_t markOf(State state) const {
    return 1 << (4 * static_cast<unsigned>(state.exposure) + 2 * state.inCallee +
                 stepsOverTailCalls);
  }
  uint64_t keyOf(State state) const { return uint64_t{state.id} << 16 | markOf(state); }

  void visit(State state, Pos from) {
    edges.emplace_back(keyOf(state), current);
    uint16_t &known = answers.searched[state.id];
    if (!(known & markOf(state)))
      visited.emplace_back(state, from);
    else if (Reader reader = answers.readers.lookup(keyOf(state)))
      found.emplace_back(current, reader);
    known |= markOf(state);
  }

  /// Hands each reader back to all the states that lead to it.
  void spreadReaders() {
    std::ranges::sort(edges);
    for (size_t index = 0; index != found.size(); ++index) { // NOLINT(modernize-loop-convert)
      const auto [key, reader] = found[index];
      if (key && answers.readers.try_emplace(key, reader).second)
        for (const Edge &edge : std::ranges::equal_range(edges, key, {}, &Edge::first))
          found.emplace_back(edge.second, reader);
    }
  }

  bool counts(const Node &node, const Access &access) const {
    if (interest == Interest::multicastMask && node->site == Rule::tensorMask)
      return access.role != mc::Role::group1 || access.first != name;
    if (interest >= Interest::address && (node->isPrefetch || node.isIndirect()))
      return false;
    return !excuse || !excuse(node, access, name);
  }

  /// A function that nothing runs has no allocation, but no compiler indexes past 32 registers.
  bool isOutOfReach(const Access &access, const Function &owner) const {
    constexpr unsigned longestArray = 32;
    return access.count > longestArray &&
           (name >= owner.allocationEnd && owner.mayRun
                ? true
                : owner.keepsConvention && name >= access.first + longestArray);
  }

  /// Whether it changes the register in place, each bit by itself, and shows nothing else of it.
  bool keepsBitsApart(const Node &node) const {
    auto isIt = [&](mc::Role role) {
      mc::Operand operand = node.operand(role);
      return operand.kind == mc::Kind::sgpr && operand.number == name;
    };
    if (node->is("s_bitset0_b32") || node->is("s_bitset1_b32"))
      return isIt(mc::Role::sdst) && !isIt(mc::Role::src0);
    return (node->is("s_and_b32") || node->is("s_or_b32")) && isIt(mc::Role::sdst) &&
           (isIt(mc::Role::src0) || isIt(mc::Role::src1)) && !liveness.readerOf(node.next, scc);
  }

  Effect apply(State &state, const Node &node, Mode mode) const {
    if (node->filler != Filler::no || (interest == Interest::multicastMask && keepsBitsApart(node)))
      return Effect::none;
    // A matrix instruction runs with every lane active.
    if (node->isMatrix && state.exposure == Exposure::inactiveLanes)
      return Effect::kills;
    bool overwritten = false, changesExec = false;
    bool hidden = state.exposure == Exposure::inactiveLanes && !node->crossesLanes;
    for (const Access &access : accessesOf(node, mode)) {
      changesExec |= access.written && access.covers(mc::code::exec);
      if (!access.covers(name) ||
          isOutOfReach(access, program.functions[blocks[state.id].function]))
        continue;
      if (access.read && !hidden && counts(node, access))
        return Effect::reads;
      overwritten |= access.overwritten || (access.written && interest == Interest::dataAddress);
    }
    if (overwritten) {
      if (name < firstVgpr || state.exposure == Exposure::activeLanes || node->isMatrix ||
          interest == Interest::dataAddress)
        return Effect::kills;
      state.exposure = Exposure::inactiveLanes;
    }
    if (changesExec)
      state.exposure = Exposure::anyLanes;
    return Effect::none;
  }

  Reader pass(State state, Pos at) {
    const Block &block = blocks[state.id];
    if (at == block.begin && !program.mayTouch(state.id, name))
      return leave(state);
    Mode mode = name < firstVgpr ? Mode{} : program.modeAt(at);
    auto mayMatter = [&](const Instruction &instruction) {
      if (name < firstVgpr)
        return name >= mc::code::exec || instruction.scalarPairs() >> name / 2 & 1;
      return instruction->changesMode || instruction.scalarPairs(true) >> mc::code::exec / 2 ||
             vgprGroupsOf(instruction, mode) & vgprGroups(name - firstVgpr, 1);
    };
    for (; at <= block.last; at += program.code.formAt(at).words) {
      if (!mayMatter(program.code.instructionAt(at)))
        continue;
      const Node node = program.code[at];
      if (Effect effect = apply(state, node, mode); effect != Effect::none)
        return {effect == Effect::reads ? node.at : noPos};
      if (node->changesMode && name >= firstVgpr)
        mode = program.modeAfter(node, mode);
    }
    return leave(state);
  }

  /// Whether the convention has it that no callee and no unseen caller reads the register.
  bool isTemporaryIn(const Function &function) const {
    constexpr Register argumentSgprs = 30;
    if (interest >= Interest::address)
      return name >= argumentSgprs && (name < firstVgpr || name >= firstVgpr + 32);
    return function.keepsConvention && isCallerSaved(name) &&
           (name < firstVgpr || interest == Interest::activeLanes || !function.mayRun);
  }

  Reader leave(State state) {
    const Block &block = blocks[state.id];
    const Indirect *indirect = program.indirectOf(block);
    bool isTemporary = isTemporaryIn(program.functions[block.function]);
    bool isOpen = indirect && indirect->isOpen, returns = isOpen && !block.calls();
    bool leavesObject =
        (block.flow >= Flow::jump && block.flow <= Flow::call && block.target == noBlock) ||
        (isOpen && !indirect->isReturn && program.callsOutside);
    if (heedsUnseen() && (block.flow == Flow::unreadable || (indirect && indirect->landsAnywhere) ||
                          (leavesObject && !isTemporary)))
      return {block.last, true};
    if (!isTemporary) {
      program.forEachCallee(state.id,
                            [&](BlockId id) { visit({id, state.exposure, true}, block.last); });
      if (isOpen && !indirect->isReturn && interest != Interest::dataAddress)
        visit({anyEntry(), state.exposure, true}, block.last);
      // A callee may return with another EXEC, or with a result in the register.
      if (block.calls() && interest == Interest::dataAddress)
        return {};
      if (block.calls())
        state.exposure = Exposure::anyLanes;
    } else if (returns && !indirect->isReturn) {
      // A jump through a table of labels is no call.
      for (uint32_t function : program.functions[program.anyFunction()].callees)
        if (!program.functions[function].continuedFrom.empty() ||
            program.symbolAt(blocks[program.functions[function].entry].begin) ==
                program.symbolAt(block.last))
          visit({program.functions[function].entry, state.exposure, state.inCallee}, block.last);
    }
    bool stepped = false;
    program.forEachSuccessor(state.id, [&](BlockId id) {
      bool isTailCall = blocks[id].function != block.function;
      metTailCall |= isTailCall;
      stepped |= isTailCall && stepsOverTailCalls;
      if (!isTailCall || !stepsOverTailCalls || !isTemporary || !blocks[id].isEntry)
        visit({id, state.exposure, state.inCallee || (isTailCall && stepsOverTailCalls)},
              block.last);
    });
    if ((returns || stepped) && !state.inCallee)
      visit({returnOf(block.function), stepped ? Exposure::anyLanes : state.exposure, false},
            block.last);
    return {};
  }

  /// From a return to the callers, or from an open call to the entries.
  Reader passBetween(State state, Pos from) {
    auto goOn = [&](uint32_t id) { visit({id, state.exposure, state.inCallee}, from); };
    if (state.id == anyEntry()) {
      for (uint32_t function : program.functions[program.anyFunction()].callees)
        goOn(program.functions[function].entry);
      return {};
    }
    constexpr Register workItemIds = firstVgpr + 31;
    uint32_t index = state.id - blocks.size();
    const Function &function = program.functions[index];
    bool isTemporary = isTemporaryIn(function);
    // No SGPR carries a result, so a caller that hands on what is left in one takes it for junk.
    if (function.keepsConvention && interest == Interest::codeAddress && name < returnAddress)
      return {};
    if (function.keepsConvention && interest < Interest::address) {
      // A caller that can see the function keeps values in what it does not write.
      if (isTemporary && liveness.writes(index, name))
        return {};
      isTemporary |=
          name == workItemIds && interest == Interest::activeLanes && !liveness.writes(index, name);
    }
    // Linkers leave callers behind that nothing calls.
    for (BlockId point : function.returnPoints)
      if (!function.mayRun || program.functions[blocks[point].function].mayRun)
        goOn(point);
    for (uint32_t earlier : function.continuedFrom)
      if (!function.mayRun || program.functions[earlier].mayRun)
        goOn(returnOf(earlier));
    if (function.escapes && !isTemporary && interest != Interest::dataAddress &&
        (!function.mayRun || program.functions[program.anyFunction()].mayRun))
      goOn(returnOf(program.anyFunction()));
    bool hasUnseenCallers = function.exported || (!function.mayRun && function.entry != noBlock &&
                                                  blocks[function.entry].isEntry);
    return hasUnseenCallers && !isTemporary && heedsUnseen() ? Reader{from, true} : Reader{};
  }

  Liveness &liveness;
  const Program &program;
  ArrayRef<Block> blocks;
  Register name;
  Interest interest;
  Excuse excuse;
  bool stepsOverTailCalls;
  Answers &answers;
  /// Each with the instruction that led there.
  llvm::SmallVector<std::pair<State, Pos>, 16> visited;
  /// States go by keyOf(), and the start by 0.
  uint64_t current = 0;
  using Edge = std::pair<uint64_t, uint64_t>; ///< To, and from.
  llvm::SmallVector<Edge, 16> edges;
  llvm::SmallVector<std::pair<uint64_t, Reader>, 2> found;
};

bool Liveness::writes(uint32_t function, Register name) {
  if (blocksOf.empty()) {
    blocksOf.resize(program.functions.size());
    for (auto [id, block] : llvm::enumerate(program.blocks))
      blocksOf[block.function].push_back(id);
  }
  auto [registers, isNew] = written.try_emplace(function);
  for (BlockId id : isNew ? ArrayRef(blocksOf[function]) : ArrayRef<BlockId>())
    program.forEachNode(id, [&](const Node &node, Mode mode) {
      for (const Access &access : accessesOf(node, mode))
        for (unsigned each = access.first; access.written && each < access.end(); ++each)
          registers->second.set(each);
    });
  return registers->second[name];
}

Reader Liveness::readerOf(Pos start, Register name, Interest interest, Excuse excuse) {
  if (!program.isReached(start))
    return {};
  // Following a tail call sees what the callee overwrites, but then returns to all of its callers.
  // Stepping over it does neither. Both err only towards finding a reader.
  Search following(*this, name, interest, excuse, false);
  Reader reader = following.run(start);
  if (reader && following.metTailCall && !Search(*this, name, interest, excuse, true).run(start))
    return {};
  return reader;
}

} // namespace restep::verify
