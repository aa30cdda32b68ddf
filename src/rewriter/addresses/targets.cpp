#include "rewriter/addresses/targets.h"

#include "rewriter/addresses/origins.h"
#include "rewriter/dataflow/convention.h"
#include "support/parallel.h"

#include <llvm/ADT/DenseMap.h>

#include <bitset>

namespace restep::analysis {
namespace {

using isa::Class;

/// An answer that has not settled after this many passes is given up as unknown.
constexpr unsigned passLimit = 32;

using ScalarSet = std::bitset<isa::code::zero>;

/// What the code reachable from a callee's entry does, short of the calls that it makes.
struct Callee {
  ScalarSet written;
  llvm::SmallVector<uint32_t, 2> transfers;
  /// With all that it calls in turn.
  ScalarSet clobbered;
};

class Resolver {
public:
  Resolver(const Text &text, const PcReads &pcReads, Graph &graph)
      : text(text), pcReads(pcReads), graph(graph), origins(graph.transfers.size()),
        callees(graph.blocks.size()), budget(int64_t{text.limit()} * 4 + (1 << 20)) {}

  /// Returns whether it found a target that the graph lacked.
  bool findOrigins(unsigned jobs) {
    // Which walks a spent budget cuts short must not depend on the threads.
    if (!walkBack(jobs) && jobs != 1)
      walkBack(1);
    bool grew = isReshaped = jumpsGrew = false;
    for (size_t index = 0; index < origins.size(); ++index) {
      Transfer &transfer = graph.transfers[index];
      const Block &block = graph[transfer.block];
      if (!isIndirect(block))
        continue;
      Origins &found = origins[index];
      transfer.computed = found.computed;
      transfer.literal = found.literal;
      transfer.unknown = found.unknown || found.computed ||
                         graph.lastEventOf(transfer.block).op == isa::Op::s_rfe_i64;
      transfer.reused = found.reused;
      transfer.viaTable = found.viaTable;
      llvm::sort(found.addresses);
      found.addresses.erase(llvm::unique(found.addresses), found.addresses.end());
      transfer.outsideTargets = 0;
      for (uint64_t address : found.addresses) {
        BlockId target = graph.blockStarting(text.wordAt(address));
        if (target != noBlock && graph[target].isCode()) {
          bool isNew = addTarget(transfer, target);
          grew |= isNew;
          isReshaped |= isNew && (!block.calls() || !graph.isEntry(target));
        } else {
          ++transfer.outsideTargets;
          transfer.unknown = true;
        }
      }
    }
    unsigned pass = 0;
    for (; pass < passLimit && inheritTargets(); ++pass)
      grew = true;
    for (size_t index = 0; pass == passLimit && index < origins.size(); ++index)
      graph.transfers[index].unknown |= !origins[index].sameAs.empty();
    return grew;
  }

  void settle() {
    for (size_t index = 0; index < origins.size(); ++index)
      judgeEntries(index, /*withUnseenCallers=*/false);
    unsigned pass = 0;
    while (pass < passLimit && weaken())
      ++pass;
    // What other callers may pass has no bearing on what survives the calls that we know.
    for (size_t index = 0; index < origins.size(); ++index) {
      judgeEntries(index, /*withUnseenCallers=*/true);
      graph.transfers[index].unknown |= pass == passLimit && !origins[index].crossings.empty();
    }
  }

  /// Whether the last pass found a new way into some block, which the walks have yet to take.
  bool isReshaped = false;
  /// Whether it found a target for anything but a call.
  bool jumpsGrew = false;

private:
  static bool isIndirect(const Block &block) { return block.isCode() && block.exit != Class::call; }

  /// Returns whether all walks together kept within their budget.
  bool walkBack(unsigned jobs) {
    constexpr size_t batch = 16;
    const int64_t steps = int64_t{text.limit()} * 16 + (1 << 22);
    size_t batches = llvm::divideCeil(origins.size(), batch);
    std::vector<OriginFinder> finders(workersFor(batches, jobs), {text, pcReads, graph, steps});
    parallelDo(batches, jobs, [&](size_t first, unsigned worker) {
      for (size_t index = first * batch; index < std::min(origins.size(), (first + 1) * batch);
           ++index) {
        const Transfer &transfer = graph.transfers[index];
        if (const Block &block = graph[transfer.block]; isIndirect(block))
          origins[index] = finders[worker].find(transfer.at, block.calls());
      }
    });
    int64_t spent = 0;
    for (const OriginFinder &finder : finders)
      spent += steps - finder.budget;
    return spent < steps;
  }

  bool addTarget(Transfer &transfer, BlockId target) {
    auto place = std::ranges::lower_bound(transfer.targets, target);
    if (place != transfer.targets.end() && *place == target)
      return false;
    transfer.targets.insert(place, target);
    jumpsGrew |= !graph[transfer.block].calls();
    return true;
  }

  bool inheritTargets() {
    bool grew = false;
    for (size_t index = 0; index < origins.size(); ++index)
      for (uint32_t earlier : origins[index].sameAs)
        if (earlier != index)
          for (BlockId target : graph.transfers[earlier].targets)
            grew |= addTarget(graph.transfers[index], target);
    return grew;
  }

