// Every rule, in one table.
#pragma once

#include "support/bytes.h"

#include <bitset>
#include <optional>

namespace restep::rules {

enum class Rule : uint8_t {
#define RULE(id, name) id,
#include "target/rules.def"
#undef RULE
};

inline constexpr StringRef ruleNames[] = {
#define RULE(id, name) name,
#include "target/rules.def"
#undef RULE
};
constexpr size_t ruleCount = std::size(ruleNames);

constexpr StringRef nameOf(Rule rule) { return ruleNames[static_cast<size_t>(rule)]; }

/// What an unfixed site does on A0.
enum class Consequence : uint8_t { wrongResult, hang, fault, precaution };

enum class Mode : uint8_t {
  on,
  option,  ///< Applied only when enabled.
  warning, ///< Reported, and left as it is.
};

struct RuleInfo {
  Rule rule;
  StringRef name, trigger, action;
  StringRef reason; ///< One sentence on why the rule exists.
  Consequence consequence;
  Mode mode;
};

ArrayRef<RuleInfo> allRules();
const RuleInfo &infoOf(Rule rule);
std::optional<Rule> ruleNamed(StringRef name);
/// "wrong-result", "hang", "fault" or "precaution".
StringRef nameOf(Consequence consequence);
/// "on", "option" or "warning".
StringRef nameOf(Mode mode);

class RuleSet {
public:
  /// The rules whose mode is `on`.
  static RuleSet defaults();
  bool has(Rule rule) const { return bits[static_cast<size_t>(rule)]; }
  void set(Rule rule, bool enabled = true) { bits[static_cast<size_t>(rule)] = enabled; }
  uint64_t mask() const { return bits.to_ullong(); }

private:
  std::bitset<ruleCount> bits;
};

} // namespace restep::rules
