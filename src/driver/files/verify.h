// Verifying every gfx1250 object in a file, or in a tree, against its counterpart.
#pragma once

#include "checker/verify/verify.h"
#include "driver/files/tree.h"

namespace restep::driver {

inline Status statusOf(verify::Verdict verdict) {
  if (verdict == verify::Verdict::same)
    return Status::ok;
  return verdict == verify::Verdict::differs ? Status::finding : Status::refused;
}

struct VerifiedObject {
  std::string location;
  verify::Result result;
};

/// A failure with Status::finding is a difference between the containers.
struct VerifiedFile : FileOutcome {
  Status status() const {
    Status status = failureStatus();
    for (const VerifiedObject &object : objects)
      status = worse(status, statusOf(object.result.verdict));
    return status;
  }

  std::vector<VerifiedObject> objects;
};

/// It is thread-safe and prints nothing.
VerifiedFile verifyBytes(const Input &input, Bytes output, const verify::Options &options,
                         MemoryGate *gate = nullptr);

/// Two files or two trees.
Expected<Reports<VerifiedFile>> verifyPaths(StringRef input, StringRef output,
                                            const verify::Options &options,
                                            const TreeOptions &treeOptions);

} // namespace restep::driver
