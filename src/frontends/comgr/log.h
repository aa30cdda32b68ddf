// Comgr's verbose log. Without AMD_COMGR_EMIT_VERBOSE_LOGS the library prints nothing at all.
#pragma once

#include "support/bytes.h"
#include "support/error.h"

namespace restep::comgr {

bool isVerbose();
void log(StringRef line);
void logError(StringRef line);
/// The cause comes first, since that is what readers of Comgr's log search for.
void logError(const Failure &failure);

} // namespace restep::comgr
