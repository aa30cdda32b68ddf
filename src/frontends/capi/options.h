#pragma once

#include "rewriter/rewrite.h"

#include <restep/restep.h>

namespace restep::capi {

/// Reads options of any version of the structure. Null means the defaults.
Expected<rewrite::Options> readOptions(const restep_options *given);

} // namespace restep::capi
