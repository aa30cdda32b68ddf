#include "driver/pairs.h"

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

Error checkMayBeMissing(const Input &input, StringRef outputPath) {
  auto visit = [&](const containers::FoundObject &object) {
    if (!object.isGfx1250)
      return Error(Error::success());
    return makeError({Status::finding, "there is no file " + outputPath.str()});
  };
  return within(input.path, containers::forEachObject(input.bytes, visit).takeError());
}

} // namespace restep::driver
