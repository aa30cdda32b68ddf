#include "frontends/comgr/log.h"

#include "frontends/common/guest.h"

#include <cstdlib>

namespace restep::comgr {

bool isVerbose() {
  // Even an empty value turns it on.
  static const bool verbose = [] {
    const char *value = std::getenv("AMD_COMGR_EMIT_VERBOSE_LOGS");
    return value && StringRef(value) != "0";
  }();
  return verbose;
}

void log(StringRef line) {
  if (isVerbose())
    embed::printLine("hotswap: ", line);
}

void logError(StringRef line) {
  if (isVerbose())
    embed::printLine("hotswap: error: ", line);
}

void logError(const Failure &failure) {
  std::string place = Failure{.place = failure.place, .context = failure.context}.message();
  logError(failure.cause + (place.empty() ? "" : " (" + StringRef(place).rtrim(": ").str() + ")"));
}

} // namespace restep::comgr
