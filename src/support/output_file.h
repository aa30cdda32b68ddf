// Writing outputs so that a failure leaves nothing behind.
//
// An output is written to a file that has no name, and gets one only when it is whole. So not even
// SIGKILL leaves a partial file. Where the file system has no such files, a hidden temporary name
// stands in, which support/signals.h removes.
#pragma once

#include "support/descriptor.h"
#include "support/image.h"

#include <memory>

namespace restep {

inline bool isStandardOutput(StringRef path) { return path == "-" || path == "/dev/stdout"; }

/// A file that takes the place of `path` on commit, and is gone otherwise.
class OutputFile {
public:
  /// For a path that the user gave. A link is followed; `-`, a device or a pipe is written to.
  static Expected<OutputFile> create(StringRef path, unsigned mode = 0666);
  /// Replaces exactly this name, even if it is a link or is read-only.
  static Expected<OutputFile> replace(StringRef path, unsigned mode = 0666);

  OutputFile(OutputFile &&) noexcept;
  OutputFile &operator=(OutputFile &&) noexcept;
  ~OutputFile();

  /// Makes writing a large file quicker.
  void reserve(uint64_t size);
  Error write(const Image &image, unsigned jobs = 1);
  int descriptor() const;
  /// Waits until what was written is on disk.
  Error sync();
  Error commit();

private:
  struct State;
  explicit OutputFile(std::unique_ptr<State> state);
  std::unique_ptr<State> state;
};

/// "." for a path that has no folder in it.
std::string folderOf(StringRef path);

/// Creates, writes and commits.
Error writeFile(StringRef path, const Image &image, unsigned jobs = 1);

/// Puts what `make` creates, such as a link, in the place of `path` in one step. `make` is given a
/// temporary name and returns what a system call does.
Error replaceWith(StringRef path, llvm::function_ref<int(const char *temporary)> make);

/// Whether a file name is that of a temporary file whose process is gone.
bool isAbandonedTemporary(StringRef name);

} // namespace restep
