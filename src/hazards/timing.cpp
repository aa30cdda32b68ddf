#include "hazards/timing.h"

namespace restep::hazards {

Paddings findPaddings(const Stream &stream, rules::RuleSet rules) {
  Paddings paddings;
  std::vector<Cursor> products = stream.products();
  if (rules.has(rules::Rule::wmmaCompletion))
    addCompletionWaits(stream, products, paddings);
  if (rules.has(rules::Rule::wmmaSpacing))
    addSpacing(stream, products, paddings);
  return paddings;
}

} // namespace restep::hazards
