// The GPU to build for, from names as people type them.
#pragma once

#include "support/bytes.h"
#include "support/error.h"

namespace restep::toolchain {

struct Target {
  std::string triple;                ///< Empty if none was given.
  std::string processor;             ///< Canonical: "gfx802" for "Tonga".
  std::string id;                    ///< With its settings, as in "gfx90a:xnack+".
  std::vector<std::string> features; ///< Each starts with its sign.
};

/// `gpu` is a processor, a target ID or a whole ISA name such as "amdgcn-amd-amdhsa--gfx1250".
/// Letter case does not matter anywhere.
Expected<Target> parseTarget(StringRef gpu, StringRef triple, StringRef features);

} // namespace restep::toolchain
