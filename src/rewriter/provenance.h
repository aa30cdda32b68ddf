// What an output's note says of the options; see formats/elf/provenance.h.
#pragma once

#include "rewriter/rewrite.h"

namespace restep::rewrite {

/// Those that decide the output's bytes, as flags. `layout` is the one that was used.
std::string describeOptions(const Options &options, Layout layout);

} // namespace restep::rewrite
