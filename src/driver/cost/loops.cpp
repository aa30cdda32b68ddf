// A loop runs from the target of a backward branch to the last such branch that can be reached
// from there. A cold block that merely jumps back to where it came from makes none.
#include "driver/cost/loops.h"

#include "driver/cost/samples.h"
#include "formats/dwarf/source_lines.h"

#include <llvm/BinaryFormat/ELF.h>

#include <set>

namespace restep::cost {
namespace {

using driver::LoopCode;
using object::CodeObject;
using verify::Range;

Bytes bytesIn(const CodeObject &object, Range range) {
  const object::Section *section = object.sectionAt(range.address);
  return section
             ? section->bytes.drop_front(range.address - section->address).take_front(range.size)
             : Bytes();
}

struct Branch {
  uint64_t end = 0;               ///< The address after it.
  std::optional<uint64_t> target; ///< Unset for a return and the like.
  bool fallsThrough = false;
};

std::vector<Branch> branchesIn(Bytes code, uint64_t address, Steps &steps) {
  std::vector<Branch> branches;
  std::optional<uint64_t> pc; // What s_get_pc_i64 and the additions after it have made.
  for (const Step *step : steps.allIn(code)) {
    address += step->size;
    StringRef name = step->mnemonic;
    if (name == "s_branch" || name.starts_with("s_cbranch"))
      branches.push_back({address, address + 4 * step->constant, name != "s_branch"});
    else if (name == "s_add_pc_i64")
      branches.push_back({address, address + static_cast<int32_t>(step->constant)});
    else if (name == "s_set_pc_i64" || name == "s_endpgm")
      branches.push_back({address, name == "s_endpgm" ? std::nullopt : pc});
    else if (name == "s_get_pc_i64")
      pc = address;
    else if (pc && (name == "s_add_nc_u64" || name == "s_add_co_u32"))
      *pc += static_cast<int32_t>(step->constant);
    else if (name != "s_add_co_ci_u32" && !step->isWait())
      pc.reset();
  }
  return branches;
}

/// The end of the loop that starts at `head`, or 0. `branches` are those from there on.
uint64_t endOfLoop(uint64_t head, ArrayRef<Branch> branches) {
  uint64_t end = 0;
  std::set<uint64_t> ahead = {head};
  for (const Branch &branch : branches) {
    if (ahead.empty())
      break;
    if (*ahead.begin() >= branch.end)
      continue;
    ahead.erase(ahead.begin(), ahead.lower_bound(branch.end));
    if (branch.target == head)
      end = branch.end;
    if (branch.target >= branch.end)
      ahead.insert(*branch.target);
    if (branch.fallsThrough)
      ahead.insert(branch.end);
  }
  return end;
}

class Modeller {
public:
  Modeller(const CodeObject &before, const CodeObject &after, const driver::Comparison &comparison)
      : before(before), after(after), comparison(comparison), sourceLines(before) {}

  ObjectLoops run() {
    std::map<uint64_t, StringRef> functions;
    for (const object::Kernel &kernel : before.kernels)
      functions.try_emplace(kernel.entry, kernel.name);
    for (const verify::Change &change : comparison.changes)
      functions.try_emplace(change.functionAddress, change.function);
    for (const auto *symbols : {&before.symbols, &before.dynamicSymbols})
      for (const object::Symbol &symbol : *symbols)
        if (symbol.type == llvm::ELF::STT_FUNC)
          functions.try_emplace(symbol.address, symbol.name);
    for (auto function = functions.begin(); function != functions.end(); ++function) {
      auto [address, name] = *function;
      uint64_t end =
          std::next(function) == functions.end() ? UINT64_MAX : std::next(function)->first;
      if (const object::Section *section = before.sectionAt(address); section && section->isCode())
        addFunction(name, address, bytesIn(before, {address, end - address}));
    }
    llvm::sort(result.loops, [](const Loop &a, const Loop &b) { return a.address < b.address; });
    return std::move(result);
  }

private:
  void addFunction(StringRef name, uint64_t address, Bytes code) {
    // Enough for deep nests, and it keeps the time linear.
    workLeft = (1 << 20) + 32 * code.size();
    std::vector<Branch> branches = branchesIn(code, address, steps);
    std::map<uint64_t, uint64_t> furthest;
    for (const Branch &branch : branches)
      if (branch.target >= address && branch.target < branch.end)
        furthest[*branch.target] = branch.end;

    std::vector<Range> spans;
    spans.reserve(furthest.size());
    for (auto [head, end] : furthest)
      spans.push_back({head, end - head});
    llvm::sort(spans, [](Range a, Range b) {
      return std::tie(a.size, a.address) < std::tie(b.size, b.address);
    });
    std::set<uint64_t> heads;
    for (Range span : spans) {
      auto from = [&](uint64_t at) {
        return std::ranges::upper_bound(branches, at, {}, &Branch::end) - branches.begin();
      };
      size_t first = from(span.address), last = from(span.address + span.size);
      if (!afford(last - first))
        continue;
      uint64_t end = endOfLoop(span.address, ArrayRef(branches).slice(first, last - first));
      if (!end || !afford(end - span.address))
        continue;
      addLoop({.function = name.str(),
               .functionAddress = address,
               .address = span.address,
               .bytes = end - span.address,
               .isInnermost = heads.lower_bound(span.address) == heads.lower_bound(end)});
      heads.insert(span.address);
    }
  }

