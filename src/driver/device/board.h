// A real gfx1250, driven through ROCr.
//
// A fault ends all of a process's queues, and nothing can stop a kernel that hangs. So after either
// the board takes no more jobs and frees nothing: the driver cleans up when the process ends.
#pragma once

#include "driver/device/job.h"

#include <chrono>

namespace restep::device {

using Seconds = std::chrono::duration<double>;

/// "12.5 us", "3 ms" or "60 s".
std::string timeText(Seconds time);

struct BoardInfo {
  /// "gfx1250 at node 2, revision 0 (A0)".
  std::string describe() const;

  std::string processor;
  uint32_t node = 0, computeUnits = 0;
  std::optional<uint32_t> revision;
  std::string rocrPath, rocrVersion;
};

class Board {
public:
  /// Takes the first gfx1250 that this ROCr lists. Refuses, saying what it found, if there is none.
  static Expected<Board> open(const std::string &rocrPath);
  Board(Board &&) noexcept;
  ~Board();

  const BoardInfo &info() const;
  /// An error means that the kernel was not started.
  Expected<Outcome> run(Job &job, Seconds timeLimit);

private:
  struct State;
  explicit Board(std::unique_ptr<State> state);
  std::unique_ptr<State> state;
};

} // namespace restep::device
