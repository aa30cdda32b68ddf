#include "rewriter/provenance.h"

namespace restep::rewrite {

std::string describeOptions(const Options &options, Layout layout) {
  std::string text = layout == Layout::relocate ? "--layout relocate" : "--layout preserve";
  text += options.e5m3 == E5m3Reading::clamp ? " --e5m3 clamp" : " --e5m3 magnitude";
  if (options.cautious)
    text += " --cautious";
  const rules::RuleSet defaults = rules::defaultRules();
  // Only the Comgr front ends leave a rule out.
  for (const rules::RuleInfo &rule : rules::allRules())
    if (options.rules.has(rule.rule) != defaults.has(rule.rule))
      text += (defaults.has(rule.rule) ? " --disable " : " --enable ") + rule.name.str();
  return text;
}

} // namespace restep::rewrite
