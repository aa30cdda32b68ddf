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

Pairs listPairs(StringRef input, StringRef output, const TreeOptions &options) {
  Pairs pairs{Tree::list(input, options, {}), output.str()};
  Tree &tree = pairs.input;
  noteMissingLayers(tree);
  pairs.names = findNewNames(tree, output);
  for (const std::string &folder : findImageFolders(tree))
    if (Error error = compareImageDocuments(tree, folder, output, pairs.names))
      addFailure(tree.blindSpots.emplace_back(tree.pathOf(folder)), std::move(error));
  for (TreeNode &file : std::exchange(tree.files, {})) {
    std::map<std::pair<dev_t, ino_t>, size_t> byCounterpart;
    for (std::string &name : file.names) {
      struct stat status{}; // All that are missing count as one.
      stat(pairs.counterpartOf(name).c_str(), &status);
      auto [known, isNew] =
          byCounterpart.try_emplace({status.st_dev, status.st_ino}, tree.files.size());
      if (isNew)
        tree.files.push_back({.status = file.status});
      tree.files[known->second].names.push_back(std::move(name));
    }
  }
  return pairs;
}

Error checkMayBeMissing(const Input &input, StringRef outputPath) {
  auto visit = [&](const containers::FoundObject &object) {
    if (!object.isGfx1250)
      return Error(Error::success());
    return makeError({Status::finding, "there is no file " + outputPath.str()});
  };
  return within(
      input.path,
      containers::forEachObject(input.bytes, visit, walkOptionsFor(input, {})).takeError());
}

} // namespace restep::driver
