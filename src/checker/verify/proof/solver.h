// What the verifier asks of a solver. It links none itself.
#pragma once

#include "checker/verify/proof/terms.h"

namespace restep::verify {

struct Solution {
  enum Kind : uint8_t { equal, different, unknown } kind = unknown;
  /// The value of each probe, in a lane and for inputs that make them different.
  std::vector<uint32_t> probes;
};

class Solver {
public:
  virtual ~Solver() = default;
  /// Whether two terms are equal in every lane, for all inputs. Several threads may ask at once.
  virtual Solution compare(Term left, Term right, ArrayRef<Term> probes) const = 0;
};

} // namespace restep::verify
