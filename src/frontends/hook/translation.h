// The result of rewriting one object, and the key that it is remembered by.
#pragma once

#include "support/bytes.h"
#include "support/error.h"

#include <array>
#include <memory>

namespace restep::hook {

/// BLAKE3 of restep's build, the options and the object. A collision would run the wrong code, so
/// no weaker hash will do.
using Key = std::array<uint8_t, 32>;

struct Translation {
  ByteVector output; ///< Empty after a failure, or if there was nothing to fix.
  uint64_t sites = 0;
  std::optional<Failure> failure;
};

using SharedTranslation = std::shared_ptr<const Translation>;

} // namespace restep::hook
