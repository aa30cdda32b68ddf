#include "support/input_file.h"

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
  State() = default;
  State(const State &) = delete;
  State &operator=(const State &) = delete;
  ~State() {
    if (!mapping.empty())
      munmap(const_cast<uint8_t *>(mapping.data()), mapping.size());
  }

  bool map(unsigned jobs) {
    // Mapping all pages in one call is several times as fast as a fault for each few.
    uint64_t size = status.st_size;
    constexpr uint64_t worthAThread = 8 << 20;
    bool isWhole = size <= limits::bytesInFlight;
    unsigned threads = isWhole ? workersFor(size / worthAThread, jobs) : 1;
    int populate = isWhole && threads == 1 ? MAP_POPULATE : 0;
    void *start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE | populate, file.number, 0);
    if (start == MAP_FAILED)
      return false;
    mapping = {static_cast<const uint8_t *>(start), size};
    faultIn(start, size, PageUse::read, threads);
    watch.emplace(SignalWatch::Kind::mapping, name, mapping);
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
  Bytes mapping;
  ByteVector buffer;
  std::optional<SignalWatch> watch;
};

Expected<InputFile> InputFile::open(StringRef path, unsigned jobs) {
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
  if (!mappable || !state->map(jobs)) {
    if (mappable && errno == ENOMEM)
      return systemError(state->name, "read");
    TRY(state->readAll());
  }
  InputFile input;
  input.contents = state->mapping.empty() ? Bytes(state->buffer) : state->mapping;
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
