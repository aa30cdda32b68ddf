// Questions about a finished graph.
#include "checker/verify/program.h"

#include <llvm/BinaryFormat/ELF.h>

namespace restep::verify {

bool isEntrySymbol(const object::Symbol &symbol) {
  using namespace llvm::ELF;
  return symbol.section != SHN_UNDEF && symbol.section < SHN_LORESERVE &&
         (symbol.type == STT_FUNC || (symbol.type == STT_NOTYPE && symbol.binding != STB_LOCAL));
}

NodeId Program::nodeAt(uint64_t address) const {
  std::optional<size_t> word = code.wordAt(address);
  return word ? nodeOfWord[*word] : noNode;
}

ArrayRef<NodeId> Program::targetsOf(NodeId id) const {
  auto found = knownTargets.find(id);
  return found == knownTargets.end() ? ArrayRef<NodeId>() : found->second;
}

ArrayRef<NodeId> Program::predecessors(NodeId id) const {
  return ArrayRef(allPredecessors)
      .slice(firstPredecessor[id], firstPredecessor[id + 1] - firstPredecessor[id]);
}

void Program::forEachSuccessor(NodeId id, Visit visit) const {
  const Node &node = nodes[id];
  if (node.target != noNode && !node.isCall())
    visit(node.target);
  if (node.flow == Flow::indirectJump)
    llvm::for_each(targetsOf(id), visit);
  if (node.next != noNode)
    visit(node.next);
}

void Program::forEachCallee(NodeId id, Visit visit) const {
  const Node &node = nodes[id];
  if (node.flow == Flow::call)
    visit(node.target);
  if (node.flow == Flow::indirectCall)
    llvm::for_each(targetsOf(id), visit);
  if (node.isOpen && (node.isCall() || !linkRegisters[node.instruction->sourcePair() % 128]))
    llvm::for_each(escapedEntries, visit);
}

bool Program::forEachReturnPoint(uint32_t function, Visit visit) const {
  llvm::SmallVector<uint32_t, 4> pending = {function};
  llvm::SmallDenseSet<uint32_t> seen = {function};
  bool inside = true, escapes = false, mayRun = functions[function].mayRun;
  // Linkers leave callers behind that nothing calls.
  auto visitIfRun = [&](NodeId id) {
    if (!mayRun || functions[nodes[id].function].mayRun)
      visit(id);
  };
  while (!pending.empty()) {
    const Function &current = functions[pending.pop_back_val()];
    llvm::for_each(current.returnPoints, visitIfRun);
    escapes |= current.escapes;
    inside &= !current.exported;
    for (uint32_t earlier : current.continuedFrom)
      if (seen.insert(earlier).second)
        pending.push_back(earlier);
  }
  if (escapes)
    llvm::for_each(openReturnPoints, visitIfRun);
  return inside && mayRun;
}

void Program::forEachFollower(NodeId id, Visit visit) const {
  const Node &node = nodes[id];
  if (!node.isCall() || node.isOpen)
    forEachSuccessor(id, visit);
  if (node.isCall() || node.isOpen)
    forEachCallee(id, visit);
  if (node.isOpen && !node.isCall())
    forEachReturnPoint(node.function, visit);
}

std::vector<uint32_t> Program::functionsReachedFrom(NodeId entry) const {
  std::vector<uint32_t> reached;
  llvm::SmallDenseSet<uint32_t, 16> seen;
  auto add = [&](uint32_t function) {
    if (seen.insert(function).second)
      reached.push_back(function);
  };
  add(nodes[entry].function);
  bool addedEscaped = false;
  for (size_t index = 0; index != reached.size(); ++index) { // NOLINT(modernize-loop-convert)
    const Function &function = functions[reached[index]];
    llvm::for_each(function.reaches, add);
    if (function.hasOpenCalls && !std::exchange(addedEscaped, true))
      for (NodeId escaped : escapedEntries)
        add(nodes[escaped].function);
  }
  return reached;
}

llvm::SmallVector<NodeId, 4> Program::definitions(NodeId id, Register name,
                                                  bool callsKeepIt) const {
  constexpr unsigned longestSearch = 20000;
  llvm::SmallVector<NodeId, 4> found, pending = {id};
  llvm::SmallDenseSet<NodeId, 16> seen;
  bool fromEntry = false;
  while (!pending.empty() && seen.size() < longestSearch) {
    NodeId current = pending.pop_back_val();
    fromEntry |= nodes[current].isEntry || predecessors(current).empty();
    for (NodeId earlier : predecessors(current)) {
      if (!seen.insert(earlier).second)
        continue;
      bool writes = std::ranges::any_of(nodes[earlier].accesses(), [&](const Access &access) {
        return access.written && access.covers(name);
      });
      (writes || (!callsKeepIt && nodes[earlier].isCall()) ? found : pending).push_back(earlier);
    }
  }
  if (fromEntry || !pending.empty())
    found.push_back(noNode);
  return found;
}

Trace Program::traceFrom(uint64_t getPc) const {
  return traceAddress(code, getPc, input ? &input->laneWrites : nullptr);
}

NodeId Program::parkingOf(NodeId id) const {
  auto parking = restores.find(nodes[id].address);
  for (size_t steps = 0; parking != restores.end() && steps < size(); ++steps) {
    if (nodes[id].address == parking->second)
      return id;
    if (nodes[id].isEntry || predecessors(id).size() != 1)
      break;
    id = predecessors(id).front();
  }
  return noNode;
}

bool Program::holdsTracedAddress(NodeId id, Register name) const {
  llvm::SmallVector<std::pair<NodeId, Register>, 4> pending = {{id, name}};
  llvm::SmallDenseSet<NodeId> seen;
  while (!pending.empty()) {
    auto [reader, source] = pending.pop_back_val();
    for (NodeId writer : definitions(reader, source)) {
      if (writer == noNode)
        return false;
      if (nodes[writer].instruction->isGetPc || !seen.insert(writer).second)
        continue;
      if (auto step = addressSteps.find(nodes[writer].address); step != addressSteps.end())
        pending.emplace_back(writer, step->second);
      else if (NodeId parking = parkingOf(writer); parking != noNode)
        pending.emplace_back(parking, source);
      else
        return false;
    }
  }
  return true;
}

bool Program::isCodeUse(const Trace &trace, const Use &use) const {
  if (!code.wordAt(use.value))
    return false;
  if (use.kind <= Use::Kind::call)
    return true;
  // A compiler folds a constant index into an array's address, which can then point at any code.
  if (trace.usedAsMemory(use.value))
    return false;
  // In an output, an old entry may hold only a jump, while its symbol has followed the code.
  if (functionSymbols.contains(use.value) || (input && input->functionSymbols.contains(use.value)))
    return true;
  auto inside = [&](unsigned back) {
    NodeId before = nodeAt(use.value - back);
    return before != noNode && nodes[before].instruction->size > back;
  };
  return use.kind == Use::Kind::copy && !inside(4) && !inside(8) && !inside(12);
}

std::pair<StringRef, uint64_t> Program::symbolAt(uint64_t address) const {
  auto after = functionSymbols.upper_bound(address);
  if (after != functionSymbols.begin()) {
    const object::Symbol &symbol = *std::prev(after)->second;
    if (!symbol.size || address - symbol.address < symbol.size)
      return {symbol.name, symbol.address};
  }
  NodeId id = nodeAt(address);
  uint64_t entry = id == noNode ? address : nodes[functions[nodes[id].function].entry].address;
  return {"", std::min(entry, address)};
}

} // namespace restep::verify
