// The record of what the hook did: one line of JSON for each event, from any number of processes.
#pragma once

#include "frontends/hook/settings.h"

#include <array>
#include <string>

namespace llvm::json {
class OStream;
} // namespace llvm::json

namespace restep::hook {

/// What became of one load.
enum class Outcome {
  rewritten,
  safe,      ///< It was examined for an A0, and had nothing to fix.
  forwarded, ///< It is no gfx1250 code, or is not meant for an A0.
  refused,
};
constexpr size_t outcomeCount = static_cast<size_t>(Outcome::refused) + 1;

/// Where a translation came from.
enum class Source { rewriter, memo, cache };

struct Load {
  Outcome outcome = Outcome::forwarded;
  Bytes input; ///< Empty if unknown.
  AgentInfo agent;
  std::string reason; ///< Why it was forwarded or refused.
  std::string object; ///< The same for the same bytes; empty if they were not examined.
  Source source = Source::rewriter;
  uint64_t outputBytes = 0, sites = 0, microseconds = 0;
  uint32_t status = 0; ///< What the application was told.
  /// What may be gfx1250 code went unexamined to a board that reports itself as an A0.
  bool bypassed = false;
};

class Journal {
public:
  /// The report is created if need be. The tally belongs to `restep exec`, and is gone once that
  /// ends.
  explicit Journal(const Settings &settings)
      : report(settings.report), tally(settings.tally), overrides(settings.overrides) {}

  void recordStart() const;
  /// ROCr loaded the hook, which will look at nothing in this process.
  void recordDisabled(StringRef reason) const;
  void record(const Load &load) const;

private:
  void append(StringRef event, llvm::function_ref<void(llvm::json::OStream &)> fields) const;

  std::string report, tally;
  std::map<std::string, std::string> overrides;
};

struct Tally {
  /// Skips lines that it does not understand.
  static Tally of(StringRef journal);
  uint64_t count(Outcome outcome) const { return objects[static_cast<size_t>(outcome)]; }

  uint64_t processes = 0, loads = 0;
  uint64_t failedLoads = 0; ///< Those that the hook let through and the runtime rejected.
  /// By outcome. An examined object counts once, however often it was loaded.
  std::array<uint64_t, outcomeCount> objects{};
  /// Each way in which code was refused, or could reach an A0 unexamined, for people.
  std::vector<std::string> gaps;
};

} // namespace restep::hook
