#include "driver/files/comparison.h"

namespace restep::driver {

Expected<Comparison> compareObject(const containers::FoundObject &object, Bytes after,
                                   std::optional<E5m3Reading> verifyAs) {
  Comparison comparison{object.location, object.bytes, after};
  bool isExplained = true;
  if (object.bytes != after) {
    TRY_ASSIGN(verify::Changes changes, verify::findChanges(object.bytes, after));
    isExplained = changes.isComplete && !changes.list.empty();
    comparison.changes = std::move(changes.list);
  }
  // The changes stand on their own, even in an object that `check` would refuse.
  comparison.findings =
      llvm::expectedToOptional(
          rewrite::checkObject(object.bytes, {.jobs = object.jobs, .listSites = true}))
          .value_or(rewrite::Findings());
  if (verifyAs || !isExplained) {
    TRY_ASSIGN(comparison.verified,
               verify::verifyObject(object.bytes, after,
                                    {verifyAs.value_or(E5m3Reading::magnitude), object.jobs}));
  }
  return comparison;
}

} // namespace restep::driver