  bool afford(uint64_t work) {
    bool fits = work <= workLeft;
    workLeft -= fits ? work : 0;
    result.skipped += !fits;
    return fits;
  }

  template <typename Item, typename Address>
  static ArrayRef<Item> within(const Loop &loop, const std::vector<Item> &items, Address address) {
    auto first = std::ranges::lower_bound(items, loop.address, {}, address);
    auto last = std::ranges::lower_bound(items, loop.address + loop.bytes, {}, address);
    return ArrayRef(items).slice(first - items.begin(), last - first);
  }

  void addLoop(Loop loop) {
    LoopCode code{bytesIn(before, {loop.address, loop.bytes}).vec()};
    for (const verify::Change &change :
         within(loop, comparison.changes,
                [](const verify::Change &each) { return each.before.address; })) {
      if (change.before.address == loop.address && !change.before.size && isOutside(change))
        continue;
      LoopCode::Edit &edit = code.edits.emplace_back(change.before.address - loop.address,
                                                     change.before.size, ByteVector(), change.rule);
      for (Range range : change.after)
        llvm::append_range(edit.code, bytesIn(after, range));
      loop.added.add(edit, bytesIn(before, change.before), steps);
    }
    for (const rewrite::Site &site :
         within(loop, comparison.findings.sites, &rewrite::Site::address))
      loop.lostMulticasts += losesMulticast(site.rule);

    LoopModel model(code, steps);
    if (code.edits.empty() && !loop.lostMulticasts && !model.matrices)
      return;
    loop.instructions = model.instructions;
    loop.matrices = model.matrices;
    loop.cycles = model.cycles();
    loop.shares = model.split();
    // The last instruction, the branch, belongs to the loop's own statement.
    loop.source = sourceLines.at(loop.address + loop.bytes - 4);
    if (loop.source.empty())
      loop.source = sourceLines.at(loop.address);
    if (!code.edits.empty() || loop.lostMulticasts || !loop.shares.empty())
      result.loops.push_back(std::move(loop));
  }

  /// Whether code that was inserted at a loop's head runs only on the way in: then a branch leads
  /// back to just after it.
  bool isOutside(const verify::Change &change) {
    if (change.after.size() != 1)
      return false;
    uint64_t next = change.after[0].address + change.after[0].size;
    Bytes code = bytesIn(after, {next, 4 << 15});
    for (size_t at = 0; at + 4 <= code.size(); at += 4)
      if (branchesBackBy(load<uint32_t>(&code[at]), at))
        return true;
    return false;
  }

  const CodeObject &before, &after;
  const driver::Comparison &comparison;
  object::SourceLines sourceLines;
  Steps steps;
  ObjectLoops result;
  uint64_t workLeft = 0;
};

} // namespace

Expected<ObjectLoops> modelLoops(const driver::Comparison &comparison) {
  TRY_ASSIGN(CodeObject before, CodeObject::parse(comparison.before));
  TRY_ASSIGN(CodeObject after, CodeObject::parse(comparison.after));
  ObjectLoops loops = Modeller(before, after, comparison).run();
  loops.location = comparison.location;
  return loops;
}

bool isWorse(const Cycles &first, const Cycles &second) {
  return std::pair(first.excess(), first.rewritten - first.b0) >
         std::pair(second.excess(), second.rewritten - second.b0);
}

} // namespace restep::cost
