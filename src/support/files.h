// Reading inputs, and writing outputs so that a failure leaves nothing behind.
#pragma once

#include "support/image.h"

#include <memory>

namespace restep {

/// The contents of a file, mapped where possible. The path `-` is standard input.
class InputFile {
public:
  static Expected<InputFile> open(StringRef path);
  Bytes bytes() const { return contents; }

private:
  std::shared_ptr<const void> owner;
  Bytes contents;
};

/// Writes `image` to a temporary file beside `path`, then renames it. The path `-` is standard
/// output.
Error writeFile(StringRef path, const Image &image, unsigned jobs = 1);

} // namespace restep
