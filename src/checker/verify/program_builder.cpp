// Building the graph: find what is reachable, group it into functions, and work out the mode.
//
// Execution can start only at a kernel, a symbol, a relocation's target or a traced address. The
// bytes between the instructions found from there are never read.
#include "checker/verify/program.h"

#include <llvm/BinaryFormat/ELF.h>

#include <numeric>

namespace restep::verify {

class ProgramBuilder {
public:
  explicit ProgramBuilder(Program &program) : program(program), nodes(program.nodes) {}

  void build(ArrayRef<uint64_t> landings) {
    program.nodeOfWord.assign(program.code.wordCount(), noNode);
    addRoots();
    discover();
    for (uint64_t address : landings)
      nodeFor(address);
    discover();
    indexPredecessors();
    classifyIndirectJumps();
    formFunctions();
    propagateModes();
  }

private:
  /// A jump out of the code leads to a node of padding, which has no word.
  NodeId nodeFor(uint64_t address) {
    std::optional<size_t> word = program.code.wordAt(address);
    if (word && program.nodeOfWord[*word] != noNode)
      return program.nodeOfWord[*word];
    NodeId id = nodes.size();
    const Decoded &instruction = program.code.at(address);
    nodes.push_back({.address = address, .instruction = &instruction, .flow = instruction.flow});
    if (word)
      program.nodeOfWord[*word] = id;
    undiscovered.push_back(id);
    return id;
  }

  Function &functionAt(uint64_t address) {
    NodeId entry = nodeFor(address);
    if (!std::exchange(nodes[entry].isEntry, true)) {
      nodes[entry].function = program.functions.size();
      program.functions.push_back({entry});
    }
    return program.functions[nodes[entry].function];
  }

  void addRoots() {
    const object::CodeObject &object = program.object;
    llvm::DenseSet<uint64_t> entryFields;
    for (const object::Kernel &kernel : object.kernels) {
      functionAt(kernel.entry).isKernel = true;
      entryFields.insert(entryFieldOf(kernel));
    }
    for (const object::Symbol &symbol :
         llvm::concat<const object::Symbol>(object.symbols, object.dynamicSymbols)) {
      program.callsOutside |= symbol.section == llvm::ELF::SHN_UNDEF && !symbol.name.empty() &&
                              symbol.type != llvm::ELF::STT_OBJECT;
      if (!isEntrySymbol(symbol) || !program.code.wordAt(symbol.address))
        continue;
      program.functionSymbols.emplace(symbol.address, &symbol);
      if (symbol.binding == llvm::ELF::STB_LOCAL) {
        localSymbols.push_back(symbol.address);
        continue;
      }
      Function &function = functionAt(symbol.address);
      function.exported |= object.relocatable && !function.isKernel;
    }
    for (const object::Relocation &relocation : object.relocations) {
      std::optional<uint64_t> target = targetOf(relocation);
      // What is applied to the code is found by tracing. So is an entry, through its descriptor.
      bool found =
          isPcRelative(relocation) && !usesGot(relocation) &&
          (program.code.contains(relocation.address) || entryFields.contains(relocation.address));
      if (target && !found && program.code.wordAt(*target))
        functionAt(*target).escapes = true;
    }
  }

  /// Whether nothing but padding follows within the function, as after a call that never returns.
  bool endsFunction(uint64_t next) const {
    while (!program.functionSymbols.contains(next) && program.code.at(next).is("s_nop"))
      next += 4;
    NodeId id = program.nodeAt(next);
    return program.functionSymbols.contains(next) || (id != noNode && nodes[id].isEntry) ||
           program.code.at(next).flow == Flow::padding;
  }

  void link(NodeId id) {
    uint64_t address = nodes[id].address;
    const Decoded &instruction = *nodes[id].instruction;
    uint64_t next = address + instruction.size;
    NodeId target = noNode, following = noNode;
    if (instruction.isGetPc)
      untraced.push_back(address);
    if (std::optional<FarJump> jump = program.code.farJumpAt(address)) {
      nodes[id].flow = Flow::jump;
      target = nodeFor(jump->target);
    } else if (instruction.flow >= Flow::jump && instruction.flow <= Flow::call) {
      target = nodeFor(instruction.target(address));
    }
    if (instruction.flow == Flow::call)
      functionAt(nodes[target].address);
    if (nodes[id].isCall())
      program.linkRegisters.set(instruction.resultPair());
    if (nodes[id].flow == Flow::next || nodes[id].flow == Flow::branch ||
        (nodes[id].isCall() && !endsFunction(next)))
      following = nodeFor(next);
    nodes[id].target = target;
    nodes[id].next = following;
  }

