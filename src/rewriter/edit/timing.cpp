#include "rewriter/edit/timing.h"

namespace restep::hazards {

std::vector<Padding> findPaddings(Stream stream, rules::RuleSet rules) {
  std::vector<Node *> wmmas = stream.wmmas();
  if (rules.has(rules::Rule::wmmaCompletion))
    addCompletionWaits(stream, wmmas);
  if (rules.has(rules::Rule::wmmaSpacing))
    addSpacing(stream, wmmas);
  return stream.paddings();
}

} // namespace restep::hazards
