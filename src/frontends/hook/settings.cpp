#include "frontends/hook/settings.h"

#include "frontends/common/environment.h"

namespace restep::hook {
namespace {

using embed::readChoice;
using embed::readNumber;
using embed::variable;

void keep(Error error, std::vector<std::string> &messages) {
  if (error)
    messages.push_back(takeFailure(std::move(error)).message());
}

/// The hook's own switches know fewer spellings of false than ROCr's.
bool isNonZero(const char *name) { return !variable(name).empty() && variable(name) != "0"; }

std::string firstOf(std::initializer_list<std::string> choices) {
  for (const std::string &choice : choices)
    if (!choice.empty())
      return choice;
  return "";
}

std::string below(const char *folderVariable, const char *path) {
  std::string folder = variable(folderVariable);
  return folder.starts_with("/") ? folder + path : "";
}

void readSwitch(Settings &settings) {
  std::optional<bool> on;
  keep(readChoice(switchVariable, {{"on", true}, {"off", false}}, on), settings.errors);
  // A misspelt value fails the loads, for which the hook has to be there.
  if (on == false)
    settings.disabledBy = switchVariable;
  else if (variable(switchVariable).empty() && isSwitchedOn(rocrDisableVariable))
    settings.disabledBy = rocrDisableVariable;
}

void readRewriteOptions(Settings &settings) {
  rewrite::Options &options = settings.rewrite;
  options.keepsScratchSize = true;
  keep(embed::readFlag("RESTEP_CAUTIOUS", options.cautious), settings.errors);
  keep(embed::readFlag("RESTEP_VERIFY", settings.verifies), settings.errors);
  keep(embed::readLayout(options.layout), settings.errors);
  keep(readChoice("RESTEP_E5M3",
                  {{"magnitude", E5m3Reading::magnitude}, {"clamp", E5m3Reading::clamp}},
                  options.e5m3),
       settings.errors);
  if (isSwitchedOn("AMD_COMGR_HOTSWAP_ENTRY_TRAMPOLINES"))
    options.rules.set(rules::Rule::entryPrologue);

  uint64_t jobs = 0;
  keep(readNumber("RESTEP_JOBS", jobs), settings.warnings);
  options.jobs = std::min<uint64_t>(jobs, 1024);
}

void readCacheSettings(Settings &settings) {
  CacheSettings &cache = settings.cache;
  using enum CacheSettings::Use;
  keep(readChoice("RESTEP_CACHE", {{"auto", whereFaster}, {"always", always}, {"off", never}},
                  cache.use),
       settings.warnings);
  keep(readNumber("RESTEP_CACHE_BYTES", cache.maxBytes), settings.warnings);
  cache.folder = firstOf({variable("RESTEP_CACHE_DIR"), below("XDG_CACHE_HOME", "/restep"),
                          below("HOME", "/.cache/restep")});
}

} // namespace

bool isSwitchedOn(const char *name) {
  return !llvm::is_contained<StringRef>({"", "0", "off", "false", "no", "n", "f"},
                                        StringRef(variable(name)).lower());
}

Settings Settings::fromEnvironment() {
  Settings settings;
  readSwitch(settings);
  for (const char *name : {"RESTEP_STEPPING", "RESTEP_LAYOUT", "RESTEP_E5M3", "RESTEP_CAUTIOUS",
                           "RESTEP_VERIFY", switchVariable, rocrDisableVariable})
    if (std::string value = variable(name); !value.empty())
      settings.overrides.emplace(name, value);
  settings.verbose = isNonZero("HSA_HOTSWAP_VERBOSE");
  keep(readChoice("RESTEP_STEPPING", {{"a0", Board::a0}, {"b0", Board::b0}}, settings.stepping),
       settings.errors);
  readRewriteOptions(settings);
  keep(readNumber("HSA_HOTSWAP_TRANSLATION_MEMO_BYTES", settings.memoBytes), settings.warnings);
  readCacheSettings(settings);
  if (isNonZero("HSA_HOTSWAP_DUMP_SOURCE"))
    settings.dumpFolder = firstOf({variable("HSA_HOTSWAP_DUMP_DIR"), variable("TMPDIR"), "/tmp"});
  settings.report = variable(reportVariable);
  settings.tally = variable(tallyVariable);
  return settings;
}

} // namespace restep::hook
