#include "driver/files/pairs.h"

namespace restep::driver {

Error checkComparable(StringRef input, StringRef output) {
  if (input == "-" && output == "-")
    return badInput("only one of the two files can be standard input");
  if (isDirectory(input) == isDirectory(output))
    return Error::success();
  auto [folder, other] = isDirectory(input) ? std::pair(input, output) : std::pair(output, input);
  return within(folder, badInput("it is a directory and '{0}' is not; "
                                 "give two files or two directories",
                                 other));
}

Tree listPairs(StringRef input, StringRef output, ArrayRef<std::string> excludes) {
  Tree tree = Tree::list(input, excludes);
  for (TreeNode &file : std::exchange(tree.files, {})) {
    std::map<std::pair<dev_t, ino_t>, size_t> byCounterpart;
    for (std::string &name : file.names) {
      struct stat status{}; // All that are missing count as one.
      stat(joinPath(output, name).c_str(), &status);
      auto [known, isNew] =
          byCounterpart.try_emplace({status.st_dev, status.st_ino}, tree.files.size());
      if (isNew)
        tree.files.push_back({.status = file.status});
      tree.files[known->second].names.push_back(std::move(name));
    }
  }
  return tree;
}

Error checkMayBeMissing(const Input &input, StringRef outputPath) {
  auto visit = [&](const containers::FoundObject &object) {
    if (!object.isGfx1250)
      return Error(Error::success());
    return makeError({Status::finding, "there is no file " + outputPath.str()});
  };
  return within(input.path, containers::forEachObject(input.bytes, visit).takeError());
}

} // namespace restep::driver
