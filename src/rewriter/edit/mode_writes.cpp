#include "rewriter/edit/mode_writes.h"

#include "rewriter/errata/control.h"

namespace restep::hazards {
namespace {

using rules::nopsBeforeModeWrite;

bool isNop(const isa::Inst &inst) { return inst.op == isa::Op::v_nop; }

Padding paddingFor(const analysis::Program &program, const rules::Edits &edits, Pos write,
                   bool editsStandAlone) {
  const rules::Edit *own = edits.find(write);
  ArrayRef<isa::Inst> code = own ? edits.codeOf(*own) : ArrayRef<isa::Inst>();
  const unsigned added = std::find_if_not(code.rbegin(), code.rend(), isNop) - code.rbegin();

  unsigned kept = 0;
  bool isCut = added < code.size() || (own && editsStandAlone);
  for (Pos at = write; !isCut && kept < nopsBeforeModeWrite;) {
    at = program.onlyPrevious(at);
    if (at == analysis::noPos || !isNop(program.text.decode(at)))
      break;
    isCut = edits.find(at);
    kept += !(isCut && editsStandAlone);
  }
  if (added + kept >= nopsBeforeModeWrite)
    return {write};
  // An edit that stands alone takes the write away from the old ones too.
  return {write, static_cast<uint16_t>(code.size()),
          static_cast<uint8_t>(nopsBeforeModeWrite - added - (editsStandAlone ? 0 : kept))};
}

} // namespace

std::vector<Padding> findModePaddings(const analysis::Program &program,
                                      const analysis::Function &function, const rules::Edits &edits,
                                      bool editsStandAlone) {
  std::vector<Padding> paddings;
  for (BlockId id = function.firstBlock; id < function.endBlock; ++id) {
    if (!program.graph[id].writesMode || !program.graph[id].isCode())
      continue;
    for (const analysis::Event &event : program.graph.eventsOf(id))
      if (event.kind == isa::Class::modeWrite && isa::writesMode(program.text.decode(event.at)))
        if (Padding padding = paddingFor(program, edits, event.at, editsStandAlone); padding.nops)
          paddings.push_back(padding);
  }
  return paddings;
}

} // namespace restep::hazards
