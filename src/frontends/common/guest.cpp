#include "frontends/common/guest.h"

#include "support/text.h"

#include <llvm/Support/Errno.h>
#include <llvm/Support/ErrorHandling.h>

#include <csignal>
#include <mutex>
#include <stdexcept>
#include <unistd.h>

namespace restep::embed {
namespace {

/// Holds back a signal that a failed write raises in its thread, and drops it afterwards. How the
/// process handles signals is the host's affair, so only this thread's mask changes.
class MutedSignal {
public:
  explicit MutedSignal(int signal) {
    sigemptyset(&muted);
    sigaddset(&muted, signal);
    pthread_sigmask(SIG_BLOCK, &muted, &before);
    sigset_t pending;
    wasPending = sigpending(&pending) == 0 && sigismember(&pending, signal);
  }
  MutedSignal(const MutedSignal &) = delete;
  ~MutedSignal() {
    int error = errno;
    timespec noWait{};
    if (!wasPending)
      sigtimedwait(&muted, nullptr, &noWait);
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    errno = error;
  }

private:
  sigset_t muted{}, before{};
  bool wasPending = false;
};

} // namespace

void throwInsteadOfAborting() {
  static std::once_flag installed;
  std::call_once(installed, [] {
    llvm::install_bad_alloc_error_handler(
        [](void *, const char *, bool) { throw std::bad_alloc(); });
    llvm::install_fatal_error_handler(
        [](void *, const char *reason, bool) { throw std::runtime_error(reason); });
  });
}

void printLine(StringRef prefix, StringRef text) noexcept {
  try {
    writeAll(STDERR_FILENO, asBytes(prefix.str() + printable(text) + "\n"));
  } catch (const std::bad_alloc &) {
    writeAll(STDERR_FILENO, asBytes(prefix));
    writeAll(STDERR_FILENO, asBytes("out of memory\n"));
  }
}

bool writeAll(int descriptor, Bytes bytes) noexcept {
  MutedSignal closedPipe(SIGPIPE), fileSizeLimit(SIGXFSZ);
  while (!bytes.empty()) {
    ssize_t written =
        llvm::sys::RetryAfterSignal(-1, ::write, descriptor, bytes.data(), bytes.size());
    if (written <= 0)
      return false;
    bytes = bytes.drop_front(written);
  }
  return true;
}

} // namespace restep::embed
