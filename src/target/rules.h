// The names of the rules: all that the rewriter and the checker share of them.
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

inline std::optional<Rule> ruleNamed(StringRef name) {
  for (size_t index = 0; index < ruleCount; ++index)
    if (ruleNames[index].equals_insensitive(name))
      return static_cast<Rule>(index);
  return std::nullopt;
}

class RuleSet {
public:
  bool has(Rule rule) const { return bits[static_cast<size_t>(rule)]; }
  void set(Rule rule, bool enabled = true) { bits[static_cast<size_t>(rule)] = enabled; }
  uint64_t mask() const { return bits.to_ullong(); }

private:
  std::bitset<ruleCount> bits;
};

} // namespace restep::rules
