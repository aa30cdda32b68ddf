// The relocate layout: edits go inline, and code moves to make room.
//
// Each function is planned on its own (routes.h), then all are given addresses (placement.h), and
// only then written (emit.h). Data never moves, and nor does any address that may escape (pins.h).
#include "rewriter/cfg/reachability.h"
#include "rewriter/isa/encode.h"
#include "rewriter/layout/relocate/emit.h"
#include "rewriter/layout/relocate/relocations.h"
#include "support/parallel.h"

namespace restep::layout {
namespace {

using analysis::batchWords;
using analysis::CodeSection;
using analysis::Function;
using Run = object::AddressMap::Run;

using Item = Placement::Item;

class Relocator {
public:
  explicit Relocator(const Job &job)
      : job(job), text(job.program.text), graph(job.program.graph),
        functions(job.program.functions.all), pins(job) {
    placement.functions.resize(functions.size());
    placement.blockOffsets = ZeroedArray<uint32_t>(graph.blocks.size());
  }

  Expected<object::ObjectChanges> run() {
    std::vector<uint32_t> unplanned(functions.size());
    std::iota(unplanned.begin(), unplanned.end(), 0);
    // Lengthening a call moves others. Each round is less optimistic, so that there are few.
    for (int64_t reach : {0x20000 - 4, 0x10000, 0}) {
      TRY(plan(unplanned));
      placement.place(job, pins.blocks);
      TRY_ASSIGN(unplanned, lengthenCalls(reach));
      if (unplanned.empty())
        return write();
    }
    TRY(plan(unplanned));
    placement.place(job, pins.blocks);
    return write();
  }

private:
  FunctionPlan planOf(uint32_t function) {
    return {job, function, placement.blockOffsets, placement.functions[function].routes};
  }

  /// Cuts a list into ranges of about equal work.
  template <typename T> static std::vector<ArrayRef<T>> batchesOf(ArrayRef<T> list, auto wordsOf) {
    std::vector<ArrayRef<T>> batches;
    while (!list.empty()) {
      size_t count = 0;
      for (uint64_t words = 0; count < list.size() && words < batchWords; ++count)
        words += wordsOf(list[count]);
      batches.push_back(list.take_front(count));
      list = list.drop_front(count);
    }
    return batches;
  }

  Error plan(ArrayRef<uint32_t> list) {
    std::vector<ArrayRef<uint32_t>> batches = batchesOf(
        list, [&](uint32_t index) { return functions[index].end - functions[index].begin; });
    return parallelFor(batches.size(), job.jobs, [&](size_t batch, unsigned) -> Error {
      FarJumps farJumps(job.program, job.headrooms, job.needs);
      for (uint32_t function : batches[batch]) {
        TRY_ASSIGN(placement.functions[function].words, planOf(function).plan(farJumps));
      }
      return Error::success();
    });
  }

  /// If some call between functions is out of reach, lengthens all that go further than `reach`.
  /// Returns the functions that have to be planned again.
  Expected<std::vector<uint32_t>> lengthenCalls(int64_t reach) {
    std::vector<std::pair<BlockId, int64_t>> calls;
    for (const analysis::Transfer &call : graph.transfers) {
      const analysis::Block &block = graph[call.block];
      const Routes *routes = placement.functions[block.function].routes.get();
      if (block.exit != isa::Class::call || !block.isCode() || call.targets.empty() ||
          graph[call.targets[0]].function == block.function ||
          (routes && routes->farJumps.contains(call.block)) ||
          text.relocationIn(call.at, call.at + 1))
        continue;
      // The call lies somewhere between the start of its block and that of the next.
      const Placement::Function &caller = placement.functions[block.function];
      bool isLast = call.block + 1 == functions[block.function].endBlock;
      int64_t target = placement.addressOf(job, graph[call.targets[0]].begin);
      int64_t from = placement.addressOf(job, block.begin);
      int64_t to = isLast ? caller.address + uint64_t{caller.words} * 4
                          : placement.addressOf(job, block.end);
      calls.emplace_back(call.block, std::max(std::abs(target - from), std::abs(target - to)));
    }

    std::vector<uint32_t> changed;
    if (llvm::all_of(calls, [](auto call) { return isa::branchReaches(call.second); }))
      return changed;
    for (auto [block, distance] : calls) {
      if (distance <= reach)
        continue;
      TRY(planOf(graph[block].function).lengthenCall(block));
      if (changed.empty() || changed.back() != graph[block].function)
        changed.push_back(graph[block].function);
    }
    return changed;
  }

  /// Part of an area, for one thread to emit.
  struct Batch {
    size_t area = 0;
    ArrayRef<Item> items;
    uint64_t end = 0; ///< Of the last item's padding.
    Splices out;
    std::vector<Run> runs;
  };

