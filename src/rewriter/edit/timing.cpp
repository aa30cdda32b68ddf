#include "rewriter/edit/timing.h"

namespace restep::hazards {

std::vector<Padding> findPaddings(Stream stream, rules::RuleSet rules) {
  std::vector<Node *> products = stream.products();
  if (rules.has(rules::Rule::wmmaCompletion))
    addCompletionWaits(stream, products);
  if (rules.has(rules::Rule::wmmaSpacing))
    addSpacing(stream, products);
  return stream.paddings();
}

} // namespace restep::hazards
