// Collects what the checks find, and gives each finding its place.
#pragma once

#include "checker/verify/graph/program.h"
#include "checker/verify/verify.h"

namespace restep::verify {

/// A place in each object. Either may be missing.
struct Pair {
  Pos input = noPos, output = noPos;

  bool operator==(const Pair &) const = default;
};

class Findings {
public:
  Findings(const Program &input, const Program &output) : input(input), output(output) {}

  /// The result may be given a state, until the next finding is added.
  template <typename... Args>
  Finding &differs(Check check, Pair at, const char *format, Args &&...args) {
    return add(check, Verdict::differs, at, llvm::formatv(format, std::forward<Args>(args)...));
  }
  template <typename... Args>
  Finding &undecided(Check check, Pair at, const char *format, Args &&...args) {
    return add(check, Verdict::undecided, at, llvm::formatv(format, std::forward<Args>(args)...));
  }
  Finding &add(Check check, Verdict verdict, Pair at, std::string cause);
  Finding &add(Finding finding);
  /// Takes back all but the first `count`.
  void truncate(size_t count);
  /// A difference that breaks `rule`.
  Finding &breaks(Rule rule, Check check, Pair at, std::string cause);

  /// The instruction, quoted.
  std::string quote(const Instruction &instruction) const;
  /// The verdict is settled, and nobody will read more.
  bool areEnough() const { return differences >= 1000; }

  std::vector<Finding> all;
  /// While it is set, whatever is found shows only that we cannot tell where this jump goes.
  Pos doubtedJump = noPos;

private:
  const Program &input, &output;
  size_t differences = 0;
};

} // namespace restep::verify
