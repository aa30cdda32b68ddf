#include "driver/files/comparison.h"
#include "formats/elf/provenance.h"

namespace restep::driver {

Expected<Comparison> compareObject(const containers::FoundObject &object, Bytes after,
                                   std::optional<E5m3Reading> verifyAs) {
  Comparison comparison{object.location, object.bytes, after};
  bool isExplained = true;
  if (object.bytes != after) {
    TRY_ASSIGN(verify::Changes changes, verify::findChanges(object.bytes, after));
    isExplained = changes.isComplete && !changes.list.empty() &&
                  llvm::none_of(changes.list, [](const verify::Change &change) {
                    return change.before.size && change.rule.empty();
                  });
    comparison.changes = std::move(changes.list);
  }
  std::vector<object::Provenance> notes = object::readProvenance(after);
  const bool cautious = !notes.empty() && StringRef(notes.back().options).contains("--cautious");
  // The changes stand on their own, even in an object that `check` would refuse.
  comparison.findings =
      llvm::expectedToOptional(
          rewrite::checkObject(object.bytes,
                               {.jobs = object.jobs, .listSites = true, .cautious = cautious}))
          .value_or(rewrite::Findings());
  if (verifyAs || !isExplained) {
    TRY_ASSIGN(comparison.verified,
               verify::verifyObject(object.bytes, after,
                                    {verifyAs.value_or(E5m3Reading::magnitude), object.jobs}));
  }
  return comparison;
}

} // namespace restep::driver
