// barrier-state: reading the state of a barrier.
//
// A0 is said to leave out a count for two barrier ids, and no source says which. So the instruction
// stays, with a warning.
//
// To avoid it: count arrivals in LDS instead.
//
// Source: unmerged changes to rocjitsu.
#include "rewriter/errata/erratum.h"

namespace restep::errata {
namespace {

constexpr Op opcodes[] = {Op::s_get_barrier_state};

const char *warn(const Candidate &) {
  return "barrier-state: A0 may leave out a count for some barriers";
}

} // namespace

const Erratum barrierState = {
    .info = {.rule = Rule::barrierState,
             .consequence = Consequence::precaution,
             .mode = Mode::warning,
             .trigger = "s_get_barrier_state",
             .action = "warn",
             .reason = "A0 is said to leave out a count for two barrier ids."},
    .opcodes = opcodes,
    .triggers = never,
    .warns = warn,
};

} // namespace restep::errata
