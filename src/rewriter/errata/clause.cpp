// clause: a run of memory instructions that issue together.
//
// A0 has clauses, but a branch or a scalar instruction inside one traps, and an edit may put either
// there. No correct program depends on a clause, since a context switch breaks it:
//
//   s_clause 0x1  ->  s_nop 0
//
// Source: ROCm/llvm-project PR 3448.
#include "rewriter/errata/erratum.h"

namespace restep::errata {
namespace {

constexpr Op opcodes[] = {Op::s_clause};

Error blank(Replacement &site) {
  site.emit(Op::s_nop);
  return Error::success();
}

} // namespace

const Erratum clause = {
    .info =
        {.rule = Rule::clause,
         .consequence = Consequence::precaution,
         .trigger = "s_clause",
         .action = "replace with s_nop",
         .reason =
             "An edit inside a clause would make it trap, and no correct program depends on one."},
    .opcodes = opcodes,
    .replace = blank,
};

} // namespace restep::errata
