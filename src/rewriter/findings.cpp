#include "rewriter/state.h"

#include <llvm/ADT/MapVector.h>

namespace restep::rewrite {
namespace {

using analysis::Pos;
using analysis::Program;
using rules::Rule;

/// One line for each kind of notice, however many places it has.
void describe(const Program &program, ArrayRef<edit::Function> functions,
              std::vector<std::string> &warnings) {
  llvm::MapVector<StringRef, std::pair<Pos, size_t>> kinds;
  for (const edit::Function &function : functions)
    for (const edit::Notice &notice : function.notices)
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

Error summarise(State &state) {
  const Program &program = state.program;
  const analysis::Text &text = program.text;
  std::vector<analysis::Owner> &owners = state.owners;
  Findings &findings = state.result.findings = {text.object->kernels.size()};
  describe(program, state.functions, findings.warnings);

  Pos ownerEnd = 0;
  for (const edit::Function &function : state.functions) {
    for (const edit::Site &site : function.sites) {
      if (site.at >= ownerEnd) {
        analysis::Owner owner = owners.emplace_back(program.ownerOf(site.at));
        ownerEnd = owner.end;
        findings.functions.push_back(
            {program.nameOf(owner), text.addressOf(owner.begin), owner.isKernel()});
      }
      ++findings.counts[static_cast<size_t>(site.rule)];
      ++findings.functions.back().counts[static_cast<size_t>(site.rule)];
      if (!state.options.listSites)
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
  return Error::success();
}

} // namespace restep::rewrite
