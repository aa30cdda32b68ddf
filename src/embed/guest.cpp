#include "embed/guest.h"

#include "support/text.h"

#include <llvm/Support/Errno.h>
#include <llvm/Support/ErrorHandling.h>

#include <mutex>
#include <stdexcept>
#include <unistd.h>

namespace restep::embed {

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
