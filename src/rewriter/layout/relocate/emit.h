// Writing relocated functions, once every address is decided.
#pragma once

#include "rewriter/layout/relocate/pins.h"

namespace restep::layout {

/// Appends one function to `out`, and its share of the address map to `runs`.
Error emitFunction(const Job &job, const Placement &placement, const Pins &pins, uint32_t function,
                   Splices &out, std::vector<object::AddressMap::Run> &runs);

} // namespace restep::layout
