// monitor-sleep: a sleep without a time limit.
//
// It may need every address translation to have finished. On request:
//
//   s_monitor_sleep 0x8000
//     ->  s_wait_xcnt 0
//         s_monitor_sleep 0x8000
//
// Source: unmerged changes to rocjitsu.
#include "rewriter/errata/erratum.h"

namespace restep::errata {
namespace {

constexpr Op opcodes[] = {Op::s_monitor_sleep};

bool isEndless(const Inst &sleep) { return sleep.bits(15, 1); }

bool followsTranslationWait(const analysis::Program &program, Pos at) {
  // A layout may have put jumps between the two, and a far one goes by many islands.
  constexpr unsigned lookBackLimit = 4096;
  for (unsigned count = 0;
       count < lookBackLimit && (at = program.onlyPrevious(at)) != analysis::noPos; ++count) {
    Inst inst = program.text.decode(at);
    if (isa::drains(inst, isa::Counter::translation))
      return true;
    // A replacement may spill, which is an access too.
    if (isa::isMemory(inst.family()) || program.text.mayBeSite(at))
      return false;
  }
  return false;
}

Error drainBeforeSleep(Replacement &site) {
  site.keepsOriginal = true;
  site.emit(isa::waitFor(isa::Counter::translation));
  return Error::success();
}

bool isUndrained(const Candidate &sleep) {
  return isEndless(sleep.inst) && !followsTranslationWait(sleep.program, sleep.at);
}

const char *warnIfKept(const Candidate &sleep) {
  return isEndless(sleep.inst) && !sleep.settings.rules.has(Rule::monitorSleep)
             ? "monitor-sleep: an endless sleep may need XCNT drained on A0; --enable "
               "monitor-sleep does that"
             : nullptr;
}

} // namespace

const Erratum monitorSleep = {
    .info = {.rule = Rule::monitorSleep,
             .consequence = Consequence::precaution,
             .mode = Mode::option,
             .trigger = "s_monitor_sleep without a time limit",
             .action = "warn; when enabled, drain XCNT first",
             .reason = "An endless sleep may need every address translation to have finished."},
    .opcodes = opcodes,
    .triggers = isUndrained,
    .warns = warnIfKept,
    .replace = drainBeforeSleep,
};

} // namespace restep::errata
