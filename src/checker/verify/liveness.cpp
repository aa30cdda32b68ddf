// Liveness on demand. Only the few registers that a replacement leaves changed are asked about, so
// each question is a search forward for a reader. A search that finds none is remembered, which
// keeps the total linear for each register.
//
// A vector write leaves inactive lanes alone. It ends the search only while EXEC is what it was at
// the start. After that it merely hides the old value, until EXEC changes again.
#include "checker/verify/liveness.h"

namespace restep::verify {
namespace {

enum class Exposure : uint8_t {
  activeLanes, ///< The old value is in the lanes that are active now, and in no others.
  anyLanes,
  inactiveLanes,
};

struct State {
  NodeId id;
  Exposure exposure;
  /// The search entered this function by a call, and has gone on behind that call separately.
  bool inCallee;

  uint16_t mark(bool variant) const {
    return 1 << (4 * static_cast<unsigned>(exposure) + 2 * inCallee + variant);
  }
};

/// Above the registers for arguments and results, groups of eight are in turn the caller's to save.
bool calleeMayOverwrite(Register name) {
  if (name < firstVgpr)
    return (name >= 40 && name < 96 && name / 8 % 2 == 1) || name == mc::code::vcc ||
           name == mc::code::vccHi;
  unsigned number = name - firstVgpr;
  return number >= 256 || (number >= 32 && number / 8 % 2 == 0);
}

enum class Effect : uint8_t { none, reads, kills };

Effect applyTo(State &state, const Node &node, Register name) {
  const Decoded &instruction = *node.instruction;
  if (instruction.filler != Filler::no)
    return Effect::none;
  bool overwritten = false, changesExec = node.isCall();
  bool hidden = state.exposure == Exposure::inactiveLanes && !instruction.crossesLanes;
  for (const Access &access : node.accesses()) {
    changesExec |= access.written && access.covers(mc::code::exec);
    if (!access.covers(name))
      continue;
    if (access.read && !hidden)
      return Effect::reads;
    overwritten |= access.overwritten;
  }
  if (overwritten) {
    // A matrix instruction runs with every lane active.
    if (name < firstVgpr || state.exposure == Exposure::activeLanes || instruction.isMatrix)
      return Effect::kills;
    state.exposure = Exposure::inactiveLanes;
  }
  if (changesExec)
    state.exposure = Exposure::anyLanes;
  return Effect::none;
}

} // namespace

bool isCallerSaved(Register name) { return calleeMayOverwrite(name); }

uint16_t &Liveness::marksOf(Register name, NodeId id) {
  std::vector<std::unique_ptr<Page>> &pages = deadStates[name];
  pages.resize(program.size() / pageSize + 1);
  std::unique_ptr<Page> &page = pages[id / pageSize];
  if (!page)
    page = std::make_unique<Page>();
  return (*page)[id % pageSize];
}

/// A linker may add any caller. The loader adds none, so what no kernel of a linked object calls
/// has only the calling convention to keep.
bool Liveness::mayBeReadOutside(uint32_t function, Register name) const {
  const object::CodeObject &object = program.object;
  return program.functions[function].mayRun || object.relocatable || object.kernels.empty() ||
         !calleeMayOverwrite(name);
}

bool Liveness::writes(uint32_t function, Register name) {
  if (written.empty()) {
    written.resize(program.functions.size());
    for (NodeId id = 0; id < program.size(); ++id)
      for (const Access &access : program[id].accesses())
        for (unsigned each = access.first; access.written && each < access.end(); ++each)
          written[program[id].function].set(each);
  }
  return written[function][name];
}

/// No callee reads what its caller has to save, and nor does a caller that cannot see the callee.
bool Liveness::isDeadByConvention(NodeId start, Register name, Lanes lanes) {
  constexpr Register workItemIds = firstVgpr + 31;
  uint32_t function = program[start].function;
  if (!program.functions[function].keepsConvention || (name >= firstVgpr && lanes != Lanes::active))
    return false;
  if (!calleeMayOverwrite(name) && (name != workItemIds || writes(function, name)))
    return false;
  std::vector<State> visited = {
      {start, name >= firstVgpr ? Exposure::activeLanes : Exposure::anyLanes, false}};
  llvm::DenseSet<std::pair<NodeId, uint16_t>> seen;
  bool returns = false;
  for (size_t index = 0; index != visited.size(); ++index) {
    State state = visited[index];
    const Node &node = program[state.id];
    Effect effect = node.instruction->indexed && name >= firstVgpr + 32
                        ? Effect::none
                        : applyTo(state, node, name);
    if (effect == Effect::kills)
      continue;
    if (effect == Effect::reads || node.flow == Flow::unreadable ||
        (name == workItemIds && node.isCall()))
      return false;
    returns |= node.isOpen && !node.isCall();
    program.forEachSuccessor(state.id, [&](NodeId id) {
      if (seen.insert({id, state.mark(false)}).second)
        visited.push_back({id, state.exposure, false});
    });
  }
  return !returns || name == workItemIds || writes(function, name) ||
         llvm::all_of(program.functions[function].returnPoints, [&](NodeId id) {
           return !visiting.insert(id).second || [&] {
             bool dead = readerOf(id, name, lanes) == noNode;
             visiting.erase(id);
             return dead;
           }();
         });
}

NodeId Liveness::readerOf(NodeId start, Register name, Lanes lanes) {
  // Following a tail call sees what the callee overwrites, but then returns to all of its callers.
  // Stepping over it does neither. Both err only towards finding a reader.
  if (isDeadByConvention(start, name, lanes))
    return noNode;
  NodeId reader = search(start, name, lanes, false);
  return reader == noNode || search(start, name, lanes, true) == noNode ? noNode : reader;
}

NodeId Liveness::search(NodeId start, Register name, Lanes lanes, bool stepOverTailCalls) {
  std::vector<State> visited;
  auto visit = [&](State state) {
    uint16_t &marks = marksOf(name, state.id);
    if (!(marks & state.mark(stepOverTailCalls)))
      visited.push_back(state);
    marks |= state.mark(stepOverTailCalls);
  };
  bool activeOnly = name >= firstVgpr && lanes == Lanes::active;
  visit({start, activeOnly ? Exposure::activeLanes : Exposure::anyLanes, false});

  for (size_t index = 0; index != visited.size(); ++index) {
    State state = visited[index];
    const Node &node = program[state.id];
    const Function &owner = program.functions[node.function];
    // A function that nothing runs has no allocation, but no compiler indexes past 32 registers.
    auto isFarBelow = [&](const Access &access) {
      return !access.isVector() || name >= access.first + 32;
    };
    bool outOfReach =
        node.instruction->indexed &&
        (owner.mayRun ? name >= owner.allocationEnd
                      : name >= firstVgpr && llvm::all_of(node.accesses(), isFarBelow));
    Effect effect = outOfReach ? Effect::none : applyTo(state, node, name);
    if (effect == Effect::kills)
      continue;
    bool unseen = node.flow == Flow::unreadable || state.id == program.computedJump ||
                  (node.isOpen && node.isCall() && program.callsOutside);
    auto goOn = [&](NodeId id) { visit({id, state.exposure, state.inCallee}); };
    bool returns = node.isOpen && !node.isCall();
    program.forEachSuccessor(state.id, [&](NodeId id) {
      bool tailCall = stepOverTailCalls && program[id].function != node.function;
      returns |= tailCall;
      visit({id, state.exposure, state.inCallee || tailCall});
    });
    if (node.isCall() || node.isOpen)
      program.forEachCallee(state.id, [&](NodeId id) { visit({id, state.exposure, true}); });
    if (returns && !state.inCallee) {
      // A callee that was stepped over may have changed EXEC.
      if (!node.isOpen)
        state.exposure = Exposure::anyLanes;
      unseen |=
          !program.forEachReturnPoint(node.function, goOn) && mayBeReadOutside(node.function, name);
    }

    if (effect == Effect::reads || unseen) {
      for (State undone : visited)
        marksOf(name, undone.id) &= ~undone.mark(stepOverTailCalls);
      return state.id;
    }
  }
  return noNode;
}

} // namespace restep::verify
