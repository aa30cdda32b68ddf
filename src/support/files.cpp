#include "support/files.h"

#include "support/limits.h"
#include "support/signals.h"

#include <llvm/Support/Errno.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

namespace restep {
namespace {

using llvm::sys::RetryAfterSignal;

constexpr StringRef temporaryPrefix = ".restep-", temporarySuffix = ".tmp";

/// Below this, reading a file costs less than mapping it.
constexpr uint64_t smallestMapped = 64 << 10;

class Descriptor {
public:
  Descriptor() = default;
  Descriptor(const Descriptor &) = delete;
  Descriptor &operator=(const Descriptor &) = delete;
  ~Descriptor() { close(); }

  bool open(const std::string &path, int flags, unsigned mode = 0) {
    number = RetryAfterSignal(-1, ::open, path.c_str(), flags | O_CLOEXEC | O_NOCTTY, mode);
    return number >= 0;
  }
  bool duplicate(int other) {
    number = fcntl(other, F_DUPFD_CLOEXEC, 0);
    return number >= 0;
  }
  bool close() { return number < 0 || ::close(std::exchange(number, -1)) == 0; }

  int number = -1;
};

std::string folderOf(StringRef path) {
  StringRef folder = llvm::sys::path::parent_path(path);
  return folder.empty() ? "." : folder.str();
}

std::string temporaryBeside(StringRef path) {
  static std::atomic<uint64_t> next = std::chrono::system_clock::now().time_since_epoch().count();
  return llvm::formatv("{0}/{1}{2}-{3:x-}{4}", folderOf(path), temporaryPrefix, getpid(), next++,
                       temporarySuffix);
}

/// A negative `offset` writes where the descriptor is.
bool writeAll(int descriptor, Bytes bytes, int64_t offset) {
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

} // namespace

Error systemError(StringRef path, StringRef action) {
  std::string cause = llvm::sys::StrError();
  return within(path, badInput("cannot {0}: {1}", action, cause));
}

struct InputFile::State {
  State() = default;
  State(const State &) = delete;
  State &operator=(const State &) = delete;
  ~State() {
    if (!mapping.empty())
      munmap(const_cast<uint8_t *>(mapping.data()), mapping.size());
  }

