#pragma once

namespace restep {

/// Such as "0.1.0".
const char *version();

} // namespace restep
