#include "rewriter/edit/timing.h"
#include "rewriter/isa/matrix.h"

namespace restep::hazards {

rules::Edits withoutStaleReuseHints(const analysis::Program &program,
                                    const analysis::Function &function, rules::Edits edits) {
  std::vector<Pos> wmmas;
  bool hasHints = false;
  for (const analysis::Event &event : program.text.eventsIn(function.begin, function.end)) {
    if (event.kind != isa::Class::matrix ||
        !program.graph[program.graph.blockAt(event.at)].isCode())
      continue;
    if (isa::Inst inst = program.text.decode(event.at); isa::isWmma(inst)) {
      wmmas.push_back(event.at);
      hasHints |= isa::clearReuseHints(inst);
    }
  }
  if (!hasHints)
    return edits;

  auto isEditedWithin = [&](Pos first, Pos last) {
    for (const rules::Edit *edit = edits.from(first); edit != edits.end() && edit->at <= last;
         ++edit)
      if (edit->count != 1 || edits.codeOf(*edit)[0].op != isa::Op::s_nop)
        return true;
    return false;
  };
  const bool hasEditedWmma =
      llvm::any_of(wmmas, [&](Pos wmma) { return isEditedWithin(wmma, wmma); });

  rules::Edits result;
  const rules::Edit *edit = edits.list.data();
  auto copyUpTo = [&](Pos limit) {
    for (; edit != edits.end() && edit->at <= limit; ++edit)
      result.add(edit->at, edits.codeOf(*edit), edit->replacedWords);
  };
  for (size_t index = 0; index < wmmas.size(); ++index) {
    Pos at = wmmas[index];
    copyUpTo(at);
    if (!result.list.empty() && result.list.back().at == at && result.list.back().replacedWords) {
      for (isa::Inst &inst : llvm::MutableArrayRef(result.code).take_back(result.list.back().count))
        if (isa::isWmma(inst))
          isa::clearReuseHints(inst);
      continue;
    }
    isa::Inst inst = program.text.decode(at);
    if (!isa::clearReuseHints(inst))
      continue;
    Pos previous = wmmas[index ? index - 1 : index];
    Pos next = wmmas[std::min(index + 1, wmmas.size() - 1)];
    // Across a branch, any WMMA may be the neighbour.
    bool isInside = previous < at && at < next &&
                    program.graph.blockAt(previous) == program.graph.blockAt(next);
    if (isEditedWithin(previous, next) || (!isInside && hasEditedWmma))
      result.add(at, {inst}, inst.size);
  }
  copyUpTo(analysis::noPos);
  return result;
}

} // namespace restep::hazards