  /// A jump to what was in the link register on entry is a return.
  void judgeEntries(size_t index, bool withUnseenCallers) {
    Transfer &transfer = graph.transfers[index];
    for (auto [entry, reg] : origins[index].entries) {
      bool returns =
          !graph[transfer.block].calls() && linkRegisterOf(entry) == (reg & ~1U) &&
          !(withUnseenCallers && graph[entry].isOpen && (reg & ~1U) != convention::returnAddress);
      (returns ? transfer.returns : transfer.unknown) = true;
    }
  }

  std::optional<unsigned> linkRegisterOf(BlockId entry) {
    auto [known, added] = linkRegisters.try_emplace(entry);
    if (!added || graph[entry].startsKernel)
      return known->second;
    std::optional<unsigned> link;
    if (graph.callersOf(entry).empty())
      link = convention::returnAddress;
    for (uint32_t caller : graph.callersOf(entry)) {
      unsigned used = text.decode(graph.transfers[caller].at).operand(0).code;
      if (link.value_or(used) != used)
        return std::nullopt;
      link = used;
    }
    return known->second = link;
  }

  /// Returns whether any answer became weaker.
  bool weaken() {
    bool changed = false;
    lostIn.assign(graph.transfers.size(), std::nullopt);
    size_t known = order.size();
    for (size_t index = order.size(); index--;)
      changed |= addNestedClobbers(index);
    for (size_t index = 0; index < origins.size(); ++index) {
      Transfer &transfer = graph.transfers[index];
      bool unknown = transfer.unknown, computed = transfer.computed;
      for (uint32_t earlier : origins[index].sameAs)
        computed |= graph.transfers[earlier].computed;
      for (const auto &[call, registers] : origins[index].crossings) {
        if (unknown)
          break;
        // Whatever this misses of the present pass, there will be another.
        const ScalarSet &lost =
            lostIn[call] ? *lostIn[call] : lostIn[call].emplace(clobberedBy(graph.transfers[call]));
        unknown = lost[registers.code] || lost[registers.end() - 1];
      }
      changed |= unknown != transfer.unknown || computed != transfer.computed;
      transfer.unknown = unknown;
      transfer.computed = computed;
    }
    return changed || order.size() != known;
  }

  ScalarSet clobberedBy(const Transfer &transfer) {
    ScalarSet lost;
    if (transfer.unknown)
      return lost.set();
    for (BlockId target : transfer.targets)
      lost |= order[calleeAt(target)].clobbered;
    return lost;
  }

  bool addNestedClobbers(size_t index) {
    ScalarSet lost = order[index].clobbered;
    for (uint32_t inner : llvm::to_vector(order[index].transfers)) {
      const Transfer &transfer = graph.transfers[inner];
      if (graph[transfer.block].calls() || transfer.unknown)
        lost |= clobberedBy(transfer);
    }
    return std::exchange(order[index].clobbered, lost) != lost;
  }

  size_t calleeAt(BlockId entry) {
    if (!callees[entry]) {
      order.push_back(summarise(entry));
      callees[entry] = order.size();
    }
    return callees[entry] - 1;
  }

  Callee summarise(BlockId entry) {
    Callee callee;
    llvm::SmallVector<BlockId> pending = {entry};
    llvm::SmallDenseSet<BlockId> seen = {entry};
    while (!pending.empty() && !callee.written.all()) {
      BlockId id = pending.pop_back_val();
      const Block &block = graph[id];
      budget -= block.end - block.begin;
      if (budget < 0 || block.exit == Class::invalid ||
          (block.branches() && block.target == noBlock))
        callee.written.set();
      for (Pos at = block.begin; (at = text.sgprWriters.next(at, block.end)) < block.end; ++at)
        addWrites(text.decode(at), callee.written);
      if (block.hasTransfer())
        callee.transfers.push_back(block.target);
      graph.forEachSuccessor(id, [&](BlockId next) {
        if (seen.insert(next).second)
          pending.push_back(next);
      });
    }
    callee.clobbered = callee.written;
    return callee;
  }

  static void addWrites(const isa::Inst &inst, ScalarSet &written) {
    for (const isa::Operand &result : isa::scalarResultsOf(inst))
      for (unsigned code = result.code; code < std::min<size_t>(result.end(), written.size());
           ++code)
        written.set(code);
  }

  const Text &text;
  const PcReads &pcReads;
  Graph &graph;
  std::vector<Origins> origins;
  llvm::DenseMap<BlockId, std::optional<unsigned>> linkRegisters;
  ZeroedArray<uint32_t> callees; ///< For each block, an index into `order`, from 1.
  std::vector<Callee> order;
  std::vector<std::optional<ScalarSet>> lostIn; ///< For each call.
  int64_t budget;
};

} // namespace

void resolveTargets(const Text &text, const PcReads &pcReads, Graph &graph, unsigned jobs) {
  Resolver resolver(text, pcReads, graph);
  unsigned pass = 0;
  do {
    if (resolver.findOrigins(jobs))
      resolver.jumpsGrew ? graph.link(jobs) : graph.linkCalls();
  } while (resolver.isReshaped && ++pass < passLimit);
  resolver.settle();
  if (pass == passLimit)
    for (Transfer &transfer : graph.transfers)
      transfer.unknown = transfer.computed = true;
}

} // namespace restep::analysis
