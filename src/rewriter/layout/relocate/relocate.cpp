// The relocate layout.
//
// Functions keep their order, and each stays at its address unless the one before has grown into
// it. Data cannot move, so from the first function that no longer fits in its section, the rest go
// to a new last segment.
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

/// A code section, or the appended segment.
struct Area {
  uint64_t address = 0, end = 0;
  std::vector<uint32_t> functions;
};

class Relocator {
public:
  explicit Relocator(const Job &job)
      : job(job), text(job.program.text), graph(job.program.graph),
        functions(job.program.functions.all) {
    placement.functions.resize(functions.size());
    placement.blockOffsets = ZeroedArray<uint32_t>(graph.blocks.size());
  }

  Expected<object::ObjectChanges> run() {
    std::vector<uint32_t> unplanned(functions.size());
    std::iota(unplanned.begin(), unplanned.end(), 0);
    // Lengthening a call moves others. Each round is less optimistic, so that there are few.
    for (int64_t reach : {0x20000 - 4, 0x10000, 0}) {
      TRY(plan(unplanned));
      place();
      TRY_ASSIGN(unplanned, lengthenCalls(reach));
      if (unplanned.empty())
        return write();
    }
    TRY(plan(unplanned));
    place();
    return write();
  }

private:
  FunctionPlan planOf(uint32_t function) {
    return {job, function, placement.blockOffsets, placement.functions[function].routes};
  }

  /// Cuts a list of functions into ranges of about equal work.
  std::vector<ArrayRef<uint32_t>> batchesOf(ArrayRef<uint32_t> list) const {
    std::vector<ArrayRef<uint32_t>> batches;
    while (!list.empty()) {
      size_t count = 0;
      for (uint64_t words = 0; count < list.size() && words < batchWords; ++count)
        words += functions[list[count]].end - functions[list[count]].begin;
      batches.push_back(list.take_front(count));
      list = list.drop_front(count);
    }
    return batches;
  }

  Error plan(ArrayRef<uint32_t> list) {
    std::vector<ArrayRef<uint32_t>> batches = batchesOf(list);
    return parallelFor(batches.size(), job.jobs, [&](size_t batch, unsigned) -> Error {
      FarJumps farJumps(job.program, job.headrooms, job.needs);
      for (uint32_t function : batches[batch]) {
        TRY_ASSIGN(placement.functions[function].words, planOf(function).plan(farJumps));
      }
      return Error::success();
    });
  }

  /// The first address from `cursor` on that keeps the function's kernels aligned.
  uint64_t alignedFor(const Function &function, uint64_t cursor) const {
    bool hasKernel =
        llvm::any_of(text.symbolsIn(function.begin, function.end), [](const auto &symbol) {
          return symbol.kind == analysis::CodeSymbol::Kind::kernel;
        });
    return hasKernel ? cursor + (text.addressOf(function.begin) - cursor) % kernelAlignment
                     : cursor;
  }

  void place() {
    areas.clear();
    Area appended{object::appendAddress(*text.object)};
    appended.end = appended.address;
    for (const CodeSection &section : text.sectionsByAddress) {
      Area &area = areas.emplace_back(Area{section.address, section.address});
      uint32_t first = job.program.functionIndexAt(section.begin);
      uint32_t last = job.program.functionIndexAt(section.end - 1);
      uint64_t limit = object::growthLimit(*text.object, section.index);
      uint64_t oldEnd = section.address + uint64_t{section.end - section.begin} * 4;
      uint64_t oldTail = uint64_t{section.end - functions[last].end} * 4;
      uint64_t tail = std::min(tailBytes, oldTail);

      for (uint32_t index = first; index <= last; ++index) {
        Placement::Function &placed = placement.functions[index];
        placed.address = alignedFor(functions[index],
                                    std::max(area.end, text.addressOf(functions[index].begin)));
        bool fits = appended.functions.empty() &&
                    placed.address + uint64_t{placed.words} * 4 + tail <= limit;
        Area &home = fits ? area : appended;
        if (!fits)
          placed.address = alignedFor(functions[index], appended.end);
        home.end = placed.address + uint64_t{placed.words} * 4;
        home.functions.push_back(index);
      }
      if (area.end + oldTail > oldEnd || (!appended.functions.empty() && area.end > area.address))
        area.end =
            std::min(limit & ~uint64_t{3}, llvm::alignTo(area.end, tailAlignment) + tailBytes);
      if (appended.functions.empty())
        area.end = std::max(area.end, oldEnd);
    }
    if (!appended.functions.empty())
      appended.end = llvm::alignTo(appended.end, tailAlignment) + tailBytes;
    areas.push_back(std::move(appended));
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

  /// Emits functions, each with the padding after it. `next` is where the last one's padding ends.
  Error emitBatch(ArrayRef<uint32_t> batch, uint64_t next, Splices &out,
                  std::vector<Run> &runs) const {
    for (auto [position, index] : llvm::enumerate(batch)) {
      TRY(emitFunction(job, placement, index, out, runs));
      const Function &function = functions[index];
      uint64_t end =
          placement.functions[index].address + uint64_t{placement.functions[index].words} * 4;
      uint32_t gap =
          (position + 1 < batch.size() ? placement.functions[batch[position + 1]].address : next) -
          end;
      uint32_t oldGap = (graph[function.endBlock - 1].end - function.end) * 4;
      uint32_t kept = std::min(gap, oldGap) / 4;
      out.copy(function.end, function.end + kept);
      out.fill(isa::codeEndWord, gap / 4 - kept);
      if (oldGap)
        runs.push_back({text.addressOf(function.end), end, oldGap, gap});
    }
    return Error::success();
  }

  Expected<object::ObjectChanges> write() {
    struct Work {
      size_t area;
      ArrayRef<uint32_t> functions;
      uint64_t next;
      Splices out;
      std::vector<Run> runs;
    };
    std::vector<Work> work;
    for (auto [index, area] : llvm::enumerate(areas)) {
      for (ArrayRef<uint32_t> batch : batchesOf(area.functions)) {
        bool isLast = batch.back() == area.functions.back();
        work.push_back({index, batch, isLast ? area.end : placement.functions[*batch.end()].address,
                        Splices(text)});
      }
    }
    TRY(parallelFor(work.size(), job.jobs, [&](size_t index, unsigned) {
      return emitBatch(work[index].functions, work[index].next, work[index].out, work[index].runs);
    }));

    object::ObjectChanges changes;
    for (const CodeSection &section : text.sectionsByAddress)
      changes.code.push_back({section.index});
    size_t runs = 0;
    for (const Work &part : work)
      runs += part.runs.size();
    changes.addresses.runs.reserve(runs);
    for (Work &part : work) {
      Image &image =
          part.area < changes.code.size() ? changes.code[part.area].contents : changes.appended;
      image.padTo(placement.functions[part.functions[0]].address - areas[part.area].address);
      std::move(part.out).appendTo(image);
      llvm::append_range(changes.addresses.runs, part.runs);
    }
    TRY(moveRelocations(job.program, changes));
    return changes;
  }

  const Job &job;
  const analysis::Text &text;
  const analysis::Graph &graph;
  const std::vector<Function> &functions;
  Placement placement;
  std::vector<Area> areas; ///< One for each code section by address, then the appended one.
};

} // namespace

Expected<object::ObjectChanges> relocate(const Job &job) { return Relocator(job).run(); }

} // namespace restep::layout