  void addUses(uint64_t getPc) {
    Trace trace = program.traceFrom(getPc);
    for (uint64_t side : trace.skipped)
      skippedAfter[side] = getPc;
    program.addressSteps.insert(trace.steps.begin(), trace.steps.end());
    program.laneWrites.insert_range(trace.laneWrites);
    program.restores.insert_range(trace.restores);
    for (const Use &use : trace.uses) {
      if (!program.isCodeUse(trace, use))
        continue;
      if (use.kind != Use::Kind::jump)
        functionAt(use.value).escapes |= use.kind != Use::Kind::call;
      if (use.kind > Use::Kind::call)
        continue;
      NodeId target = nodeFor(use.value);
      llvm::SmallVector<NodeId, 1> &targets = program.knownTargets[nodeFor(use.at)];
      if (!llvm::is_contained(targets, target))
        targets.push_back(target);
    }
  }

  void discover() {
    while (true) {
      if (!undiscovered.empty())
        link(undiscovered.pop_back_val());
      else if (!untraced.empty())
        addUses(untraced.pop_back_val());
      else if (nextLocal == localSymbols.size())
        return;
      else if (uint64_t address = localSymbols[nextLocal++]; program.nodeAt(address) == noNode)
        functionAt(address);
    }
  }

  void indexPredecessors() {
    std::vector<uint32_t> &first = program.firstPredecessor;
    first.assign(nodes.size() + 1, 0);
    for (NodeId id = 0; id < nodes.size(); ++id)
      program.forEachSuccessor(id, [&](NodeId successor) { ++first[successor]; });
    std::partial_sum(first.begin(), first.end(), first.begin());
    program.allPredecessors.resize(first.back());
    for (NodeId id = 0; id < nodes.size(); ++id)
      program.forEachSuccessor(
          id, [&](NodeId successor) { program.allPredecessors[--first[successor]] = id; });
  }

  /// Whether arithmetic on unknown values may have produced `name`.
  bool isComputed(NodeId id, Register name, llvm::SmallDenseSet<NodeId> &seen) const {
    constexpr unsigned longestChain = 256;
    for (NodeId writer : program.definitions(id, name, /*callsKeepIt=*/name < firstVgpr)) {
      if (writer == noNode || seen.size() > longestChain || !seen.insert(writer).second)
        continue;
      const Decoded &instruction = *nodes[writer].instruction;
      // A lane of a VGPR is a spill slot, and as opaque as memory.
      if (instruction.accessesMemory() || instruction.isGetPc || nodes[writer].isCall() ||
          instruction.is("v_readlane_b32"))
        continue;
      if (auto step = program.addressSteps.find(nodes[writer].address);
          step != program.addressSteps.end() && program.holdsTracedAddress(writer, step->second))
        continue;
      if (!instruction.isCopy)
        return true;
      for (const Access &access : nodes[writer].accesses())
        if (access.read && (access.role == mc::Role::src0 || access.role == mc::Role::src1) &&
            isComputed(writer, access.first, seen))
          return true;
    }
    return false;
  }

  /// Whether the only way to `id` is from a get-PC, through the side of a branch that it rules out.
  bool neverRuns(NodeId id) const {
    constexpr unsigned longestSequence = 32;
    std::optional<uint64_t> getPc;
    for (unsigned step = 0; step < longestSequence && !skippedAfter.empty(); ++step) {
      if (nodes[id].address == getPc)
        return true;
      if (nodes[id].isEntry || program.predecessors(id).size() != 1)
        break;
      if (auto side = skippedAfter.find(nodes[id].address); side != skippedAfter.end())
        getPc = side->second;
      id = program.predecessors(id)[0];
    }
    return false;
  }

  void classifyIndirectJumps() {
    constexpr unsigned returnAddress = 30;
    program.linkRegisters.set(returnAddress);
    for (NodeId id = 0; id < nodes.size(); ++id) {
      Node &node = nodes[id];
      if ((node.flow != Flow::indirectJump && node.flow != Flow::indirectCall) || neverRuns(id))
        continue;
      Register pair = node.instruction->sourcePair();
      node.isOpen = program.targetsOf(id).empty() || !program.holdsTracedAddress(id, pair);
      llvm::SmallDenseSet<NodeId> seen;
      if (node.instruction->is("s_add_pc_i64") || (node.isOpen && isComputed(id, pair, seen)))
        program.computedJump = id;
    }
  }

  void claim(uint32_t index, NodeId start) {
    llvm::SmallVector<NodeId, 32> pending = {start};
    nodes[start].function = index;
    while (!pending.empty()) {
      program.forEachSuccessor(pending.pop_back_val(), [&](NodeId successor) {
        uint32_t &owner = nodes[successor].function;
        if (owner == ~0u) {
          owner = index;
          pending.push_back(successor);
        } else if (owner != index) {
          program.functions[index].reaches.push_back(owner);
          program.functions[owner].continuedFrom.push_back(index);
        }
      });
    }
  }

