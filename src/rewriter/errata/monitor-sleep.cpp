// monitor-sleep: a sleep without a time limit.
//
// It may need every address translation to have finished, or may never end. On request:
//
//   s_monitor_sleep 0x8000
//     ->  s_wait_xcnt 0
//         s_monitor_sleep 127
//
// To avoid it: give the sleep a limit, and repeat it in a loop.
//
// Source: unmerged changes to rocjitsu.
#include "rewriter/errata/erratum.h"

namespace restep::errata {
namespace {

constexpr Op opcodes[] = {Op::s_monitor_sleep};

constexpr uint16_t longestSleep = 127;

bool isEndless(const Candidate &sleep) { return sleep.inst.bits(15, 1); }

Error shorten(Replacement &site) {
  site.emit(isa::waitFor(isa::Counter::translation));
  site.emit(isa::withImm16(Op::s_monitor_sleep, longestSleep));
  return Error::success();
}

const char *warnIfKept(const Candidate &sleep) {
  return isEndless(sleep) && !sleep.settings.rules.has(Rule::monitorSleep)
             ? "monitor-sleep: an endless sleep may hang A0; --enable monitor-sleep gives it a "
               "limit"
             : nullptr;
}

} // namespace

const Erratum monitorSleep = {
    .info = {.rule = Rule::monitorSleep,
             .consequence = Consequence::precaution,
             .mode = Mode::option,
             .trigger = "s_monitor_sleep without a time limit",
             .action = "warn; when enabled, drain XCNT and set a limit",
             .reason = "An endless sleep may need every address translation to have finished."},
    .opcodes = opcodes,
    .triggers = isEndless,
    .warns = warnIfKept,
    .replace = shorten,
};

} // namespace restep::errata
