// A progress bar on standard error.
#pragma once

#include "driver/files/tree.h"

#include <chrono>

namespace restep::report {

/// It shows only on a terminal, and leaves no trace.
class ProgressBar {
public:
  ProgressBar();
  ~ProgressBar() { clear(); }
  ProgressBar(const ProgressBar &) = delete;
  ProgressBar &operator=(const ProgressBar &) = delete;

  void update(const driver::Progress &progress);
  void clear();

private:
  std::chrono::steady_clock::time_point nextDraw;
  bool enabled = false, visible = false;
};

} // namespace restep::report
