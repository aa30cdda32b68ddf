#include "rewriter/layout/layout.h"

namespace restep::layout {

bool breaksSequence(const Job &job, Pos at) {
  const analysis::Text &text = job.program.text;
  const Pos first = std::max(text.sectionOf(at - 1).begin + analysis::longestClauseWords, at) -
                    analysis::longestClauseWords;
  if (Pos previous = text.starts.previous(first, at);
      previous != analysis::noPos && isa::needsSafeFollower(text.decode(previous).op))
    return true;
  return llvm::any_of(text.eventsIn(first, at), [&](const analysis::Event &event) {
    return event.op == isa::Op::s_clause && text.endOfClause(event.at) > at &&
           !job.functions[job.program.functionIndexAt(event.at)].editAt(event.at);
  });
}

} // namespace restep::layout
