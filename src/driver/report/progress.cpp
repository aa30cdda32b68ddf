#include "driver/report/progress.h"

#include "driver/report/table.h"

#include <unistd.h>

namespace restep::report {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds interval(100);
constexpr StringRef eraseLine = "\r\033[K";

} // namespace

ProgressBar::ProgressBar() : nextDraw(Clock::now()) {
  const char *terminal = getenv("TERM");
  enabled = isatty(STDERR_FILENO) && (!terminal || StringRef(terminal) != "dumb");
}

void ProgressBar::update(const driver::Progress &progress) {
  if (progress.files == progress.totalFiles)
    return clear();
  if (!enabled || Clock::now() < nextDraw)
    return;
  constexpr uint64_t width = 30;
  uint64_t total = std::max<uint64_t>(progress.totalBytes, 1);
  uint64_t filled = progress.bytes * width / total;
  llvm::errs() << llvm::formatv("{0}[{1}{2}] {3,3}%  {4} of {5}", eraseLine,
                                std::string(filled, '#'), std::string(width - filled, '.'),
                                progress.bytes * 100 / total, number(progress.files),
                                counted(progress.totalFiles, "file"))
                      .str();
  visible = true;
  nextDraw = Clock::now() + interval;
}

void ProgressBar::clear() {
  if (std::exchange(visible, false))
    llvm::errs() << eraseLine;
}

} // namespace restep::report
