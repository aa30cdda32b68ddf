#include "driver/files/collector.h"

#include "formats/packages/digest.h"

#include <llvm/ADT/StringSet.h>

#include <fnmatch.h>

namespace restep::driver {

void addFailure(FileOutcome &file, Error error) {
  addPlacedFailure(file,
                   file.path.empty() ? std::move(error) : within(file.path, std::move(error)));
}

void addPlacedFailure(FileOutcome &file, Error error) {
  if (error)
    file.failures.push_back(takeFailure(std::move(error)));
}

bool isExcluded(StringRef path, ArrayRef<std::string> patterns) {
  for (StringRef pattern : patterns) {
    pattern.consume_front("./");
    std::string text = pattern.rtrim('/').str();
    for (StringRef rest = path; !rest.empty(); rest = rest.split('/').second)
      if (!fnmatch(text.c_str(), rest.str().c_str(), 0))
        return true;
  }
  return false;
}

containers::WalkOptions walkOptionsFor(const Input &input, containers::WalkOptions options) {
  // A package lists no folders to pass over, so each one around a member is tried too.
  options.isExcluded = [patterns = input.excludes](StringRef path) {
    while (!patterns.empty() && !isExcluded(path, patterns) && path.contains('/'))
      path = path.rsplit('/').first;
    return isExcluded(path, patterns);
  };
  return options;
}

void refuseIfUnexamined(FileOutcome &file) {
  auto first = std::ranges::find(file.unexamined, containers::Unexamined::Kind::unopened,
                                 &containers::Unexamined::kind);
  if (first == file.unexamined.end())
    return;
  Error error = makeError({first->status, "not examined: " + first->reason});
  addFailure(file, first->location.empty() ? std::move(error)
                                           : within(first->location, std::move(error)));
  file.isRefusedAsUnexamined = true;
}

void addInventory(FileOutcome &file, const Input &input, Expected<containers::Inventory> inventory,
                  bool foundGfx1250) {
  file.wasRead = true;
  // Of a tree, most files are in no report.
  if (input.wantsHash && (!input.inTree || !inventory || foundGfx1250 || file.otherGpuObjects ||
                          !inventory->unexamined.empty()))
    file.sha256 = packages::sha256Of(input.bytes);
  if (!inventory)
    return addFailure(file, inventory.takeError());
  file.unexamined = std::move(inventory->unexamined);
  file.kpackBinaries = std::move(inventory->kpackBinaries);
  llvm::StringSet<> held(llvm::from_range, file.kpackBinaries);
  llvm::erase_if(file.unexamined, [&](const containers::Unexamined &part) {
    return part.kpack && held.contains(part.kpack->binary);
  });
  if (input.inTree || foundGfx1250)
    return;
  if (input.bytes.empty())
    addFailure(file, badInput("the file is empty"));
  else if (!inventory->recognised)
    addFailure(file, badInput("not an ELF file, offload bundle or archive of GPU code"));
  else
    refuseIfUnexamined(file);
}

} // namespace restep::driver
