// Writing relocated functions, once every address is decided.
#pragma once

#include "rewriter/layout/relocate/routes.h"

namespace restep::layout {

/// Where everything goes.
struct Placement {
  struct Function {
    uint64_t address = 0;
    uint32_t words = 0;
    std::unique_ptr<Routes> routes;
  };

  /// The new address of what a jump to `at` should run.
  uint64_t addressOf(const Job &job, Pos at) const;

  std::vector<Function> functions;
  ZeroedArray<uint32_t> blockOffsets;
};

/// Appends one function to `out`, and its share of the address map to `runs`.
Error emitFunction(const Job &job, const Placement &placement, uint32_t function, Splices &out,
                   std::vector<object::AddressMap::Run> &runs);

} // namespace restep::layout
