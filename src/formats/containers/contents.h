// An entry's plain bytes on their way into a walk, and its new ones on their way out.
//
// A package may be far larger than memory, so the members of one go through spools, and their pages
// are released as the walk moves on. What a GPU runtime loads whole stays on the heap.
#pragma once

#include "formats/containers/container.h"
#include "support/limits.h"
#include "support/spool.h"

#include <atomic>
#include <mutex>

namespace restep::containers {

/// What one file has used of its limits.
class Budget {
public:
  explicit Budget(uint64_t fileSize)
      : allowed(limits::unpackedAllowance + limits::unpackedRatio * fileSize) {}

  /// Counts all of a container's entries before any is unpacked.
  Error spend(const Container &container, StringRef location);
  Error spendUnpacked(uint64_t size);

private:
  uint64_t allowed;
  std::atomic<uint64_t> entries = 0, names = 0, unpacked = 0;
};

struct Contents {
  static Expected<Contents> of(const Container &container, const Entry &entry, Budget &budget);
  /// Whether `bytes` go when this does.
  bool isTemporary() const { return buffer.data || spool; }

  Bytes bytes;
  bool isFollowedByData = false; ///< More than zeros comes after its compressed stream.
  Buffer buffer;
  std::unique_ptr<Spool> spool;
};

/// Gives the entries of one container their replacements, from any number of threads.
class Replacer {
public:
  explicit Replacer(Container &container) : container(container) {}

  /// `plain` may refer to `old`, which is freed as soon as it can be.
  Error replace(Entry &entry, Image plain, Contents old, unsigned jobs);

private:
  Error packAndNote(Entry &entry, Bytes plain, unsigned jobs, ByteSink sink);
  Expected<Image> shelve(const std::shared_ptr<Spool> &spool);

  Container &container;
  std::mutex mutex;
  /// The small replacements of a package, which together may be large.
  std::shared_ptr<Spool> shelf = std::make_shared<Spool>();
};

} // namespace restep::containers
