// clause: a run of memory instructions that issue together.
//
// A0 has clauses, but a branch or a scalar instruction inside one traps, and an edit may put either
// there. No correct program depends on a clause, since a context switch breaks it:
//
//   s_clause 0x1  ->  s_nop 0
//
// The lean form removes only one that holds an edit, or that may hold the wave's first vector
// memory operation; see entry-prologue. The cautious form removes all.
//
// To avoid it: pass clang `-mllvm -amdgpu-hard-clause-length-limit=1`, and it makes no clauses.
//
// Source: ROCm/llvm-project PR 3448.
#include "rewriter/errata/erratum.h"

namespace restep::errata {
namespace {

constexpr Op opcodes[] = {Op::s_clause};

bool isCautious(const Candidate &clause) { return clause.settings.cautious; }

Error blank(Replacement &site) {
  site.emit(Op::s_nop);
  return Error::success();
}

/// A layout encodes these anew.
bool dependsOnItsPlace(const analysis::Event &event) {
  return event.kind <= isa::Class::pcPrefetch;
}

Error blankWhereBroken(edit::Pass &pass) {
  edit::Function &function = pass.function;
  const analysis::Text &text = pass.program.text;
  if (pass.settings.cautious)
    return Error::success();
  // When it only checks, sites stand for the edits that they would get.
  std::vector<Pos> edited;
  for (const edit::Site &site : function.sites)
    if (site.rule != Rule::revisionTag)
      edited.push_back(site.at);
  for (const edit::Edit &edit : function.edits())
    edited.push_back(edit.at);
  if (!pass.settings.rules.has(Rule::entryPrologue))
    llvm::append_range(edited, pass.program.firstAccesses.in(function.extent));
  llvm::sort(edited);

  ArrayRef<Pos> rest = edited;
  ArrayRef<analysis::Event> events = text.eventsIn(function.extent.begin, function.extent.end);
  for (auto [index, clause] : llvm::enumerate(events)) {
    text.prefetchAfter(clause);
    if (clause.op != Op::s_clause)
      continue;
    const Pos end = text.endOfClause(clause.at);
    rest = rest.drop_while([&](Pos at) { return at < clause.at; });
    auto held = events.drop_front(index + 1).take_while([&](auto &next) { return next.at < end; });
    if (((!rest.empty() && rest[0] < end) || llvm::any_of(held, dependsOnItsPlace)) &&
        pass.program.graph[pass.program.graph.blockAt(clause.at)].isCode()) {
      function.replace(function.lastOf(clause.at), isa::make(Op::s_nop), Rule::clause);
      function.sites.push_back({clause.at, Rule::clause});
    }
  }
  return Error::success();
}

} // namespace

const Erratum clause = {
    .info =
        {.rule = Rule::clause,
         .consequence = Consequence::precaution,
         .trigger = "s_clause around an edit",
         .action = "replace with s_nop",
         .reason =
             "An edit inside a clause would make it trap, and no correct program depends on one."},
    .opcodes = opcodes,
    .triggers = isCautious,
    .replace = blank,
    .pass = blankWhereBroken,
};

} // namespace restep::errata
