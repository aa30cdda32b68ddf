#include "rewriter/errata/apply.h"

namespace restep::errata {
namespace {

/// The rules that watch an event, as the bits of a RuleSet.
uint64_t watchersOf(const analysis::Event &event) {
  // The first opcode stands for no instruction, so it can stand for a read of the scratch base.
  static const std::vector<uint64_t> byOpcode = [] {
    std::vector<uint64_t> masks(isa::opCount);
    for (size_t index = 0; index < rules::ruleCount; ++index) {
      const Erratum &erratum = of(static_cast<Rule>(index));
      for (Op op : erratum.opcodes)
        masks[static_cast<size_t>(op)] |= uint64_t{1} << index;
      masks[0] |= uint64_t{erratum.watchesScratchBase} << index;
    }
    return masks;
  }();
  uint64_t own = event.isRun() ? 0 : byOpcode[static_cast<size_t>(event.op)];
  return own || event.kind != isa::Class::site ? own : byOpcode[0];
}

void findEntrySites(edit::Pass &pass, const Errata &errata) {
  const analysis::Function &extent = pass.function.extent;
  for (const analysis::CodeSymbol &symbol : pass.program.text.symbolsIn(extent.begin, extent.end))
    if (symbol.kind == analysis::CodeSymbol::Kind::kernel)
      for (const Erratum *erratum : errata)
        if (erratum->triggersAtEntry && pass.settings.rules.has(erratum->info.rule) &&
            erratum->triggersAtEntry(pass.program, symbol))
          pass.function.sites.push_back({symbol.begin, erratum->info.rule});
}

} // namespace

const isa::Watchlist &watchlist() {
  static const isa::Watchlist watched = [] {
    isa::Watchlist list;
    for (size_t index = 0; index < rules::ruleCount; ++index)
      for (Op op : of(static_cast<Rule>(index)).opcodes)
        list.add(op);
    return list;
  }();
  return watched;
}

Error findSites(edit::Pass &pass, const Errata &errata) {
  const analysis::Program &program = pass.program;
  edit::Function &function = pass.function;
  findEntrySites(pass, errata);

  llvm::SmallDenseMap<const Erratum *, std::vector<Pos>, 2> unfiltered;
  auto offer = [&](const Erratum &erratum, const analysis::Event &event) {
    program.text.prefetchAfter(event);
    auto candidate = [&] {
      return Candidate{program, pass.settings, event.at, program.text.decode(event.at)};
    };
    if (const char *text = erratum.warns ? erratum.warns(candidate()) : nullptr)
      function.notices.push_back({event.at, text});
    if (!pass.settings.rules.has(erratum.info.rule) ||
        (erratum.triggers && !erratum.triggers(candidate())))
      return;
    if (erratum.filter)
      unfiltered[&erratum].push_back(event.at);
    else
      function.sites.push_back({event.at, erratum.info.rule});
  };
  for (BlockId id = function.extent.firstBlock; id < function.extent.endBlock; ++id)
    if (program.graph[id].isCode())
      for (const analysis::Event &event : program.graph.eventsOf(id))
        for (uint64_t watchers = watchersOf(event); watchers; watchers &= watchers - 1)
          offer(*errata[std::countr_zero(watchers)], event);

  for (auto &[erratum, candidates] : unfiltered) {
    erratum->filter(pass, candidates);
    for (Pos at : candidates)
      function.sites.push_back({at, erratum->info.rule});
  }
  function.hasSites = !function.sites.empty();
  return Error::success();
}

Error replaceSites(edit::Pass &pass, const Errata &errata) {
  // Each waits for the next, which may take over its spills.
  struct Open {
    Open(edit::Pass &pass, const edit::Site &site) : replacement(pass, site.at), rule(site.rule) {}
    Replacement replacement;
    Rule rule;
  };
  std::array<std::optional<Open>, 2> slots;
  std::optional<Open> *last = &slots[0], *next = &slots[1];
  auto placed = [&](const Open &open, Error error) {
    return error ? atPlace(pass.program.placeOf(open.replacement.at, rules::nameOf(open.rule)),
                           std::move(error))
                 : Error::success();
  };
  auto finishLast = [&] {
    return *last ? placed(**last, (*last)->replacement.make((*last)->rule)) : Error::success();
  };
  for (const edit::Site &site : pass.function.sites) {
    const Erratum &erratum = *errata[static_cast<size_t>(site.rule)];
    if (!erratum.replace || site.isFixed)
      continue;
    Replacement &replacement = next->emplace(pass, site).replacement;
    if (*last)
      replacement.scratch.lastSpilled = (*last)->replacement.scratch.spilled;
    TRY(placed(**next, erratum.replace(replacement)));
    if (*last)
      replacement.shareSpillsWith((*last)->replacement);
    TRY(finishLast());
    std::swap(last, next);
  }
  return finishLast();
}

} // namespace restep::errata
