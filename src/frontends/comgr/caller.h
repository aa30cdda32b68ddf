// The ROCr of July 2026 loads the original when a rewrite fails, and prints nothing. So for that
// caller alone, a failure is told on standard error.
#pragma once

#include "support/bytes.h"

namespace restep::comgr {

/// `caller` is the return address of the exported function. It warns only if that lies in ROCr.
void warnIfRocrRunsTheOriginal(const void *caller, StringRef cause) noexcept;

} // namespace restep::comgr
