// Seeded damage to a rewritten object, of the kinds that a faulty rewriter would do.
#pragma once

#include "kernel_generator.h"

namespace restep::testing {

struct Mutant {
  std::string kind, description;
  ByteVector bytes;
};

/// Up to `count` mutants of `output`, spread evenly over the kinds that apply to it.
std::vector<Mutant> mutate(Bytes input, Bytes output, unsigned count, Random &random);

} // namespace restep::testing
