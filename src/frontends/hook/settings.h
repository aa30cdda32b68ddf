// The environment variables that steer the hook. docs/hook.md describes them.
#pragma once

#include "frontends/hook/cache.h"
#include "frontends/hook/runtime.h"
#include "rewriter/rewrite.h"

#include <map>

namespace restep::hook {

/// The hook's own file name, and the one under which late versions of ROCr look for a hook.
constexpr const char *libraryName = "librestep_hook.so";
constexpr const char *rocrLibraryName = "libhsa_hotswap_rocjitsu.so";

/// These name the user's report, and the one from which `restep exec` counts the loads.
constexpr const char *reportVariable = "RESTEP_REPORT";
constexpr const char *tallyVariable = "RESTEP_EXEC_TALLY";

/// `on` or `off`, for restep's hook alone. It outranks ROCr's switch, which AMD's translator obeys.
constexpr const char *switchVariable = "RESTEP_HOOK";
constexpr const char *rocrDisableVariable = "HSA_HOTSWAP_DISABLE";
constexpr const char *rocrEnableVariable = "HSA_HOTSWAP_ENABLE";

struct Settings {
  static Settings fromEnvironment();

  std::string disabledBy; ///< The variable that turns the hook off, if one does.
  bool verbose = false;
  std::optional<Board> stepping;
  rewrite::Options rewrite;
  bool verifies = true;
  uint64_t memoBytes = uint64_t{256} << 20;
  CacheSettings cache;
  std::string dumpFolder; ///< Where refused objects are saved; empty for nowhere.
  std::string report, tally;
  /// The variables that are set, of those that change which code runs.
  std::map<std::string, std::string> overrides;

  /// Values that make no sense, and without which the hook cannot tell what code is wanted.
  std::vector<std::string> errors;
  /// Values that make no sense, and for which the default is used.
  std::vector<std::string> warnings;
};

/// Whether ROCr takes the variable's value as true.
bool isSwitchedOn(const char *name);

} // namespace restep::hook
