#include "frontends/hook/cache.h"

#include "frontends/common/guest.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/Errno.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/xxhash.h>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace restep::hook {

using namespace std::chrono_literals;
namespace fs = llvm::sys::fs;

namespace {

constexpr uint32_t formatVersion = 1;
constexpr std::array<char, 8> entryMagic = {'R', 'E', 'S', 'T', 'E', 'P', 'C', 'E'};

/// Below this, a hit could not even save what storing and trimming cost.
constexpr auto shortestStoredRewrite = 2ms;
/// A read can be slow by chance, so the verdict does not stand for ever.
constexpr auto markerLifetime = 24h;
/// What even the smallest file takes from a disk.
constexpr uint64_t blockBytes = 4096;

/// An entry, open for reading.
class EntryFile {
public:
  explicit EntryFile(const std::string &path)
      : descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)) {}
  EntryFile(const EntryFile &) = delete;
  ~EntryFile() {
    if (descriptor >= 0)
      close(descriptor);
  }

  /// An entry is code that will run, so one that someone else could have written is not trusted.
  bool isOurs() {
    return fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) &&
           status.st_uid == geteuid() && !(status.st_mode & (S_IWGRP | S_IWOTH));
  }
  bool read(void *to, size_t size) const {
    for (char *at = static_cast<char *>(to), *end = at + size; at != end;) {
      ssize_t count = llvm::sys::RetryAfterSignal(-1, ::read, descriptor, at, end - at);
      if (count <= 0)
        return false;
      at += count;
    }
    return true;
  }
  uint64_t size() const { return status.st_size; }
  auto age() const {
    using std::chrono::system_clock;
    return system_clock::now() - system_clock::from_time_t(status.st_mtime);
  }
  void markUsed() const { futimens(descriptor, nullptr); }

private:
  int descriptor;
  struct stat status{};
};

struct StoredFile {
  llvm::sys::TimePoint<> used;
  uint64_t bytes;
  std::string path;
};

/// Entries, and the temporary files of writers that were killed. No other file is ever removed.
std::vector<StoredFile> storedFiles(const std::string &folder) {
  constexpr size_t keyDigits = 2 * sizeof(Key);
  std::vector<StoredFile> files;
  std::error_code error;
  for (fs::directory_iterator file(folder, error, /*follow_symlinks=*/false), end;
       !error && file != end; file.increment(error)) {
    StringRef stem = StringRef(file->path()).rsplit('/').second.split('.').first;
    if (stem.size() != keyDigits || !llvm::all_of(stem, llvm::isHexDigit))
      continue;
    if (auto status = file->status())
      files.push_back({status->getLastModificationTime(),
                       llvm::alignTo(status->getSize(), blockBytes), file->path()});
  }
  return files;
}

} // namespace

/// An entry is this, then the output.
struct Cache::Header {
  std::array<char, 8> magic = entryMagic;
  uint32_t version = formatVersion;
  uint32_t markedSlow = 0;
  Key key{};
  uint64_t sites = 0, rewriteNanoseconds = 0, outputBytes = 0, outputChecksum = 0;
  uint64_t checksum = 0; ///< Of the fields above.

  uint64_t computeChecksum() const {
    return llvm::xxh3_64bits({reinterpret_cast<const uint8_t *>(this), offsetof(Header, checksum)});
  }

  static std::optional<Header> read(EntryFile &file, const Key &key) {
    Header header;
    bool sound = file.isOurs() && file.read(&header, sizeof header) && header.magic == entryMagic &&
                 header.version == formatVersion && header.checksum == header.computeChecksum() &&
                 header.key == key && header.outputBytes == file.size() - sizeof header;
    return sound ? std::optional(header) : std::nullopt;
  }
};

Cache::Cache(CacheSettings given)
    : settings(std::move(given)), folder(settings.folder + "/v" + std::to_string(formatVersion)) {}

std::string Cache::whyUnused() const {
  if (settings.use == CacheSettings::Use::never || settings.maxBytes == 0)
    return "it is turned off";
  return settings.folder.empty() ? "neither HOME nor RESTEP_CACHE_DIR is set" : "";
}

std::string Cache::pathOf(const Key &key) const {
  return folder + "/" + llvm::toHex(key, /*LowerCase=*/true);
}

std::optional<Translation> Cache::find(const Key &key) {
  if (!whyUnused().empty())
    return std::nullopt;
  Clock::time_point start = Clock::now();
  EntryFile file(pathOf(key));
  std::optional<Header> header = Header::read(file, key);
  if (!header || header->markedSlow)
    return std::nullopt;
  Translation translation{ByteVector(header->outputBytes), header->sites};
  if (!file.read(translation.output.data(), translation.output.size()) ||
      llvm::xxh3_64bits(translation.output) != header->outputChecksum)
    return std::nullopt;

  file.markUsed();
  if (settings.use == CacheSettings::Use::whereFaster &&
      Clock::now() - start >= std::chrono::nanoseconds(header->rewriteNanoseconds))
    store({.markedSlow = 1, .key = key}, {});
  return translation;
}

bool Cache::isMarkedSlow(const Key &key) const {
  EntryFile file(pathOf(key));
  std::optional<Header> header = Header::read(file, key);
  return header && header->markedSlow && file.age() < markerLifetime;
}

void Cache::offer(const Key &key, const Translation &translation, Clock::duration rewriteTime) {
  if (!whyUnused().empty() || translation.failure)
    return;
  if (settings.use == CacheSettings::Use::whereFaster &&
      (rewriteTime < shortestStoredRewrite || isMarkedSlow(key)))
    return;
  store({.key = key,
         .sites = translation.sites,
         .rewriteNanoseconds = static_cast<uint64_t>(rewriteTime / 1ns)},
        translation.output);
}

void Cache::store(Header header, Bytes output) {
  header.outputBytes = output.size();
  header.outputChecksum = llvm::xxh3_64bits(output);
  header.checksum = header.computeChecksum();
  uint64_t bytes = llvm::alignTo(sizeof header + output.size(), blockBytes);
  if (bytes > settings.maxBytes ||
      fs::create_directories(folder, /*IgnoreExisting=*/true, fs::owner_all))
    return;
  makeRoom(bytes);

  std::string path = pathOf(header.key), temporary = path + ".XXXXXX";
  int descriptor = mkostemp(temporary.data(), O_CLOEXEC);
  if (descriptor < 0)
    return;
  bool written =
      embed::writeAll(descriptor, {reinterpret_cast<const uint8_t *>(&header), sizeof header}) &&
      embed::writeAll(descriptor, output);
  if (close(descriptor) != 0 || !written || rename(temporary.c_str(), path.c_str()) != 0)
    unlink(temporary.c_str());
}

void Cache::makeRoom(uint64_t bytes) {
  std::scoped_lock lock(mutex);
  if (bytes <= room) {
    room -= bytes;
    return;
  }
  // Listing the folder is slow, so room is made for several entries at a time.
  room = std::min(settings.maxBytes / 64, settings.maxBytes - bytes);
  std::vector<StoredFile> files = storedFiles(folder);
  std::ranges::sort(files, std::greater(), &StoredFile::used);
  uint64_t total = bytes + room;
  for (const StoredFile &file : files) {
    total += file.bytes;
    if (total > settings.maxBytes)
      unlink(file.path.c_str());
  }
}

Cache::Usage Cache::usage() const {
  Usage usage;
  for (const StoredFile &file : storedFiles(folder)) {
    ++usage.entries;
    usage.bytes += file.bytes;
  }
  return usage;
}

} // namespace restep::hook
