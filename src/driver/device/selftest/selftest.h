// Runs each probe as it is and in both rewritten forms, and says what that shows.
#pragma once

#include "driver/device/board.h"
#include "driver/device/selftest/probes.h"
#include "rewriter/rewrite.h"

namespace restep::device::selftest {

struct Settings {
  std::optional<emulator::Stepping> emulated; ///< Unset: on a board.
  std::string rocrPath;
  Seconds timeLimit{};
  bool risky = false;
  /// Launches of a timing probe. 0: as many as fit in a second, up to 32.
  uint64_t repeats = 0;
  E5m3Reading e5m3 = E5m3Reading::magnitude;
  std::vector<std::string> only; ///< Names of probes or rules; empty for all.

  std::function<Expected<rewrite::Rewritten>(Bytes, const rewrite::Options &)> rewriter =
      rewrite::rewriteObject;
  /// Told of a run that may take the machine down, before it starts.
  std::function<void(StringRef)> announce = [](StringRef) {};
};

enum Form : uint8_t { original, lean, cautious, formCount };

/// What one form of a probe did.
struct Run {
  enum class State : uint8_t { notRun, skipped, refused, passed, wrong, faulted, hung };
  bool failed() const { return state >= State::wrong; }

  State state = State::notRun;
  uint64_t launches = 0, waves = 0;
  std::string detail;
};

struct Row {
  enum class Fix { holds, fails, refused, untried };
  Fix fix() const;
  /// Whether the original passed, if it ran.
  std::optional<bool> originalPassed() const;

  Probe probe;
  std::array<Run, formCount> runs;
};

struct Report {
  enum class Behaviour { a0, b0, neither, unknown };
  Behaviour behaviour() const;
  /// Whether a question's claim is true here, if this stepping can tell.
  std::optional<bool> answer(const Row &row) const;
  /// On the emulator alone: the original did not do what its stepping should.
  bool isUnexpected(const Row &row) const;
  Status status() const;

  std::optional<emulator::Stepping> emulated;
  std::optional<BoardInfo> board;
  E5m3Reading e5m3{};
  bool risky = false;
  std::vector<Row> rows;
  std::string interruption; ///< Why some probes were not run, if the board was lost.
};

/// On a board, this forks. It refuses if there is none.
Expected<Report> runSelftest(const Settings &settings);

void printReport(llvm::raw_ostream &out, const Report &report);
void writeReportJson(llvm::raw_ostream &out, const Report &report, StringRef version);

} // namespace restep::device::selftest
