// Assembly as an object whose line table points back at that text.
#pragma once

#include "support/bytes.h"
#include "support/error.h"

namespace restep::toolchain {

/// A relocatable gfx1250 object, or nothing unless `path` is text named .s, .S or .asm.
Expected<std::optional<std::string>> assembleWithLines(StringRef path, Bytes contents);

} // namespace restep::toolchain
