// Everything that a diff says about one object, short of its disassembly.
#pragma once

#include "checker/verify/changes.h"
#include "checker/verify/verify.h"
#include "driver/files/pairs.h"

namespace restep::driver {

struct Comparison {
  std::string location;
  Bytes before, after;
  std::vector<verify::Change> changes;
  rewrite::Findings findings; ///< Of the input.
  std::optional<verify::Result> verified;
};

/// With `verifyAs`, also runs the verifier, as it does if the changes do not explain the bytes.
Expected<Comparison> compareObject(const containers::FoundObject &object, Bytes after,
                                   std::optional<E5m3Reading> verifyAs);

} // namespace restep::driver
