#include "driver/files/batch.h"

#include "driver/files/attributes.h"
#include "driver/files/tree.h"
#include "support/signals.h"

#include <set>

namespace restep::driver {
namespace {

/// Each waiting file holds a descriptor, and its work is lost if the run is stopped.
constexpr size_t mostWaiting = 128;
constexpr std::chrono::seconds longestWait(2);

/// Up to this many files wait for themselves alone, and not for what others write to their disk.
constexpr size_t mostSyncedSingly = 8;

class Syncer {
public:
  explicit Syncer(size_t count) : isSingly(count <= mostSyncedSingly) {}

  Error sync(int descriptor, StringRef path) {
    struct stat status{};
    if (!isSingly && !fstat(descriptor, &status) && !devices.insert(status.st_dev).second)
      return Error::success();
    // Some file systems cannot sync a folder.
    if ((isSingly ? fsync : syncfs)(descriptor) && errno != EINVAL)
      return systemError(path, "write");
    return Error::success();
  }

  Error sync(const std::string &path) {
    FileDescriptor file;
    return file.open(path, O_RDONLY) ? sync(file.number, path) : systemError(path, "read");
  }

private:
  bool isSingly;
  std::set<dev_t> devices;
};

Error checkAsExpected(const FileStep &step) {
  struct stat now{};
  const std::optional<struct stat> &then = step.expected;
  if (then && (lstat(step.paths[0].c_str(), &now) || now.st_ino != then->st_ino ||
               now.st_size != then->st_size || modifiedAt(now) != modifiedAt(*then)))
    return within(step.paths[0], badInput("{0}", changedWhileRead));
  return Error::success();
}

Error take(Transaction &transaction) {
  for (const FileStep &step : transaction.steps)
    TRY(checkAsExpected(step));
  std::set<std::string> folders; // Those whose new names may not be on disk yet.
  for (FileStep &step : transaction.steps) {
    if (step.file) {
      TRY(step.file->commit());
      TRY(linkToFirst(step.paths));
      folders.insert(folderOf(step.paths[0]));
      continue;
    }
    for (const std::string &folder : std::exchange(folders, {}))
      TRY(Syncer(1).sync(folder));
    for (const std::string &path : step.paths)
      if (unlink(path.c_str()))
        return systemError(path, "remove");
  }
  return Error::success();
}

} // namespace

void Batch::add(Transaction transaction) {
  std::scoped_lock lock(mutex);
  if (waiting.empty())
    oldest = Clock::now();
  waiting.push_back(std::move(transaction));
  if (waiting.size() >= mostWaiting || Clock::now() - oldest >= longestWait)
    flush();
}

std::map<std::string, Failure> Batch::finish() {
  std::scoped_lock lock(mutex);
  flush();
  return std::move(failures);
}

Error Batch::prepare() {
  std::vector<RecordedChange> records;
  std::set<std::string> paths;
  std::vector<const FileStep *> written;
  for (const Transaction &transaction : waiting) {
    llvm::append_range(records, transaction.records);
    paths.insert(transaction.syncFirst.begin(), transaction.syncFirst.end());
    for (const FileStep &step : transaction.steps)
      if (step.file)
        written.push_back(&step);
  }
  if (originals && !records.empty()) {
    TRY(originals->record(records));
    paths.insert({originals->pathOf(""), originals->folder, joinPath(originals->folder, "..")});
  }
  Syncer syncer(paths.size() + written.size());
  for (const FileStep *step : written)
    TRY(syncer.sync(step->file->descriptor(), step->paths[0]));
  for (const std::string &path : paths)
    TRY(syncer.sync(path));
  return Error::success();
}

void Batch::flush() {
  std::optional<Failure> common;
  if (Error error = prepare())
    common = takeFailure(std::move(error));
  for (Transaction &transaction : std::exchange(waiting, {})) {
    if (Error error = common ? makeError(*common) : take(transaction)) {
      Failure failure = takeFailure(std::move(error));
      for (const std::string &subject : transaction.subjects)
        failures.emplace(subject, failure);
    }
  }
}

Error linkToFirst(ArrayRef<std::string> paths) {
  for (const std::string &path : paths.drop_front())
    TRY(replaceWith(path,
                    [&](const char *temporary) { return link(paths[0].c_str(), temporary); }));
  return Error::success();
}

} // namespace restep::driver
