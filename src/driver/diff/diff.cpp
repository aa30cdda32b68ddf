#include "driver/diff/diff.h"

#include "driver/report/listing.h"
#include "formats/dwarf/source_lines.h"
#include "rewriter/rewrite.h"
#include "support/text.h"
#include "target/occupancy.h"

#include <llvm/ADT/StringMap.h>

#include <fnmatch.h>

namespace restep::report {
namespace {

using object::CodeObject;

constexpr size_t contextLines = 2;

bool matches(const DiffFilter &filter, StringRef symbol) {
  if (filter.kernel.empty() || !fnmatch(filter.kernel.c_str(), symbol.str().c_str(), 0))
    return true;
  return llvm::any_of(std::array{NameForm::bare, NameForm::brief, NameForm::whole}, [&](auto form) {
    std::string name = displayName(symbol, form);
    return name == filter.kernel || !fnmatch(filter.kernel.c_str(), name.c_str(), 0) ||
           (form != NameForm::whole && name.ends_with("::" + filter.kernel));
  });
}

class Disassembler {
public:
  /// The addresses of the instructions in [begin, end).
  std::vector<uint64_t> starts(const CodeObject &object, uint64_t begin, uint64_t end,
                               size_t most = SIZE_MAX) {
    std::vector<uint64_t> addresses;
    Bytes code = codeAt(object, begin).take_front(end > begin ? end - begin : 0);
    for (size_t at = 0; at < code.size() && addresses.size() < most; at += instruction.size) {
      addresses.push_back(begin + at);
      decoder.decode(code.drop_front(at), instruction);
    }
    return addresses;
  }

  void append(std::vector<Line> &lines, const CodeObject &object, ArrayRef<uint64_t> addresses) {
    for (uint64_t address : addresses) {
      decoder.decode(codeAt(object, address), instruction);
      lines.push_back({address, decoder.text(instruction)});
    }
  }

  void append(std::vector<Line> &lines, const CodeObject &object, verify::Range range) {
    append(lines, object, starts(object, range.address, range.address + range.size));
  }

  std::string encoding(const CodeObject &object, uint64_t address) {
    decoder.decode(codeAt(object, address), instruction);
    std::string text;
    for (uint32_t word : ArrayRef(instruction.words).take_front(instruction.size / 4))
      text += llvm::formatv(" {0:X-8}", word);
    return text;
  }

private:
  mc::Decoder decoder;
  mc::Instruction instruction;
};

struct Resources {
  explicit Resources(const object::Kernel &kernel) {
    object::KernelMetadata metadata = kernel.metadata.value_or(object::KernelMetadata());
    vgprs = metadata.vgprs ? metadata.vgprs : kernel.descriptor.vgprs();
    sgprs = metadata.sgprs;
    scratchBytes = kernel.descriptor.scratchBytes;
    waves = occupancyOf(occupancy::gfx1250, {kernel.descriptor.vgprs(), sgprs,
                                             kernel.descriptor.ldsBytes, metadata.maxWorkgroupSize})
                .waves;
  }
  bool operator==(const Resources &) const = default;

  unsigned vgprs = 0, sgprs = 0, scratchBytes = 0, waves = 0;
};

/// The rewrite that makes exactly `after`, if this version of restep has one.
std::optional<rewrite::Rewritten> reproduce(Bytes before, Bytes after) {
  for (E5m3Reading e5m3 : {E5m3Reading::magnitude, E5m3Reading::clamp}) {
    for (rewrite::Layout layout : {rewrite::Layout::relocate, rewrite::Layout::preserve}) {
      auto result = llvm::expectedToOptional(
          rewrite::rewriteObject(before, {.layout = layout, .e5m3 = e5m3}));
      if (result && result->output && result->output->size() == after.size() &&
          Bytes(result->output->toBytes()) == after)
        return result;
    }
  }
  return std::nullopt;
}

class Describer {
public:
  Describer(const CodeObject &before, const CodeObject &after, const DiffFilter &filter)
      : before(before), after(after), filter(filter), sourceLines(before) {
    for (const auto *symbols : {&before.symbols, &before.dynamicSymbols})
      for (const object::Symbol &symbol : *symbols)
        if (symbol.size && !codeAt(before, symbol.address).empty())
          functionEnds[symbol.address] = symbol.address + symbol.size;
  }

