// What each stage may rely on. The tests and the fuzzer have this checked after every one.
#include "rewriter/state.h"

namespace restep::rewrite {
namespace {

using analysis::Block;
using analysis::BlockId;
using analysis::Pos;

/// Each returns the invariant that is broken, or null.
const char *checkGraph(const analysis::Program &program) {
  const analysis::Graph &graph = program.graph;
  BlockId id = 0;
  for (const analysis::CodeSection &section : program.text.sections)
    for (Pos at = section.begin; id < graph.blocks.size() && at < section.end; at = graph[id++].end)
      if (graph[id].begin != at || graph[id].end <= at || !program.text.starts[at])
        return "the blocks tile the code, and begin at instructions";
  for (id = 0; id < graph.blocks.size(); ++id) {
    bool leadsToDeadCode = false;
    if (graph[id].role == Block::Role::live && !graph[id].isRun())
      graph.forEachSuccessor(
          id, [&](BlockId next) { leadsToDeadCode |= graph[next].role == Block::Role::unreached; });
    if (leadsToDeadCode)
      return "whatever live code leads to has been reached";
  }
  return nullptr;
}

const char *checkFunction(const State &state, const edit::Function &function) {
  const analysis::Program &program = state.program;
  const analysis::Function &extent = function.extent;
  auto isOwnInstruction = [&](Pos at) {
    return at >= extent.begin && at < program.graph[extent.endBlock - 1].end &&
           program.text.starts[at];
  };
  if (!std::ranges::is_sorted(function.sites) ||
      !llvm::all_of(function.sites, [&](auto site) { return isOwnInstruction(site.at); }))
    return "a function's sites are its own instructions, in order";
  Pos reached = 0;
  for (const edit::Edit &edit : function.edits()) {
    if (edit.at < std::exchange(reached, edit.at + 1) || !isOwnInstruction(edit.at) ||
        (edit.replacedWords && edit.replacedWords != program.text.decode(edit.at).size))
      return "edits are in order, and each stands for one instruction of its function";
    unsigned words = 0;
    for (const isa::Inst &inst : function.codeOf(edit)) {
      isa::Inst decoded = isa::decode(reinterpret_cast<const uint8_t *>(inst.words.data()), 4);
      if (decoded.op != inst.op || decoded.size != inst.size || inst.lostBank)
        return "generated code decodes as it was meant";
      words += inst.size;
    }
    if (words != edit.words)
      return "an edit is as long as its code";
  }
  return nullptr;
}

const char *checkAddresses(const object::AddressMap &map) {
  std::vector<object::AddressMap::Run> runs = map.runs;
  auto overlap = [&](auto address, auto size) {
    return std::ranges::adjacent_find(runs, [&](const auto &first, const auto &second) {
             return first.*address + first.*size > second.*address;
           }) != runs.end();
  };
  using Run = object::AddressMap::Run;
  if (overlap(&Run::oldAddress, &Run::oldSize))
    return "the address map is in order of old address";
  for (auto [address, size] : map.pinned)
    runs.push_back({address, address, 0, size});
  std::ranges::sort(runs, {},
                    [](const Run &run) { return std::pair(run.newAddress, run.newSize); });
  return overlap(&Run::newAddress, &Run::newSize) ? "no two pieces of code share an address"
                                                  : nullptr;
}

} // namespace

Error checkInvariants(const State &state, StringRef stage) {
  const char *broken = state.functions.empty() ? checkGraph(state.program) : nullptr;
  for (const edit::Function &function : state.functions)
    broken = broken ? broken : checkFunction(state, function);
  if (!broken && state.changes)
    broken = checkAddresses(state.changes->addresses);
  return broken
             ? refuse("after the stage {0}, it no longer holds that {1}; this is a fault in restep",
                      stage, broken)
             : Error::success();
}

} // namespace restep::rewrite