  void recordCall(NodeId id) {
    const Node &node = nodes[id];
    Function &caller = program.functions[node.function];
    if (node.isOpen) {
      caller.hasOpenCalls |=
          node.isCall() || !program.linkRegisters[node.instruction->sourcePair() % 128];
      if (node.next != noNode)
        program.openReturnPoints.push_back(node.next);
    }
    if (!node.isCall())
      return;
    for (NodeId callee : node.flow == Flow::call ? ArrayRef(node.target) : program.targetsOf(id)) {
      caller.reaches.push_back(nodes[callee].function);
      if (node.next != noNode)
        program.functions[nodes[callee].function].returnPoints.push_back(node.next);
    }
  }

  void formFunctions() {
    std::vector<Function> &functions = program.functions;
    // What is only ever tail-called must not count as part of its first caller.
    auto split = [&](NodeId id) {
      if (nodes[id].function == ~0u) {
        nodes[id].function = functions.size();
        functions.push_back({id});
      }
    };
    for (uint64_t address : localSymbols)
      split(program.nodeAt(address));
    for (const Node &node : nodes)
      if (node.isFarJump())
        split(node.target);
    for (uint32_t index = 0; index < functions.size(); ++index)
      claim(index, functions[index].entry);
    // What only a computed jump reaches belongs with that jump.
    for (NodeId id = 0; id < nodes.size(); ++id) {
      if (nodes[id].function != ~0u)
        continue;
      functions.push_back({.entry = id, .escapes = true});
      claim(functions.size() - 1, id);
    }
    for (NodeId id = 0; id < nodes.size(); ++id)
      recordCall(id);
    for (Function &function : functions) {
      std::ranges::sort(function.reaches);
      function.reaches.erase(llvm::unique(function.reaches), function.reaches.end());
      if (function.escapes)
        program.escapedEntries.push_back(function.entry);
    }
    if (program.computedJump != noNode)
      functions[nodes[program.computedJump].function].hasOpenCalls = true;
    for (Function &function : functions) {
      function.exported |= function.escapes && program.object.relocatable;
      if (function.exported)
        markRunning(function.entry, registerCount);
    }
    for (const object::Kernel &kernel : program.object.kernels)
      markRunning(program.nodeAt(kernel.entry), kernel.descriptor.dynamicVgprs()
                                                    ? registerCount
                                                    : firstVgpr + kernel.descriptor.vgprs());
    bool hasDynamicStack = llvm::any_of(program.object.kernels, [](const object::Kernel &kernel) {
      return kernel.descriptor.dynamicStack();
    });
    for (Function &function : functions)
      function.keepsConvention =
          !function.isKernel && (hasDynamicStack || !function.mayRun || function.escapes ||
                                 program.object.relocatable || program.callsOutside);
  }

  void markRunning(NodeId entry, Register allocationEnd) {
    if (program.functions[nodes[entry].function].allocationEnd >= allocationEnd)
      return;
    for (uint32_t index : program.functionsReachedFrom(entry)) {
      Function &function = program.functions[index];
      function.mayRun = true;
      function.allocationEnd = std::max(function.allocationEnd, allocationEnd);
    }
  }

  void propagateModes() {
    std::vector<bool> reached(nodes.size());
    llvm::SmallVector<NodeId, 64> pending;
    auto arrive = [&](NodeId id, Mode mode) {
      Mode joined = reached[id] ? nodes[id].mode.joined(mode) : mode;
      if (reached[id] && joined == nodes[id].mode)
        return;
      reached[id] = true;
      nodes[id].mode = joined;
      pending.push_back(id);
    };
    auto spreadFrom = [&](NodeId start, Mode initial) {
      for (arrive(start, initial); !pending.empty();) {
        NodeId id = pending.pop_back_val();
        Mode mode = nodes[id].mode.after(*nodes[id].instruction);
        program.forEachFollower(id, [&](NodeId follower) { arrive(follower, mode); });
      }
    };
    for (const object::Kernel &kernel : program.object.kernels)
      spreadFrom(program.nodeAt(kernel.entry), Mode::atEntryOf(kernel.descriptor));
    for (const Function &function : program.functions)
      if (function.exported || !reached[function.entry])
        spreadFrom(function.entry, {.mayReplay = true});
    for (NodeId id = 0; id < nodes.size(); ++id)
      if (!reached[id])
        spreadFrom(id, {.mayReplay = true});
  }

  Program &program;
  std::vector<Node> &nodes;
  llvm::SmallVector<NodeId, 64> undiscovered;
  llvm::SmallVector<uint64_t, 64> untraced;
  /// These are entries only if nothing else reaches them.
  std::vector<uint64_t> localSymbols;
  llvm::DenseMap<uint64_t, uint64_t> skippedAfter; ///< The get-PC whose constants rule each out.
  size_t nextLocal = 0;
};

Program::Program(const object::CodeObject &object, DecodeCache &cache, ArrayRef<uint64_t> landings,
                 const Program *input)
    : object(object), code(object, cache), input(input) {
  ProgramBuilder(*this).build(landings);
}

} // namespace restep::verify
