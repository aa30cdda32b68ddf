// How a process comes to load the hook: where the library is, and what ROCr must be told.
#pragma once

#include "support/bytes.h"
#include "support/error.h"

#include <map>

namespace restep::hook {

/// The hook that was built or installed with the running program.
Expected<std::string> findLibrary();

/// The variables to set so that every version of ROCr loads `library`, beside any other tools.
Expected<std::map<std::string, std::string>> environmentFor(StringRef library);

/// Sets the variables that keep ROCr from running AMD's translator, however it would be loaded.
/// Unless RESTEP_HOOK is `on`, they turn off our hook too.
void turnOffOtherTranslators();

} // namespace restep::hook
