// Translations that this process has already made.
//
// A framework loads the same object once for each GPU, often from as many threads. The first to ask
// does the work and the others wait for it.
#pragma once

#include "frontends/hook/translation.h"

#include <condition_variable>
#include <list>
#include <map>
#include <mutex>

namespace restep::hook {

class Memo {
public:
  /// Keeps up to `maxBytes` of the latest results alive. Any other is found for as long as someone
  /// holds it, which costs nothing.
  explicit Memo(uint64_t maxBytes) : maxBytes(maxBytes) {}

  /// Calls `make` unless the result is known. If that throws, nothing is remembered.
  SharedTranslation get(const Key &key, llvm::function_ref<Translation()> make);
  /// Lets go of what it keeps alive, and keeps nothing from now on.
  void close();

private:
  struct Kept {
    Key key;
    SharedTranslation translation;
  };
  struct Entry {
    bool beingMade = false;
    std::weak_ptr<const Translation> translation;
    std::optional<std::list<Kept>::iterator> kept;
  };

  void keep(const Key &key, const SharedTranslation &translation);
  void shrink();

  std::mutex mutex;
  std::condition_variable finished;
  std::map<Key, Entry> entries;
  std::list<Kept> kept; ///< The most recently used comes first.
  uint64_t maxBytes, keptBytes = 0;
  size_t nextSweep = 0;
};

} // namespace restep::hook
