// Trials on a board. This process never starts ROCr. A child does, and works through the trials
// until one costs it the GPU; the next child goes on from there. They leave what they learn in
// shared memory, which outlives even a child that ROCr aborts.

#include "driver/device/selftest/trial.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/Support/Errno.h>

#include <csignal>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

namespace restep::device::selftest {
namespace {

constexpr uint32_t wavesPerComputeUnit = 32;
/// How long a call into ROCr may take, beyond the limit for a kernel.
constexpr double graceSeconds = 120;

/// A string that points at nothing outside itself.
struct Text {
  void set(StringRef text) { size = text.str().copy(characters, sizeof characters); }
  std::string get() const { return {characters, size}; }

  size_t size;
  char characters[1024];
};

struct SharedRun {
  Run::State state;
  uint64_t launches, waves;
  Text detail;
};

/// It starts as zeros, and one SharedRun for each trial follows it.
struct Shared {
  SharedRun *runs() { return reinterpret_cast<SharedRun *>(this + 1); }

  size_t next;
  bool opened; ///< By the latest child.
  uint32_t node, computeUnits;
  std::optional<uint32_t> revision;
  Text processor, rocrVersion, error;
};

Error work(ArrayRef<Trial> trials, const Settings &settings, Shared &shared) {
  auto watch = [&] {
    alarm(static_cast<unsigned>(std::min(settings.timeLimit.count() + graceSeconds, 1e9)));
  };
  watch();
  TRY_ASSIGN(Board board, Board::open(settings.rocrPath));
  const BoardInfo &info = board.info();
  shared.node = info.node;
  shared.computeUnits = info.computeUnits;
  shared.revision = info.revision;
  shared.processor.set(info.processor);
  shared.rocrVersion.set(info.rocrVersion);
  shared.opened = true;

  bool lost = false;
  auto launch = [&](Job &job) -> Expected<Outcome> {
    watch();
    TRY_ASSIGN(Outcome outcome, board.run(job, settings.timeLimit));
    if (outcome.translated)
      return refuse("ROCr translated a probe as it loaded it, which leaves nothing to be learned");
    lost = outcome.failure.has_value();
    return outcome;
  };
  for (; !lost && shared.next < trials.size(); ++shared.next) {
    const Trial &trial = trials[shared.next];
    if (trial.risky)
      settings.announce(trial.probe->name);
    Expected<Run> run =
        runTrial(trial, settings, std::max(info.computeUnits, 1u) * wavesPerComputeUnit, launch);
    TRY(within(trial.probe->name, run.takeError()));
    SharedRun &place = shared.runs()[shared.next];
    place = {run->state, run->launches, run->waves};
    place.detail.set(run->detail);
  }
  // Shutting down could hang or crash, and would then be blamed on the next trial.
  _exit(0);
}

/// Returns how the child ended, unless that was of its own accord.
Expected<std::string> runChild(ArrayRef<Trial> trials, const Settings &settings, Shared &shared) {
  shared.opened = false;
  pid_t child = fork();
  if (child < 0)
    return refuse("cannot start a process: {0}", llvm::sys::StrError());
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    shared.error.set(takeFailure(work(trials, settings, shared)).message());
    _exit(0);
  }
  int status = 0;
  llvm::sys::RetryAfterSignal(-1, waitpid, child, &status, 0);
  if (status == 0)
    return "";
  return WIFSIGNALED(status)
             ? llvm::formatv("its process ended: {0}", strsignal(WTERMSIG(status))).str()
             : llvm::formatv("its process ended with {0}", WEXITSTATUS(status)).str();
}

} // namespace

Error runOnBoard(ArrayRef<Trial> trials, const Settings &settings, Report &report) {
  size_t size = sizeof(Shared) + trials.size() * sizeof(SharedRun);
  void *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    throw std::bad_alloc();
  llvm::scope_exit unmap([&] { munmap(memory, size); });
  Shared &shared = *new (memory) Shared{};
  // If our parent left this ignored, a child would be reaped without us.
  std::signal(SIGCHLD, SIG_DFL);

  do {
    TRY_ASSIGN(std::string ending, runChild(trials, settings, shared));
    if (shared.opened)
      report.board = {shared.processor.get(), shared.node,       shared.computeUnits,
                      shared.revision,        settings.rocrPath, shared.rocrVersion.get()};
    report.interruption = shared.error.get();
    if (!ending.empty() && !shared.opened) {
      report.interruption = "ROCr did not start: " + ending;
    } else if (!ending.empty() && shared.next < trials.size()) {
      SharedRun &place = shared.runs()[shared.next++];
      place.state = Run::State::faulted;
      place.detail.set(ending);
    }
  } while (report.interruption.empty() && shared.next < trials.size());
  if (shared.next == 0 && !report.interruption.empty())
    return refuse("{0}", report.interruption);

  for (auto [trial, run] : llvm::zip(trials, ArrayRef(shared.runs(), trials.size())))
    *trial.run = {run.state, run.launches, run.waves, run.detail.get()};
  return Error::success();
}

} // namespace restep::device::selftest
