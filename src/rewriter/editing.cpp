#include "rewriter/editing.h"

#include "rewriter/edit/mode_writes.h"
#include "rewriter/edit/timing.h"
#include "rewriter/edit/waits.h"
#include "support/parallel.h"

namespace restep::rewrite {
namespace {

using rules::Rule;

/// One thread's share.
class Editor {
public:
  Editor(const analysis::Program &program, analysis::Headrooms &headrooms,
         const rules::Settings &settings)
      : program(program), settings(settings), registers(program, headrooms) {}

  Error edit(const analysis::Function &function, ArrayRef<rules::Site> sites, rules::Edits &edits,
             analysis::Resources &needs) {
    edits.list.reserve(sites.size());
    for (const rules::Site &site : sites)
      if (Error error = replace(site, edits, needs))
        return atPlace(program.placeOf(site.at, rules::nameOf(site.rule)), std::move(error));
    if (function.hasMatrix)
      addTiming(function, edits);
    // Only these put code in front of an instruction that is no site.
    if ((function.hasMatrix || settings.rules.has(Rule::entryPrologue)) &&
        settings.rules.has(Rule::setregMode))
      keepModeWritesPadded(function, edits);
    return Error::success();
  }

  std::array<int64_t, rules::ruleCount> instructionsByRule{};

private:
  void count(Rule rule, int64_t added) { instructionsByRule[static_cast<size_t>(rule)] += added; }

  Error replace(const rules::Site &site, rules::Edits &edits, analysis::Resources &needs) {
    if (site.rule == Rule::wmmaSpacing || site.rule == Rule::wmmaCompletion ||
        site.rule == Rule::revisionTag || !settings.rules.has(site.rule))
      return Error::success();
    // Most sites are clauses. Unless a relocation is in the way, their surroundings do not matter.
    if (site.rule == Rule::clause && !program.text.relocationIn(site.at, site.at + 1)) {
      edits.blank(site.at);
      return Error::success();
    }
    rules::Replacement replacement(registers, settings, site.at, needs);
    TRY(rules::apply(site.rule, replacement));
    TRY(hazards::legalize(replacement));
    edits.add(site.at, replacement.code, replacement.keepsOriginal ? 0 : replacement.original.size);
    count(site.rule, replacement.code.size() - !replacement.keepsOriginal);
    return Error::success();
  }

  /// The survey looked at the input. Edits make and part WMMAs, so this looks again.
  void addTiming(const analysis::Function &function, rules::Edits &edits) {
    std::vector<hazards::Padding> paddings =
        hazards::findPaddings({program, function, &edits}, settings.rules);
    for (const hazards::Padding &padding : paddings) {
      count(Rule::wmmaSpacing, padding.nops);
      count(Rule::wmmaCompletion, padding.waitsForResults);
    }
    if (!paddings.empty())
      edits = hazards::withPaddings(edits, paddings);
    edits = hazards::withoutStaleReuseHints(program, function, std::move(edits));
  }

  void keepModeWritesPadded(const analysis::Function &function, rules::Edits &edits) {
    std::vector<hazards::Padding> paddings =
        hazards::findModePaddings(program, function, edits, settings.editsStandAlone);
    for (const hazards::Padding &padding : paddings)
      count(Rule::setregMode, padding.nops);
    if (!paddings.empty())
      edits = hazards::withPaddings(edits, paddings);
  }

  const analysis::Program &program;
  const rules::Settings &settings;
  analysis::Registers registers;
};

} // namespace

Expected<Editing> makeEdits(const analysis::Program &program, analysis::Headrooms &headrooms,
                            const Survey &survey, const rules::Settings &settings, unsigned jobs) {
  const std::vector<analysis::Function> &functions = program.functions.all;
  Editing editing;
  editing.edits.resize(functions.size());
  editing.needs.resize(functions.size());
  std::vector<Editor> editors(workersFor(functions.size(), jobs),
                              Editor(program, headrooms, settings));
  TRY(program.functions.forEach(jobs, [&](uint32_t index, unsigned worker) {
    return editors[worker].edit(functions[index], survey.sites[index], editing.edits[index],
                                editing.needs[index]);
  }));
  for (const Editor &editor : editors)
    for (size_t rule = 0; rule < rules::ruleCount; ++rule)
      editing.instructionsByRule[rule] += editor.instructionsByRule[rule];
  return editing;
}

} // namespace restep::rewrite
