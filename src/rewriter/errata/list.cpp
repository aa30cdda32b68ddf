#include "rewriter/errata/erratum.h"

namespace restep::errata {

const Erratum &of(Rule rule) {
  static constexpr const Erratum *all[] = {
#define RULE(id, name) &(id),
#include "target/rules.def"
#undef RULE
  };
  return *all[static_cast<size_t>(rule)];
}

} // namespace restep::errata

namespace restep::rules {

ArrayRef<RuleInfo> allRules() {
  static const RuleInfo all[] = {
#define RULE(id, name) errata::id.info,
#include "target/rules.def"
#undef RULE
  };
  return all;
}

const RuleInfo &infoOf(Rule rule) { return allRules()[static_cast<size_t>(rule)]; }

StringRef explanationOf(Rule rule) {
  static constexpr StringRef all[ruleCount] = {
#include "explanations.inc"
  };
  return all[static_cast<size_t>(rule)];
}

RuleSet defaultRules() {
  RuleSet set;
  for (const RuleInfo &info : allRules())
    set.set(info.rule, info.mode == Mode::on);
  return set;
}

StringRef nameOf(Consequence consequence) {
  constexpr StringRef names[] = {"wrong-result", "hang", "fault", "precaution"};
  return names[static_cast<size_t>(consequence)];
}

StringRef nameOf(Mode mode) {
  constexpr StringRef names[] = {"on", "option", "warning"};
  return names[static_cast<size_t>(mode)];
}

} // namespace restep::rules
