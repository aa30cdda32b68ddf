// Collects what the checks find, and gives each finding its place.
#pragma once

#include "checker/verify/program.h"
#include "checker/verify/verify.h"

namespace restep::verify {

/// Either node may be missing.
struct NodePair {
  NodeId input = noNode, output = noNode;
};

class Findings {
public:
  Findings(const Program &input, const Program &output, DecodeCache &cache)
      : input(input), output(output), cache(cache) {}

  /// The result may be given a rule or a state, until the next finding is added.
  template <typename... Args>
  Finding &differs(Check check, NodePair at, const char *format, Args &&...args) {
    return add(check, Verdict::differs, at, llvm::formatv(format, std::forward<Args>(args)...));
  }
  template <typename... Args>
  Finding &undecided(Check check, NodePair at, const char *format, Args &&...args) {
    return add(check, Verdict::undecided, at, llvm::formatv(format, std::forward<Args>(args)...));
  }
  /// A difference that breaks `rule`.
  Finding &breaks(Rule rule, Check check, NodePair at, std::string cause);

  /// The instruction, quoted.
  std::string quote(const Node &node) const;

  std::vector<Finding> all;

private:
  Finding &add(Check check, Verdict verdict, NodePair at, std::string cause);

  const Program &input, &output;
  DecodeCache &cache;
};

} // namespace restep::verify
