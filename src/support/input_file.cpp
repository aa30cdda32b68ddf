#include "support/input_file.h"

#include "support/file_mapping.h"
#include "support/large_vector.h"
#include "support/limits.h"
#include "support/parallel.h"
#include "support/signals.h"

#include <sys/mman.h>
#include <sys/stat.h>

namespace restep {
namespace {

using llvm::sys::RetryAfterSignal;

/// Below this, reading a file costs less than mapping it.
constexpr uint64_t smallestMapped = 64 << 10;

} // namespace

struct InputFile::State {
  bool map(unsigned jobs, IsStreamed isStreamed) {
    mapping = FileMapping::create(file.number, status.st_size);
    if (!mapping)
      return false;
    Bytes bytes = mapping->bytes;
    watch.emplace(SignalWatch::Kind::mapping, name, bytes);
    if (bytes.size() > limits::bytesInFlight || (isStreamed && isStreamed(bytes)))
      return true;
    // Mapping all pages in one call is several times as fast as a fault for each few.
    constexpr uint64_t worthAThread = 8 << 20;
    if (unsigned threads = workersFor(bytes.size() / worthAThread, jobs); threads > 1)
      faultIn(bytes.data(), bytes.size(), PageUse::read, threads);
    else
      madvise(const_cast<uint8_t *>(bytes.data()), bytes.size(), MADV_POPULATE_READ);
    return true;
  }

  Error readAll() {
    buffer.resize(S_ISREG(status.st_mode) ? status.st_size + 1 : smallestMapped);
    for (size_t size = 0;;) {
      ssize_t count = RetryAfterSignal(-1, read, file.number, &buffer[size], buffer.size() - size);
      if (count < 0)
        return systemError(name, "read");
      if (!count) {
        buffer.resize(size);
        return Error::success();
      }
      size += count;
      if (size > limits::streamBytes)
        return within(name, badInput("it has more than {0} bytes, the limit for a stream",
                                     limits::streamBytes));
      if (size == buffer.size())
        buffer.resize(size + smallestMapped);
    }
  }

  std::string name;
  FileDescriptor file;
  struct stat status{};
  std::unique_ptr<FileMapping> mapping;
  ByteVector buffer;
  std::optional<SignalWatch> watch;
};

Expected<InputFile> InputFile::open(StringRef path, unsigned jobs, IsStreamed isStreamed) {
  auto state = std::make_shared<State>();
  state->name = displayPath(path);
  bool opened =
      path == "-" ? state->file.duplicate(STDIN_FILENO) : state->file.open(state->name, O_RDONLY);
  if (!opened || fstat(state->file.number, &state->status))
    return systemError(state->name, "read");
  if (S_ISDIR(state->status.st_mode))
    return within(state->name, badInput("it is a directory, and a file is expected"));

  bool mappable = S_ISREG(state->status.st_mode) &&
                  static_cast<uint64_t>(state->status.st_size) >= smallestMapped &&
                  lseek(state->file.number, 0, SEEK_CUR) == 0;
  if (!mappable || !state->map(jobs, isStreamed)) {
    if (mappable && errno == ENOMEM)
      return systemError(state->name, "read");
    TRY(state->readAll());
  }
  InputFile input;
  input.contents = state->mapping ? state->mapping->bytes : Bytes(state->buffer);
  input.state = std::move(state);
  return input;
}

Error InputFile::checkUnchanged() const {
  const struct stat &then = state->status;
  struct stat now{};
  if (!S_ISREG(then.st_mode) || fstat(state->file.number, &now) ||
      (now.st_size == then.st_size && now.st_mtim.tv_sec == then.st_mtim.tv_sec &&
       now.st_mtim.tv_nsec == then.st_mtim.tv_nsec))
    return Error::success();
  return within(state->name, badInput("{0}", changedWhileRead));
}

} // namespace restep