  bool map() {
    // Mapping all pages in one call is several times as fast as a fault for each few.
    uint64_t size = status.st_size;
    int populate = size <= limits::bytesInFlight ? MAP_POPULATE : 0;
    void *start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE | populate, file.number, 0);
    if (start == MAP_FAILED)
      return false;
    mapping = {static_cast<const uint8_t *>(start), size};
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
  Descriptor file;
  struct stat status{};
  Bytes mapping;
  ByteVector buffer;
  std::optional<SignalWatch> watch;
};

Expected<InputFile> InputFile::open(StringRef path) {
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
  if (!mappable || !state->map()) {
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

struct OutputFile::State {
  State() = default;
  State(const State &) = delete;
  State &operator=(const State &) = delete;
  ~State() {
    if (watch)
      unlink(temporary.c_str());
  }

  std::string pathInProc() const { return "/proc/self/fd/" + std::to_string(file.number); }

  void chooseTemporary() {
    temporary = temporaryBeside(path);
    watch.emplace(SignalWatch::Kind::temporary, temporary);
  }

  std::string path, temporary;
  Descriptor file;
  bool isStream = false;
  std::optional<SignalWatch> watch; ///< Set while `temporary` may exist.
};

OutputFile::OutputFile(std::unique_ptr<State> state) : state(std::move(state)) {}
OutputFile::OutputFile(OutputFile &&) noexcept = default;
OutputFile &OutputFile::operator=(OutputFile &&) noexcept = default;
OutputFile::~OutputFile() = default;

Expected<OutputFile> OutputFile::create(StringRef path, unsigned mode) {
  namespace fs = llvm::sys::fs;
  bool standard = isStandardOutput(path);
  fs::file_status status;
  if (!standard && fs::status(path, status))
    return replace(path, mode);
  if (fs::is_directory(status))
    return within(path, badInput("cannot write: it is a directory, and a file is expected"));
  if (fs::is_regular_file(status)) {
    llvm::SmallString<256> target = path;
    if (access(target.c_str(), W_OK) || (fs::is_symlink_file(path) && fs::real_path(path, target)))
      return systemError(path, "write");
    return replace(target, mode);
  }

  auto state = std::make_unique<State>();
  state->path = standard ? "standard output" : path.str();
  state->isStream = true;
  if (!(standard ? state->file.duplicate(STDOUT_FILENO) : state->file.open(state->path, O_WRONLY)))
    return systemError(state->path, "write");
  return OutputFile(std::move(state));
}

Expected<OutputFile> OutputFile::replace(StringRef path, unsigned mode) {
  auto state = std::make_unique<State>();
  state->path = path.str();
  // Only /proc can give a name to a file that has none.
  if (!state->file.open(folderOf(path), O_TMPFILE | O_WRONLY, mode) ||
      access(state->pathInProc().c_str(), F_OK)) {
    state->file.close();
    state->chooseTemporary();
    if (!state->file.open(state->temporary, O_WRONLY | O_CREAT | O_EXCL, mode))
      return systemError(path, "write");
  }
  return OutputFile(std::move(state));
}

int OutputFile::descriptor() const { return state->file.number; }

void OutputFile::reserve(uint64_t size) {
  // If it fails, the write either succeeds or says why not.
  if (!state->isStream && size >= limits::mebibyte)
    std::ignore = fallocate(descriptor(), FALLOC_FL_KEEP_SIZE, 0, static_cast<off_t>(size));
}

Error OutputFile::write(const Image &image, unsigned jobs) {
  auto sink = [&](uint64_t offset, Bytes bytes) -> Error {
    if (writeAll(descriptor(), bytes, state->isStream ? -1 : static_cast<int64_t>(offset)))
      return Error::success();
    // The kernel could not read a mapped input.
    if (errno == EFAULT)
      return within(state->path, badInput("cannot write: the input shrank while it was read"));
    return systemError(state->path, "write");
  };
  return image.writeTo(sink, state->isStream ? 1 : jobs);
}

Error OutputFile::commit() {
  if (state->isStream)
    return state->file.close() ? Error::success() : systemError(state->path, "write");
  if (!state->watch) {
    // A link cannot take the place of a file; only a rename can.
    state->chooseTemporary();
    if (linkat(AT_FDCWD, state->pathInProc().c_str(), AT_FDCWD, state->temporary.c_str(),
               AT_SYMLINK_FOLLOW))
      return systemError(state->path, "write");
  }
  // A network file system may report a full disk only now.
  if (!state->file.close() || rename(state->temporary.c_str(), state->path.c_str()))
    return systemError(state->path, "write");
  state->watch.reset();
  return Error::success();
}

Error writeFile(StringRef path, const Image &image, unsigned jobs) {
  TRY_ASSIGN(OutputFile file, OutputFile::create(path));
  TRY(file.write(image, jobs));
  return file.commit();
}

Error replaceWith(StringRef path, llvm::function_ref<int(const char *temporary)> make) {
  std::string temporary = temporaryBeside(path);
  SignalWatch watch(SignalWatch::Kind::temporary, temporary);
  bool failed = make(temporary.c_str()) || rename(temporary.c_str(), path.str().c_str());
  Error error = failed ? systemError(path, "write") : Error::success();
  // A rename between two links to one file succeeds, and leaves both.
  unlink(temporary.c_str());
  return error;
}

bool isAbandonedTemporary(StringRef name) {
  pid_t process = 0;
  uint64_t serial = 0;
  return name.consume_front(temporaryPrefix) && name.consume_back(temporarySuffix) &&
         !name.consumeInteger(10, process) && name.consume_front("-") &&
         !name.getAsInteger(16, serial) && process > 0 && kill(process, 0) && errno == ESRCH;
}

} // namespace restep
