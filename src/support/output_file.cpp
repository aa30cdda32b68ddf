#include "support/output_file.h"

#include "support/limits.h"
#include "support/signals.h"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/Path.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace restep {
namespace {

constexpr StringRef temporaryPrefix = ".restep-", temporarySuffix = ".tmp";

std::string temporaryBeside(StringRef path) {
  static std::atomic<uint64_t> next = std::chrono::system_clock::now().time_since_epoch().count();
  return llvm::formatv("{0}/{1}{2}-{3:x-}{4}", folderOf(path), temporaryPrefix, getpid(), next++,
                       temporarySuffix);
}

} // namespace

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
  FileDescriptor file;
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

Error OutputFile::sync() {
  return state->isStream || !fsync(descriptor()) ? Error::success()
                                                 : systemError(state->path, "write");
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

std::string folderOf(StringRef path) {
  StringRef folder = llvm::sys::path::parent_path(path);
  return folder.empty() ? "." : folder.str();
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
