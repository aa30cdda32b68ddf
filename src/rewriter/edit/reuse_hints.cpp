#include "rewriter/edit/pass.h"
#include "rewriter/isa/matrix.h"

namespace restep::edit {

Error clearStaleReuseHints(Pass &pass) {
  const analysis::Program &program = pass.program;
  Function &function = pass.function;
  if (!function.extent.hasMatrix || function.edits().empty())
    return Error::success();
  std::vector<Pos> wmmas;
  bool hasHints = false;
  for (const auto &event : program.text.eventsIn(function.extent.begin, function.extent.end)) {
    if (event.kind != isa::Class::matrix ||
        !program.graph[program.graph.blockAt(event.at)].isCode())
      continue;
    if (isa::Inst inst = program.text.decode(event.at); isa::isWmma(inst)) {
      wmmas.push_back(event.at);
      hasHints |= isa::clearReuseHints(inst);
    }
  }
  if (!hasHints)
    return Error::success();

  auto isEditedWithin = [&](Pos first, Pos last) {
    return llvm::any_of(function.editsIn(first, last + 1), [&](const Edit &edit) {
      return edit.count != 1 || function.codeOf(edit)[0].op != isa::Op::s_nop;
    });
  };
  auto clear = [&](Point point, isa::Inst inst) {
    if (isa::isWmma(inst) && isa::clearReuseHints(inst))
      function.replace(point, inst, std::nullopt);
  };
  const bool hasEditedWmma = llvm::any_of(wmmas, [&](Pos at) { return isEditedWithin(at, at); });
  for (auto [index, at] : llvm::enumerate(wmmas)) {
    if (const Edit *edit = function.editAt(at); edit && edit->replacedWords) {
      for (auto [step, inst] : llvm::enumerate(function.codeOf(*edit)))
        clear({at, static_cast<uint32_t>(step)}, inst);
      continue;
    }
    Pos previous = wmmas[index ? index - 1 : index];
    Pos next = wmmas[std::min(index + 1, wmmas.size() - 1)];
    // Across a branch, any WMMA may be the neighbour.
    bool isInside = previous < at && at < next &&
                    program.graph.blockAt(previous) == program.graph.blockAt(next);
    if (isEditedWithin(previous, next) || (!isInside && hasEditedWmma))
      clear(function.lastOf(at), program.decode(at));
  }
  return Error::success();
}

} // namespace restep::edit
