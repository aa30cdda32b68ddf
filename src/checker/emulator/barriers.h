// Split barriers. A wave signals one, goes on, and later waits for it to have completed.
//
// Hardware counts signals without noting who sent them, and so does this.
#pragma once

#include <array>
#include <cstdint>

namespace restep::emulator {

class Barrier {
public:
  /// Returns whether this was the first signal of its round.
  bool signal();
  void leave();
  /// Lets a wave through once for each completion that it has not yet seen.
  bool admits(uint64_t &seenRounds) const;

  unsigned members = 0, signals = 0;
  uint64_t rounds = 0;

private:
  void completeIfFull();
};

struct WorkgroupBarriers {
  Barrier whole;
  std::array<Barrier, 16> named;
  unsigned namedCount = 0;
  unsigned waves = 0;         ///< At launch.
  Barrier *cluster = nullptr; ///< Its members are workgroups.
};

/// One wave's view of the barriers.
class Barriers {
public:
  static constexpr int workgroupId = -1, clusterId = -3;

  explicit Barriers(WorkgroupBarriers &shared) : shared(&shared) {}

  /// Null if instructions that name this barrier do nothing.
  Barrier *find(int id) const;
  unsigned namedCount() const { return shared->namedCount; }
  /// Returns whether the wave may go on.
  bool wait(int id);
  void join(int id);
  /// Returns whether the named barrier is left with no member.
  bool leave();
  void endWave();

  /// Whether the last wait did not get through.
  bool blocked = false;

private:
  WorkgroupBarriers *shared;
  int joined = 0;
  uint64_t seenWhole = 0, seenCluster = 0, seenNamed = 0;
};

} // namespace restep::emulator
