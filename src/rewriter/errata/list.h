// The rules as their users see them.
#pragma once

#include "target/rules.h"

namespace restep::rules {

/// What an unfixed site does on A0.
enum class Consequence : uint8_t { wrongResult, hang, fault, precaution };

enum class Mode : uint8_t {
  on,
  option,  ///< Applied only when enabled.
  warning, ///< Reported, and left as it is.
};

struct RuleInfo {
  Rule rule;
  StringRef name = nameOf(rule);
  Consequence consequence;
  Mode mode = Mode::on;
  StringRef trigger, action;
  StringRef reason; ///< One sentence on why the rule exists.
};

ArrayRef<RuleInfo> allRules();
const RuleInfo &infoOf(Rule rule);
/// The comment that opens its file: what A0 gets wrong, the code before and after, and advice.
StringRef explanationOf(Rule rule);

/// The rules whose mode is `on`.
RuleSet defaultRules();

/// "wrong-result", "hang", "fault" or "precaution".
StringRef nameOf(Consequence consequence);
/// "on", "option" or "warning".
StringRef nameOf(Mode mode);

} // namespace restep::rules
