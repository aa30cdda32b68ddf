#include "rewriter/survey.h"

#include "rewriter/edit/timing.h"
#include "support/parallel.h"

#include <llvm/ADT/MapVector.h>
#include <llvm/ADT/SetVector.h>

namespace restep::rewrite {
namespace {

using analysis::Pos;
using analysis::Program;
using rules::Rule;

/// What a thread finds beside the sites of the function at hand.
struct Extras {
  std::vector<rules::Notice> notices;
  /// A timing site can lie in another function than its WMMA.
  std::vector<rules::Site> strays;
};

void findTimingSites(const Program &program, const analysis::Function &function,
                     rules::RuleSet rules, std::vector<rules::Site> &own, Extras &extras) {
  for (const hazards::Padding &padding :
       hazards::findPaddings({program, function, nullptr}, rules)) {
    std::vector<rules::Site> &sites =
        &program.functionAt(padding.at) == &function ? own : extras.strays;
    if (padding.nops)
      sites.push_back({padding.at, Rule::wmmaSpacing});
    if (padding.waitsForResults)
      sites.push_back({padding.at, Rule::wmmaCompletion});
  }
}

void findTags(const Program &program, const analysis::Function &function,
              std::vector<rules::Site> &sites) {
  for (const analysis::CodeSymbol &symbol : program.text.symbolsIn(function.begin, function.end)) {
    if (symbol.kind != analysis::CodeSymbol::Kind::kernel)
      continue;
    const auto &metadata = program.text.object->kernels[symbol.kernel].metadata;
    if (metadata && !metadata->revision.empty() && metadata->revision != "A0")
      sites.push_back({symbol.begin, Rule::revisionTag});
  }
}

/// One line for each kind of notice, however many places it has.
void describe(const Program &program, ArrayRef<rules::Notice> notices,
              std::vector<std::string> &warnings) {
  llvm::MapVector<StringRef, std::pair<Pos, size_t>> kinds;
  for (const rules::Notice &notice : notices)
    ++kinds.insert({notice.text, {notice.at, 0}}).first->second.second;
  for (const auto &[text, places] : kinds) {
    Place place = program.placeOf(places.first);
    warnings.push_back(llvm::formatv("{0}+{1:x}: {2}: {3}", place.function, place.offset,
                                     place.instruction, text));
    if (places.second > 1)
      warnings.back() += llvm::formatv(" (and {0} more like it)", places.second - 1);
  }
}

} // namespace

Survey survey(const Program &program, const rules::Settings &settings, unsigned jobs) {
  Survey result;
  result.sites.resize(program.functions.all.size());
  std::vector<Extras> extras(workersFor(result.sites.size(), jobs));
  llvm::cantFail(program.functions.forEach(jobs, [&](uint32_t index, unsigned worker) {
    const analysis::Function &function = program.functions.all[index];
    std::vector<rules::Site> &sites = result.sites[index];
    rules::findSites(program, function, settings, sites, extras[worker].notices);
    size_t inOrder = sites.size();
    if (function.hasMatrix)
      findTimingSites(program, function, settings.rules, sites, extras[worker]);
    if (settings.rules.has(Rule::revisionTag))
      findTags(program, function, sites);
    if (sites.size() > inOrder)
      llvm::sort(sites);
    return Error::success();
  }));

  llvm::SmallSetVector<uint32_t, 4> unsorted;
  for (const Extras &part : extras) {
    llvm::append_range(result.notices, part.notices);
    for (const rules::Site &site : part.strays) {
      uint32_t function = program.functionIndexAt(site.at);
      result.sites[function].push_back(site);
      unsorted.insert(function);
    }
  }
  for (uint32_t function : unsorted)
    llvm::sort(result.sites[function]);
  std::ranges::sort(result.notices, {}, &rules::Notice::at);
  return result;
}

Findings summarise(const Program &program, const Survey &survey, bool listSites,
                   std::vector<analysis::Owner> &owners) {
  const analysis::Text &text = program.text;
  Findings findings{text.object->kernels.size()};
  describe(program, survey.notices, findings.warnings);

  Pos ownerEnd = 0;
  for (const std::vector<rules::Site> &sites : survey.sites) {
    for (const rules::Site &site : sites) {
      if (site.at >= ownerEnd) {
        analysis::Owner owner = owners.emplace_back(program.ownerOf(site.at));
        ownerEnd = owner.end;
        findings.functions.push_back(
            {program.nameOf(owner), text.addressOf(owner.begin), owner.isKernel()});
      }
      ++findings.counts[static_cast<size_t>(site.rule)];
      ++findings.functions.back().counts[static_cast<size_t>(site.rule)];
      if (!listSites)
        continue;
      Site &listed = findings.sites.emplace_back(
          Site{site.rule, static_cast<uint32_t>(owners.size() - 1), text.addressOf(site.at)});
      if (site.rule != Rule::revisionTag) {
        isa::Inst inst = text.decode(site.at);
        listed.mnemonic = inst.info().name;
        listed.size = inst.size * 4;
      }
    }
  }
  return findings;
}

} // namespace restep::rewrite
