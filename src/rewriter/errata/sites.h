// The triggers: which instructions need a rule. The two timing rules are found in `hazards`.
#pragma once

#include "rewriter/program.h"
#include "support/e5m3.h"
#include "target/rules.h"

namespace restep::rules {

using analysis::Pos;

struct Settings {
  RuleSet rules;
  E5m3Reading e5m3 = E5m3Reading::magnitude;
  bool maskOnlyOutsideClusters = false;
  /// An edit may run far from the instructions before it, so those cannot stand in for part of it.
  bool editsStandAlone = false;
};

struct Site {
  Pos at = 0;
  Rule rule{};

  /// The prologue comes before whatever else the first instruction needs.
  auto key() const { return std::tuple(at, rule != Rule::entryPrologue, rule); }
  bool operator==(const Site &) const = default;
  auto operator<=>(const Site &other) const { return key() <=> other.key(); }
};

/// Something that is left as it is, but that the user should know of.
struct Notice {
  Pos at = 0;
  const char *text = "";
};

/// Appends a function's sites and notices, in order of position.
void findSites(const analysis::Program &program, const analysis::Function &function,
               const Settings &settings, std::vector<Site> &sites, std::vector<Notice> &notices);

} // namespace restep::rules
