#include "driver/comparison.h"

namespace restep::driver {

Expected<Comparison> compareObject(const containers::FoundObject &object, Bytes after,
                                   std::optional<E5m3Reading> verifyAs) {
  Comparison comparison{object.location, object.bytes, after};
  if (object.bytes != after) {
    TRY_ASSIGN(comparison.changes, verify::findChanges(object.bytes, after));
  }
  // The changes stand on their own, even in an object that `check` would refuse.
  comparison.findings =
      llvm::expectedToOptional(rewrite::checkObject(object.bytes, {.jobs = object.jobs}))
          .value_or(rewrite::Findings());
  // Code that cannot be lined up shows as no change, so that answer gets a second opinion.
  if (verifyAs || (comparison.changes.empty() && object.bytes != after)) {
    TRY_ASSIGN(comparison.verified,
               verify::verifyObject(object.bytes, after,
                                    {verifyAs.value_or(E5m3Reading::magnitude), object.jobs}));
  }
  return comparison;
}

} // namespace restep::driver
