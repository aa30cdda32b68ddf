#include "frontends/hook/memo.h"

#include <llvm/ADT/ScopeExit.h>

namespace restep::hook {
namespace {

/// Refusals and clean objects have no output, but must not pile up without bound either.
uint64_t costOf(const Translation &translation) { return translation.output.size() + 512; }

} // namespace

SharedTranslation Memo::get(const Key &key, llvm::function_ref<Translation()> make) {
  std::unique_lock lock(mutex);
  finished.wait(lock, [&] { return !entries[key].beingMade; });
  Entry &entry = entries[key];
  SharedTranslation translation = entry.translation.lock();
  if (!translation) {
    entry.beingMade = true;
    lock.unlock();
    llvm::scope_exit wakeOthers([&] {
      lock.lock();
      entry.translation = translation;
      entry.beingMade = false;
      finished.notify_all();
    });
    translation = std::make_shared<const Translation>(make());
  }
  keep(key, translation);
  shrink();
  return translation;
}

void Memo::close() {
  std::scoped_lock lock(mutex);
  maxBytes = 0;
  shrink();
}

void Memo::keep(const Key &key, const SharedTranslation &translation) {
  Entry &entry = entries[key];
  if (entry.kept) {
    kept.splice(kept.begin(), kept, *entry.kept);
  } else if (costOf(*translation) <= maxBytes) {
    entry.kept = kept.insert(kept.begin(), {key, translation});
    keptBytes += costOf(*translation);
  }
}

void Memo::shrink() {
  for (; keptBytes > maxBytes; kept.pop_back()) {
    keptBytes -= costOf(*kept.back().translation);
    entries[kept.back().key].kept.reset();
  }
  if (entries.size() < nextSweep)
    return;
  std::erase_if(entries, [](const auto &item) {
    return !item.second.beingMade && item.second.translation.expired();
  });
  nextSweep = 2 * entries.size() + 64;
}

} // namespace restep::hook
