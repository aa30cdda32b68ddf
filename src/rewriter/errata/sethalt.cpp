// sethalt: a wave that halts itself.
//
// On A0 a halt just before a scale prefix can let another wave run between the prefix and its WMMA.
// Removing a halt changes what a debugger sees, so that is done only on request:
//
//   s_sethalt 1  ->  s_nop 0
//
// To avoid it: take the halt out of code that is not being debugged.
//
// Source: an unmerged change to ROCm/llvm-project's amd/comgr.
#include "rewriter/errata/erratum.h"

namespace restep::errata {
namespace {

constexpr Op opcodes[] = {Op::s_sethalt};

const char *warnIfKept(const Candidate &halt) {
  return halt.settings.rules.has(Rule::sethalt)
             ? nullptr
             : "on A0 a halt can part a scaled WMMA from its scales; --enable sethalt removes it";
}

Error blank(Replacement &site) {
  site.emit(Op::s_nop);
  return Error::success();
}

} // namespace

const Erratum sethalt = {
    .info = {.rule = Rule::sethalt,
             .consequence = Consequence::precaution,
             .mode = Mode::option,
             .trigger = "s_sethalt",
             .action = "warn; when enabled, replace with s_nop",
             .reason =
                 "On A0 a halt just before a scale prefix can separate the prefix from its WMMA."},
    .opcodes = opcodes,
    .warns = warnIfKept,
    .replace = blank,
};

} // namespace restep::errata
