// Translations that earlier processes left on disk.
//
// Rewriting is so fast that a cache can lose to it, above all on a network file system. So an entry
// records how long its rewrite took, and every read is timed against that. One that loses is
// replaced by a marker, which stops the next process from storing it again.
//
// Entries appear by rename and carry a checksum, so processes need no lock. The cache never fails a
// load: whatever goes wrong counts as a miss.
#pragma once

#include "frontends/hook/translation.h"

#include <chrono>
#include <mutex>

namespace restep::hook {

struct CacheSettings {
  enum class Use { whereFaster, always, never };
  Use use = Use::whereFaster;
  std::string folder;
  uint64_t maxBytes = uint64_t{4} << 30;
};

class Cache {
public:
  using Clock = std::chrono::steady_clock;

  explicit Cache(CacheSettings settings);

  std::optional<Translation> find(const Key &key);
  /// Stores a successful translation that took `rewriteTime` to make, if that pays.
  void offer(const Key &key, const Translation &translation, Clock::duration rewriteTime);

  struct Usage {
    uint64_t entries = 0, bytes = 0;
  };
  Usage usage() const;
  /// Why the cache is not used, or nothing if it is.
  std::string whyUnused() const;

private:
  struct Header;

  std::string pathOf(const Key &key) const;
  bool isMarkedSlow(const Key &key) const;
  void store(Header header, Bytes output);
  void makeRoom(uint64_t bytes);

  const CacheSettings settings;
  const std::string folder; ///< Holds the entries of this version of the format.
  std::mutex mutex;
  uint64_t room = 0; ///< What may be stored before the folder is measured again.
};

} // namespace restep::hook
