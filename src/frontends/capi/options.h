#pragma once

#include "driver/files/tree.h"

#include <restep/restep.h>

namespace restep::capi {

using MutableBytes = llvm::MutableArrayRef<uint8_t>;

struct Options {
  driver::Options file;
  driver::TreeOptions tree;
  std::string originalsFolder;
};

/// Reads options of any version of the structure. Null means the defaults.
Expected<Options> readOptions(const restep_options *given);

Expected<E5m3Reading> readE5m3(uint32_t value);

/// Copies into `ours` as much of a structure that starts with its size as both versions have.
Error copyVersioned(const size_t *given, MutableBytes ours, StringRef name);

} // namespace restep::capi
