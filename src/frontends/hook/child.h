// Running a program so that, to whoever started us, we seem to be that program.
#pragma once

#include "support/bytes.h"

#include <string>

namespace restep::hook {

struct Ending {
  int startError = 0; ///< The errno, if the program did not start.
  int status = 0;
  int signal = 0; ///< That killed it, if one did.
};

/// Runs `command` to its end, and passes on the signals that ask a process to stop or to act. They
/// stay blocked afterwards, so that the caller can finish.
Ending runChild(ArrayRef<std::string> command);

/// Ends this process by `signal`, without a core file.
[[noreturn]] void dieBy(int signal);

} // namespace restep::hook