  ObjectDiff describe(driver::Comparison &comparison, std::vector<cost::Loop> loops) {
    ObjectDiff diff{comparison.location, {}, std::move(comparison.verified)};
    for (ArrayRef<verify::Change> rest = comparison.changes; !rest.empty();) {
      ArrayRef<verify::Change> changes = rest.take_while([&](const verify::Change &change) {
        return change.functionAddress == rest.front().functionAddress;
      });
      if (matches(filter, changes.front().function))
        addFunction(changes);
      rest = rest.drop_front(changes.size());
    }
    diff.hasKernel = addKernels() || !functions.empty();
    if (std::optional<rewrite::Rewritten> rewritten = reproduce(before.file, after.file))
      adoptCounts(*rewritten);
    else
      addSites(comparison.findings);
    for (cost::Loop &loop : loops)
      if (auto found = functions.find(loop.functionAddress); found != functions.end())
        found->second.loops.push_back(std::move(loop));
    for (auto &[address, function] : functions)
      if (!filter.rule || !function.hunks.empty())
        diff.functions.push_back(std::move(function));
    return diff;
  }

private:
  void addFunction(ArrayRef<verify::Change> changes) {
    uint64_t address = changes.front().functionAddress;
    FunctionDiff &function = functions[address] = {changes.front().function, address};
    uint64_t end = functionEnds.contains(address) ? functionEnds[address] : UINT64_MAX;
    uint64_t unshown = address;
    for (auto [index, change] : llvm::enumerate(changes)) {
      Hunk hunk = hunkOf(change);
      function.cost.instructions += std::ssize(hunk.added) - std::ssize(hunk.removed);
      function.cost.bytes -= static_cast<int64_t>(change.before.size);
      for (verify::Range range : change.after)
        function.cost.bytes += static_cast<int64_t>(range.size);

      uint64_t start = std::exchange(unshown, change.before.address + change.before.size);
      if (filter.rule && change.rule != rules::nameOf(*filter.rule))
        continue;
      disassembler.append(hunk.leading, before,
                          ArrayRef(disassembler.starts(before, start, change.before.address))
                              .take_back(contextLines));
      uint64_t next = index + 1 < changes.size() ? changes[index + 1].before.address : end;
      std::vector<uint64_t> following =
          disassembler.starts(before, unshown, next, contextLines + 1);
      disassembler.append(hunk.trailing, before, ArrayRef(following).take_front(contextLines));
      unshown = following.size() > contextLines ? following.back() : next;
      hunk.source = sourceLines.at(change.before.address);
      function.hunks.push_back(std::move(hunk));
    }
  }

  Hunk hunkOf(const verify::Change &change) {
    Hunk hunk{change.rule, change.before.address};
    disassembler.append(hunk.removed, before, change.before);
    for (verify::Range range : change.after)
      disassembler.append(hunk.added, after, range);
    // LLVM does not print every field. Where only such a one changed, the words show it.
    for (Line &removed : hunk.removed) {
      auto added = std::ranges::find(hunk.added, removed.text, &Line::text);
      if (added == hunk.added.end())
        continue;
      std::string was = disassembler.encoding(before, removed.address);
      std::string is = disassembler.encoding(after, added->address);
      if (was != is) {
        removed.text += " ;" + was;
        added->text += " ;" + is;
      }
    }
    return hunk;
  }

  /// A kernel with the same code may still have grown for a function that it calls. Returns
  /// whether any kernel passes the filter.
  bool addKernels() {
    llvm::StringMap<const object::Kernel *> rewritten;
    for (const object::Kernel &kernel : after.kernels)
      rewritten[kernel.name] = &kernel;
    bool any = false;
    for (const object::Kernel &kernel : before.kernels) {
      if (!rewritten.contains(kernel.name) || !matches(filter, kernel.name))
        continue;
      any = true;
      Resources old(kernel), now(*rewritten[kernel.name]);
      if (old == now && !functions.contains(kernel.entry))
        continue;
      FunctionDiff &function =
          functions.try_emplace(kernel.entry, kernel.name.str(), kernel.entry).first->second;
      function.isKernel = true;
      function.cost.vgprs = {old.vgprs, now.vgprs};
      function.cost.sgprs = {old.sgprs, now.sgprs};
      function.cost.scratchBytes = {old.scratchBytes, now.scratchBytes};
      function.cost.waves = {old.waves, now.waves};
    }
    return any;
  }

  /// The hunks show only code that can run, and not the room that a trampoline takes. The counts
  /// are those that `rewrite` gave.
  void adoptCounts(const rewrite::Rewritten &rewritten) {
    for (auto &[address, function] : functions)
      function.cost.instructions = function.cost.bytes = 0;
    for (auto [sites, cost] : llvm::zip(rewritten.findings.functions, rewritten.costs.functions)) {
      if (!matches(filter, sites.name))
        continue;
      FunctionDiff &function =
          functions.try_emplace(sites.address, sites.name, sites.address, sites.isKernel)
              .first->second;
      function.cost = cost;
      addCounts(function, sites);
    }
  }

  void addCounts(FunctionDiff &function, const rewrite::FunctionSites &sites) const {
    for (const rules::RuleInfo &info : rules::allRules())
      if (auto rule = static_cast<size_t>(info.rule); !filter.rule || filter.rule == info.rule)
        function.counts[rule] += sites.counts[rule];
  }

  void addSites(const rewrite::Findings &findings) {
    for (const rewrite::FunctionSites &sites : findings.functions) {
      // The rewriter and the verifier may disagree on where a function without a symbol starts.
      auto found = functions.upper_bound(sites.address);
      if (found == functions.begin() || !matches(filter, sites.name))
        continue;
      FunctionDiff &function = std::prev(found)->second;
      if (function.address == sites.address || sites.name.empty())
        addCounts(function, sites);
    }
  }

  const CodeObject &before, &after;
  const DiffFilter &filter;
  object::SourceLines sourceLines;
  Disassembler disassembler;
  std::map<uint64_t, uint64_t> functionEnds;
  std::map<uint64_t, FunctionDiff> functions;
};

} // namespace

Expected<ObjectDiff> describeChanges(driver::Comparison comparison, const DiffFilter &filter) {
  TRY_ASSIGN(CodeObject before, CodeObject::parse(comparison.before));
  TRY_ASSIGN(CodeObject after, CodeObject::parse(comparison.after));
  cost::ObjectLoops modelled;
  if (filter.loops) {
    TRY_ASSIGN(modelled, cost::modelLoops(comparison));
  }
  return Describer(before, after, filter).describe(comparison, std::move(modelled.loops));
}

} // namespace restep::report
