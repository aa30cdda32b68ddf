#include "formats/containers/container.h"

#include "support/limits.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

namespace restep::containers {

Claim claimOf(StringRef target) {
  StringRef processor = target.split(':').first;
  if (processor.ends_with("gfx1250") || processor.ends_with("gfx12-5-generic"))
    return Claim::gfx1250;
  bool other =
      processor.contains("gfx") || processor.starts_with("host-") || processor.contains("sm_");
  return other ? Claim::otherTarget : Claim::none;
}

Image Entry::takeStored() { return replacement ? std::move(*replacement) : Image::viewOf(stored); }

Expected<Image> Container::rebuild() { return refuse("this format cannot be written"); }

Error Container::addEntry(StringRef name, uint64_t offset, uint64_t size, Claim claim) {
  if (name.size() > limits::entryNameBytes)
    return badInput("an entry's name has {0} bytes; the limit is {1}", name.size(),
                    limits::entryNameBytes);
  if (!fitsWithin(offset, size, file.size()))
    return badInput("entry '{0}' has {1} bytes at offset {2}, but the data ends at {3}: "
                    "is the file cut short?",
                    name, size, offset, file.size());
  TRY(checkCount(entries.size() + 1, 0, 0));
  entries.push_back({name.str(), file.slice(offset, size), claim});
  return Error::success();
}

Error checkCount(uint64_t count, uint64_t bytesEach, uint64_t room) {
  if (count > limits::entries)
    return badInput("it has {0} entries; the limit is {1}", count, limits::entries);
  if (count * bytesEach > room)
    return badInput("its table of {0} entries is cut short", count);
  return Error::success();
}

std::vector<size_t> storageOrder(ArrayRef<Entry> entries) {
  // Entries are large, so their keys are gathered first.
  std::vector<std::tuple<const uint8_t *, const uint8_t *, size_t>> keys;
  keys.reserve(entries.size());
  for (auto [index, entry] : llvm::enumerate(entries))
    keys.emplace_back(entry.stored.begin(), entry.stored.end(), index);
  llvm::sort(keys);
  std::vector<size_t> order;
  order.reserve(keys.size());
  for (auto [begin, end, index] : keys)
    order.push_back(index);
  return order;
}

Repacked repack(Bytes region, uint64_t start, llvm::MutableArrayRef<Entry> entries,
                uint64_t maxAlignment) {
  uint64_t alignment = maxAlignment;
  for (const Entry &entry : entries)
    if (!entry.stored.empty())
      alignment = llvm::MinAlign(alignment, entry.stored.data() - region.data());

  Repacked result;
  result.offsets.resize(entries.size());
  const uint8_t *next = region.data() + start;
  for (size_t index : storageOrder(entries)) {
    Entry &entry = entries[index];
    if (entry.stored.begin() > next && !allZero({next, entry.stored.begin()}))
      result.image.appendView({next, entry.stored.begin()});
    result.image.padTo(llvm::alignTo(start + result.image.size(), alignment) - start);
    result.offsets[index] = start + result.image.size();
    result.image.append(entry.takeStored());
    next = std::max(next, entry.stored.end());
  }
  result.image.appendView({next, region.end()});
  return result;
}

} // namespace restep::containers
