// Reading an input, which another program may change or cut short meanwhile.
#pragma once

#include "support/descriptor.h"

#include <memory>

namespace restep {

/// What messages call an input.
inline std::string displayPath(StringRef path) {
  return path == "-" ? "standard input" : path.str();
}

/// The contents of a file, mapped if it is large. The path `-` is standard input.
class InputFile {
public:
  /// Says of a file that it will be read a piece at a time, so that no page is loaded ahead.
  using IsStreamed = bool (*)(Bytes);

  static Expected<InputFile> open(StringRef path, unsigned jobs = 1,
                                  IsStreamed isStreamed = nullptr);
  Bytes bytes() const { return contents; }
  /// Fails if another program has written to the file since it was opened.
  Error checkUnchanged() const;

private:
  struct State;
  std::shared_ptr<const State> state;
  Bytes contents;
};

} // namespace restep
