// add-pc: a jump by a constant of any size.
//
// It is reported to fault on A0 once it has run often enough. The layout gives it the cheapest form
// that reaches: a branch, a chain of them, or a jump through a dead pair:
//
//   s_add_pc_i64 0x40000
//     ->  s_get_pc_i64 s[20:21]
//         s_add_nc_u64 s[20:21], s[20:21], 0x4000c
//         s_set_pc_i64 s[20:21]
//
// To avoid it: keep each function within the 128 KiB that a plain branch reaches.
//
// Source: LLVM, which no longer generates it for gfx1250.
#include "rewriter/errata/erratum.h"

namespace restep::errata {
namespace {

constexpr Op opcodes[] = {Op::s_add_pc_i64};

Error markForLayout(Replacement &site) {
  if (site.program.text.eventsIn(site.at, site.at + 1)[0].target == analysis::noPos)
    return refuse("its target is not a constant place in the code");
  // Layout encodes every branch that it touches anew, and never as s_add_pc_i64.
  site.keepsOriginal = true;
  return Error::success();
}

} // namespace

const Erratum addPc = {
    .info = {.rule = Rule::addPc,
             .consequence = Consequence::fault,
             .trigger = "s_add_pc_i64",
             .action = "use another branch",
             .reason = "It is reported to cause page faults on A0 once it has run often enough."},
    .opcodes = opcodes,
    .replace = markForLayout,
};

} // namespace restep::errata
