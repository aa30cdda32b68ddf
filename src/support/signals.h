// Ending cleanly on a signal.
//
// A mapped input that shrinks raises SIGBUS at the next read, and Ctrl-C can come while a temporary
// file has a name. Only a program may handle signals, never a library, so the code that maps or
// creates files just says what it holds.
#pragma once

#include "support/bytes.h"

#include <string>

namespace restep {

constexpr StringRef changedWhileRead = "the file changed while it was read; run the command again";

/// From now on, a signal that ends the process first removes temporary files, and an input that
/// shrinks gives one line and exit status 2. A closed pipe or a limit on file size becomes an
/// ordinary write error. Programs started later are not affected.
void endCleanlyOnSignals();

/// Makes a file known to the handlers for as long as it lives.
class SignalWatch {
public:
  enum class Kind { mapping, temporary };

  SignalWatch(Kind kind, StringRef path, Bytes mapping = {});
  ~SignalWatch();
  SignalWatch(const SignalWatch &) = delete;
  SignalWatch &operator=(const SignalWatch &) = delete;

  const Kind kind;
  const std::string text; ///< The path of a temporary file, or the line to print for a mapping.
  const Bytes mapping;

private:
  size_t slot = 0;
};

} // namespace restep
