#include "driver/files/verify.h"

#include "driver/files/pairs.h"
#include "support/memory_gate.h"

namespace restep::driver {

VerifiedFile verifyBytes(const Input &input, Bytes output, const verify::Options &options,
                         MemoryGate *gate) {
  auto compare = [&](const containers::FoundObject &object,
                     Bytes after) -> Expected<VerifiedObject> {
    TRY_ASSIGN(verify::Result result, verify::verifyObject(object.bytes, after, options));
    return VerifiedObject{object.location, std::move(result)};
  };
  VerifiedFile file;
  file.objects = compareObjects<VerifiedObject>(file, input, output, {options.jobs, gate}, compare);
  return file;
}

Expected<Reports<VerifiedFile>> verifyPaths(StringRef input, StringRef output,
                                            const verify::Options &options,
                                            const TreeOptions &treeOptions) {
  MemoryGate gate;
  return compareFiles<VerifiedFile>(input, output, options.jobs, treeOptions,
                                    [&](const Input &before, Bytes after, unsigned jobs) {
                                      verify::Options shared = options;
                                      shared.jobs = jobs;
                                      return verifyBytes(before, after, shared, &gate);
                                    });
}

} // namespace restep::driver
