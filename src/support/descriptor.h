// What reading and writing files share: a descriptor that closes itself, and errors from `errno`.
#pragma once

#include "support/bytes.h"
#include "support/error.h"

#include <llvm/Support/Errno.h>

#include <fcntl.h>
#include <unistd.h>
#include <utility>

namespace restep {

/// Bad input that gives `errno` as its cause: "PATH: cannot ACTION: No such file or directory".
inline Error systemError(StringRef path, StringRef action) {
  std::string cause = llvm::sys::StrError();
  return within(path, badInput("cannot {0}: {1}", action, cause));
}

/// A negative `offset` writes where the descriptor is.
inline bool writeAll(int descriptor, Bytes bytes, int64_t offset = -1) {
  while (!bytes.empty()) {
    ssize_t written = offset < 0 ? write(descriptor, bytes.data(), bytes.size())
                                 : pwrite(descriptor, bytes.data(), bytes.size(), offset);
    if (written < 0 && errno != EINTR)
      return false;
    bytes = bytes.drop_front(std::max<ssize_t>(written, 0));
    offset += offset < 0 ? 0 : std::max<ssize_t>(written, 0);
  }
  return true;
}

class FileDescriptor {
public:
  FileDescriptor() = default;
  FileDescriptor(const FileDescriptor &) = delete;
  FileDescriptor &operator=(const FileDescriptor &) = delete;
  ~FileDescriptor() { close(); }

  bool open(const std::string &path, int flags, unsigned mode = 0) {
    number =
        llvm::sys::RetryAfterSignal(-1, ::open, path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode);
    return number >= 0;
  }
  bool duplicate(int other) {
    number = fcntl(other, F_DUPFD_CLOEXEC, 0);
    return number >= 0;
  }
  bool close() { return number < 0 || ::close(std::exchange(number, -1)) == 0; }

  int number = -1;
};

} // namespace restep
