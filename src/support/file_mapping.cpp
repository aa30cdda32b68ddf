#include "support/file_mapping.h"

#include "support/limits.h"

#include <llvm/Support/MathExtras.h>

#include <map>
#include <mutex>
#include <sys/mman.h>
#include <unistd.h>

namespace restep {
namespace {

constexpr uint64_t chunkBytes = limits::mebibyte;

/// Releasing any other memory would clear it, so every mapping is known: its end, by its start.
struct Registry {
  std::mutex mutex;
  std::map<const uint8_t *, const uint8_t *> ends;
};

Registry &registry() {
  // A library's caller may still be at work when static objects are destroyed.
  static Registry &instance = *new Registry;
  return instance;
}

} // namespace

std::unique_ptr<FileMapping> FileMapping::create(int descriptor, uint64_t size) {
  void *start = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, descriptor, 0);
  if (start == MAP_FAILED)
    return nullptr;
  return std::unique_ptr<FileMapping>(new FileMapping({static_cast<const uint8_t *>(start), size}));
}

FileMapping::FileMapping(Bytes bytes) : bytes(bytes) {
  std::scoped_lock lock(registry().mutex);
  registry().ends[bytes.begin()] = bytes.end();
}

FileMapping::~FileMapping() {
  {
    std::scoped_lock lock(registry().mutex);
    registry().ends.erase(bytes.begin());
  }
  munmap(const_cast<uint8_t *>(bytes.data()), bytes.size());
}

void releasePages(Bytes bytes) {
  if (bytes.empty())
    return;
  Bytes mapping;
  {
    std::scoped_lock lock(registry().mutex);
    auto after = registry().ends.upper_bound(bytes.begin());
    if (after == registry().ends.begin() || std::prev(after)->second < bytes.end())
      return;
    mapping = {std::prev(after)->first, std::prev(after)->second};
  }
  // A read brings in the pages around its own too, and no later call would release those behind.
  constexpr uint64_t behind = 2 * limits::mebibyte;
  uint64_t begin = bytes.begin() - mapping.begin(), end = begin + bytes.size();
  begin = llvm::alignDown(begin - std::min(begin, behind), getpagesize());
  madvise(const_cast<uint8_t *>(mapping.data()) + begin, end - begin, MADV_DONTNEED);
}

void releasePagesBehind(const uint8_t *&released, const uint8_t *at) {
  if (at - released >= static_cast<ptrdiff_t>(chunkBytes))
    releasePages({std::exchange(released, at), at});
}

bool sameBytes(Bytes first, Bytes second) {
  bool same = first.size() == second.size();
  for (uint64_t at = 0; same && at < first.size(); at += chunkBytes) {
    Bytes left = first.drop_front(at).take_front(chunkBytes), right = second.slice(at, left.size());
    same = left == right;
    releasePages(left);
    releasePages(right);
  }
  return same;
}

Error forEachChunk(Bytes bytes, llvm::function_ref<Error(Bytes)> use) {
  while (!bytes.empty()) {
    Bytes chunk = bytes.take_front(chunkBytes);
    TRY(use(chunk));
    if (chunk.size() == chunkBytes)
      releasePages(chunk);
    bytes = bytes.drop_front(chunk.size());
  }
  return Error::success();
}

Image streamedImage(uint64_t size, const std::function<const uint8_t *()> &start) {
  Image image;
  for (uint64_t offset = 0; offset < size; offset += chunkBytes)
    image.append(std::min(size - offset, chunkBytes), [start, offset](auto part) {
      Bytes source(start() + offset, part.size());
      llvm::copy(source, part.begin());
      releasePages(source);
    });
  return image;
}

Image streamedImage(Bytes bytes) {
  return streamedImage(bytes.size(), [bytes] { return bytes.data(); });
}

} // namespace restep
