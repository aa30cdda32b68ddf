// What a rewrite costs each kernel and function.
#include "rewriter/state.h"
#include "support/parallel.h"

namespace restep::rewrite {
namespace {

using analysis::Owner;
using analysis::Pos;
using analysis::Program;
using rules::Rule;

bool isWait(const isa::Inst &inst) {
  for (unsigned counter = 0; counter < isa::counterCount; ++counter)
    if (inst.family() == isa::Family::sopp && isa::drains(inst, static_cast<isa::Counter>(counter)))
      return true;
  return false;
}

/// What has been added from the start of a function up to and including an edit.
struct Total {
  Pos at = 0;
  int64_t instructions = 0, words = 0;
  uint32_t waits = 0, nops = 0, multicasts = 0;
};

std::vector<Total> totalsOf(const edit::Function &function, const Owner &owner) {
  std::vector<Total> totals(1);
  auto site = std::ranges::lower_bound(function.sites, owner.begin, {}, &edit::Site::at);
  for (const edit::Edit &edit : function.editsIn(owner.begin, owner.end)) {
    if (edit.isSwap())
      continue;
    Total total = totals.back();
    total.at = edit.at;
    total.instructions += int64_t{edit.count} - (edit.replacedWords != 0);
    total.words += int64_t{edit.words} - edit.replacedWords;
    for (const isa::Inst &inst : function.codeOf(edit)) {
      total.waits += isWait(inst);
      total.nops += inst.op == isa::Op::v_nop;
    }
    for (; site != function.sites.end() && site->at <= edit.at; ++site)
      total.multicasts += site->rule == Rule::clusterLoad || site->rule == Rule::tensorMask;
    totals.push_back(total);
  }
  return totals;
}

/// A loop runs from the target of a backward branch to the last such branch.
std::vector<LoopCost> loopCostsOf(const Program &program, const Owner &owner,
                                  ArrayRef<Total> totals) {
  const analysis::Graph &graph = program.graph;
  auto before = [&](Pos at) {
    return std::ranges::lower_bound(totals.begin() + 1, totals.end(), at, {}, &Total::at) - 1;
  };
  std::vector<LoopCost> loops;
  for (analysis::BlockId id = graph.blockAt(owner.begin);
       id < graph.blocks.size() && graph[id].begin <= totals.back().at; ++id) {
    Pos end = 0;
    for (analysis::BlockId from : graph.predecessors[id])
      if (from >= id && graph[from].begin < owner.end)
        end = std::max(end, graph[from].end);
    if (!end)
      continue;
    const Total *first = before(graph[id].begin), *last = before(end);
    if (last->instructions > first->instructions)
      loops.push_back({uint64_t{graph[id].begin - owner.begin} * 4,
                       uint32_t(last->instructions - first->instructions),
                       last->waits - first->waits, last->nops - first->nops,
                       last->multicasts - first->multicasts});
  }
  return loops;
}

void addResources(const object::Kernel &kernel, const object::ObjectChanges::Resources &declared,
                  FunctionCost &cost) {
  auto grown = [](unsigned before, unsigned needed) {
    return Change{before, std::max(before, needed)};
  };
  cost.vgprs = grown(analysis::declaredVgprs(kernel), declared.vgprs);
  cost.sgprs = grown(kernel.metadata ? kernel.metadata->sgprs : 0, declared.sgprs);
  cost.scratchBytes = grown(kernel.descriptor.scratchBytes, declared.scratchBytes);
  Change allocated = grown(kernel.descriptor.vgprs(), declared.vgprs);
  cost.waves = {analysis::wavesOf(kernel, allocated.before),
                analysis::wavesOf(kernel, allocated.after)};
}

/// Merges in the kernels that have no site, but grew for a callee.
void addGrownKernels(const Program &program, const object::ObjectChanges &changes,
                     std::vector<Owner> &owners, Findings &findings) {
  std::vector<Owner> merged;
  std::vector<FunctionSites> functions;
  std::vector<uint32_t> newIndex;
  auto takeUpTo = [&](Pos limit) {
    while (newIndex.size() < owners.size() && owners[newIndex.size()].begin <= limit) {
      merged.push_back(owners[newIndex.size()]);
      functions.push_back(std::move(findings.functions[newIndex.size()]));
      newIndex.push_back(merged.size() - 1);
    }
  };
  for (const analysis::CodeSymbol &symbol : program.text.symbols) {
    takeUpTo(symbol.begin);
    if (symbol.kind != analysis::CodeSymbol::Kind::kernel ||
        (!merged.empty() && merged.back().begin == symbol.begin))
      continue;
    FunctionCost cost;
    addResources(program.text.object->kernels[symbol.kernel], changes.kernels[symbol.kernel], cost);
    if (llvm::any_of(std::array{cost.vgprs, cost.sgprs, cost.scratchBytes},
                     [](Change c) { return c.after > c.before; })) {
      merged.push_back(program.ownerOf(symbol.begin));
      functions.push_back({symbol.name.str(), program.text.addressOf(symbol.begin), true});
    }
  }
  takeUpTo(analysis::noPos);
  for (Site &site : findings.sites)
    site.function = newIndex[site.function];
  owners = std::move(merged);
  findings.functions = std::move(functions);
}

} // namespace

Error measureCosts(State &state) {
  const Program &program = state.program;
  const object::ObjectChanges &changes = *state.changes;
  const std::vector<layout::Overhead> &overheads = state.overheads;
  std::vector<Owner> &owners = state.owners;
  Costs &costs = state.result.costs;
  addGrownKernels(program, changes, owners, state.result.findings);
  for (const edit::Function &function : state.functions)
    for (auto [rule, added] : function.addedByRule)
      costs.instructionsByRule[static_cast<size_t>(rule)] += added;
  for (const layout::Overhead &overhead : overheads)
    costs.instructionsByRule[static_cast<size_t>(Rule::addPc)] += overhead.instructionsForAddPc;

  costs.functions.resize(owners.size());
  parallelDo(owners.size(), state.options.jobs, [&](size_t index, unsigned) {
    const Owner &owner = owners[index];
    FunctionCost &cost = costs.functions[index];
    uint32_t function = program.functionIndexAt(owner.begin);
    std::vector<Total> totals = totalsOf(state.functions[function], owner);
    // Where several symbols share a function, the first is charged for its layout.
    bool isFirst = !index || program.functionIndexAt(owners[index - 1].begin) != function;
    layout::Overhead overhead = isFirst ? overheads[function] : layout::Overhead{};
    cost.instructions = totals.back().instructions + overhead.instructions;
    cost.bytes = (totals.back().words + overhead.words) * 4;
    if (totals.size() > 1)
      cost.loops = loopCostsOf(program, owner, totals);

    if (owner.isKernel()) {
      addResources(program.text.object->kernels[owner.symbol->kernel],
                   changes.kernels[owner.symbol->kernel], cost);
    } else {
      const analysis::Resources &needs = state.needs[function];
      cost.vgprs.after = needs.vgprs;
      cost.sgprs.after = needs.sgprs;
      cost.scratchBytes.after = std::max(needs.scratchBytes, needs.stackBytes);
    }
  });
  return Error::success();
}

} // namespace restep::rewrite