  /// Decides the jumps at the old addresses of moved code, and lists them in `changes`.
  Error makeEntryJumps(object::ObjectChanges &changes) {
    FarJumps farJumps(job.program, job.headrooms, job.needs);
    for (const Placement::Area &area : placement.areas) {
      for (const Item &item : area.items) {
        if (item.function != Item::noFunction)
          continue;
        TRY_ASSIGN(Words words, pins.jumpFor(item, placement, farJumps));
        const analysis::Block &block = graph[item.pinned];
        const auto bytes = static_cast<uint32_t>(words.size() * 4);
        job.overheads[block.function].words += words.size();
        changes.addresses.pinned.emplace_back(item.address, bytes);
        changes.addresses.detours.push_back({item.address, item.address, 0, bytes});
        // The name is for whichever of the two the function's own symbol does not mark.
        analysis::Owner owner = job.program.ownerOf(block.begin);
        std::string name = job.program.nameOf(owner);
        if (!text.object->relocatable)
          changes.addedSymbols.push_back({name + analysis::entrySuffix.str(), item.address, bytes});
        else if (owner.begin == block.begin)
          changes.addedSymbols.push_back({name + analysis::trampolineSuffix.str(),
                                          placement.addressOf(job, block.begin),
                                          newBytesOf(owner)});
        entryJumps[item.pinned] = std::move(words);
      }
    }

    return Error::success();
  }

  uint64_t newBytesOf(const analysis::Owner &owner) const {
    uint32_t index = job.program.functionIndexAt(owner.begin);
    const Placement::Function &placed = placement.functions[index];
    return (owner.end < functions[index].end ? placement.addressOf(job, owner.end)
                                             : placed.address + uint64_t{placed.words} * 4) -
           placement.addressOf(job, owner.begin);
  }

  Error emit(Batch &batch) {
    for (const Item &item : batch.items) {
      const uint64_t next = &item == &batch.items.back() ? batch.end : (&item)[1].address;
      if (item.function == Item::noFunction) {
        const Words &jump = entryJumps.at(item.pinned);
        batch.out.add(jump);
        batch.out.fill(isa::codeEndWord, (next - item.address) / 4 - jump.size());
        continue;
      }
      const size_t firstRun = batch.runs.size();
      TRY(emitFunction(job, placement, pins, item.function, batch.out, batch.runs));
      const Function &function = functions[item.function];
      uint32_t gap = next - item.end();
      uint32_t oldGap = (graph[function.endBlock - 1].end - function.end) * 4;
      uint32_t kept = std::min(gap, oldGap) / 4;
      batch.out.copy(function.end, function.end + kept);
      batch.out.fill(isa::codeEndWord, gap / 4 - kept);
      if (oldGap)
        batch.runs.push_back({text.addressOf(function.end), item.end(), oldGap, gap});
      runsOf[item.function] = {&batch, firstRun, batch.runs.size()};
    }
    return Error::success();
  }

  Expected<object::ObjectChanges> write() {
    object::ObjectChanges changes;
    pins.followMovedCode(placement);
    TRY(makeEntryJumps(changes));

    std::vector<Batch> batches;
    for (auto [index, area] : llvm::enumerate(placement.areas))
      for (ArrayRef<Item> items : batchesOf<Item>(area.items, std::mem_fn(&Item::words)))
        batches.push_back({index, items,
                           &items.back() == &area.items.back() ? area.end : items.end()->address,
                           Splices(text)});
    runsOf.resize(functions.size());
    TRY(parallelFor(batches.size(), job.jobs,
                    [&](size_t index, unsigned) { return emit(batches[index]); }));

    for (const CodeSection &section : text.sectionsByAddress)
      changes.code.push_back({section.index});
    size_t runs = 0;
    for (Batch &batch : batches) {
      Image &image =
          batch.area < changes.code.size() ? changes.code[batch.area].contents : changes.appended;
      image.padTo(batch.items[0].address - placement.areas[batch.area].address);
      std::move(batch.out).appendTo(image);
      runs += batch.runs.size();
    }
    changes.addresses.runs.reserve(runs);
    for (const CodeSection &section : text.sectionsByAddress)
      for (uint32_t index = job.program.functionIndexAt(section.begin),
                    last = job.program.functionIndexAt(section.end - 1);
           index <= last; ++index)
        if (auto [batch, begin, end] = runsOf[index]; begin < end)
          llvm::append_range(changes.addresses.runs,
                             ArrayRef(batch->runs).slice(begin, end - begin));
    TRY(moveRelocations(job.program, pins, changes));
    return changes;
  }

  const Job &job;
  const analysis::Text &text;
  const analysis::Graph &graph;
  const std::vector<Function> &functions;
  Placement placement;
  Pins pins;
  llvm::DenseMap<BlockId, Words> entryJumps;
  /// For each function, its share of a batch's runs.
  std::vector<std::tuple<const Batch *, size_t, size_t>> runsOf;
};

} // namespace

Expected<object::ObjectChanges> relocate(const Job &job) { return Relocator(job).run(); }

} // namespace restep::layout
