// Running clang, restep-build and lld.
//
// What passes between them stays in memory, so a build that is interrupted leaves no file behind.
#pragma once

#include "support/bytes.h"
#include "support/error.h"

namespace restep::toolchain {

/// A file without a name, which child processes can open as `path()`.
class MemoryFile {
public:
  static Expected<MemoryFile> create(StringRef contents = "");
  MemoryFile(MemoryFile &&other) noexcept : descriptor(std::exchange(other.descriptor, -1)) {}
  ~MemoryFile();

  std::string path() const { return "/proc/self/fd/" + std::to_string(descriptor); }
  Expected<std::string> read() const;

private:
  explicit MemoryFile(int descriptor) : descriptor(descriptor) {}
  int descriptor;
};

enum class Tool { clang, compiler, linker };

/// Returns the tool's standard output, and adds its standard error to `messages` even if it fails.
Expected<std::string> run(Tool tool, ArrayRef<std::string> arguments, std::string &messages,
                          bool *crashed = nullptr);

/// Whether clang will find ROCm's device libraries without being told where they are.
bool isRocmInstalled();

} // namespace restep::toolchain
