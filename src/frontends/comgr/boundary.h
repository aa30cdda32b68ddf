// What the exported functions share.
#pragma once

#include "frontends/comgr/log.h"
#include "frontends/common/guest.h"

#include <restep/comgr.h>

#include <memory>

namespace restep::comgr {

template <typename Body> amd_comgr_status_t guardedCall(Body body) noexcept {
  return embed::guarded(body, [](bool outOfMemory, const char *what) {
    logError(what);
    return outOfMemory ? AMD_COMGR_STATUS_ERROR_OUT_OF_RESOURCES : AMD_COMGR_STATUS_ERROR;
  });
}

struct Contents {
  amd_comgr_data_kind_t kind{};
  Bytes bytes;
  std::unique_ptr<uint8_t[]> copy; ///< The real Comgr lends no pointer to what it holds.
};

/// Fails if the object has no bytes.
Expected<Contents> contentsOf(amd_comgr_data_t data);

} // namespace restep::comgr
