// Running a kernel on the emulator with the caller's own memory as its buffers.
#pragma once

#include "support/bytes.h"
#include "support/error.h"

#include <restep/restep.h>

namespace restep::capi {

/// Returns the wave instructions that ran. After a failure the buffers are as they were.
Expected<uint64_t> run(Bytes file, const restep_launch *given);

} // namespace restep::capi
