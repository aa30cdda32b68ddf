// setreg-mode: a write of the MODE register.
//
// It can overtake earlier vector instructions, unless two v_nop stand directly before it:
//
//   s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1
//     ->  v_nop
//         v_nop
//         s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1
//
// A wave's first instruction has nothing to overtake, and LLVM leaves it bare for A0. Only the
// cautious form pads it.
//
// To avoid it: change rounding and denormals with s_round_mode and s_denorm_mode.
//
// Source: rocjitsu's gfx1250_b0_to_a0.cpp.
#include "rewriter/errata/erratum.h"

namespace restep::errata {
namespace {

constexpr Op opcodes[] = {Op::s_setreg_b32, Op::s_setreg_imm32_b32};

constexpr unsigned nopsNeeded = 2;

bool isNop(const Inst &inst) { return inst.op == Op::v_nop; }

/// The v_nop of the input that stand directly before `at` on every path, the nearest first.
llvm::SmallVector<Pos, nopsNeeded> nopsBefore(const analysis::Program &program, Pos at) {
  llvm::SmallVector<Pos, nopsNeeded> nops;
  while (nops.size() < nopsNeeded && (at = program.onlyPrevious(at)) != analysis::noPos &&
         isNop(program.text.decode(at)))
    nops.push_back(at);
  return nops;
}

bool lacksNops(const Candidate &write) {
  return isa::writesMode(write.inst) &&
         (write.settings.cautious || !write.program.startsWave(write.at)) &&
         nopsBefore(write.program, write.at).size() < nopsNeeded;
}

Error addNops(Replacement &site) {
  site.keepsOriginal = true;
  site.code.append(nopsNeeded - nopsBefore(site.program, site.at).size(), isa::make(Op::v_nop));
  return Error::success();
}

/// Code that another rule adds can come between the write and its v_nop. And an edit may run far
/// from its neighbours, so where there is any, all the v_nop become part of the write's own.
void keepNopsWith(edit::Function &function, Pos write) {
  const edit::Edit *own = function.editAt(write);
  ArrayRef<Inst> code = own ? function.codeOf(*own) : ArrayRef<Inst>();
  const unsigned added = std::find_if_not(code.rbegin(), code.rend(), isNop) - code.rbegin();
  auto kept = nopsBefore(function.program, write);
  auto isEdited = [&](Pos at) { return function.editAt(at) != nullptr; };
  if (added >= nopsNeeded || (!own && llvm::none_of(kept, isEdited)))
    return;
  for (Pos nop : ArrayRef(kept).take_front(added < code.size() ? 0 : nopsNeeded - added)) {
    function.replace(function.lastOf(nop), {}, Rule::setregMode);
    if (isEdited(nop))
      break;
  }
  function.insert(function.lastOf(write), std::vector(nopsNeeded - added, isa::make(Op::v_nop)),
                  Rule::setregMode);
}

Error keepWritesPadded(edit::Pass &pass) {
  const analysis::Program &program = pass.program;
  const analysis::Function &extent = pass.function.extent;
  for (BlockId id = extent.firstBlock; id < extent.endBlock && !pass.function.edits().empty(); ++id)
    if (program.graph[id].writesMode && program.graph[id].isCode())
      for (const analysis::Event &event : program.graph.eventsOf(id))
        if (event.kind == isa::Class::modeWrite && isa::writesMode(program.text.decode(event.at)))
          keepNopsWith(pass.function, event.at);
  return Error::success();
}

} // namespace

const Erratum setregMode = {
    .info = {.rule = Rule::setregMode,
             .consequence = Consequence::wrongResult,
             .trigger = "s_setreg* on MODE",
             .action = "put two v_nop before it",
             .reason = "Without them, a MODE write can overtake earlier vector instructions."},
    .opcodes = opcodes,
    .triggers = lacksNops,
    .replace = addNops,
    .pass = keepWritesPadded,
};

} // namespace restep::errata
