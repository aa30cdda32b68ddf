// One recursion serves all three walks. It opens a layer, unpacks and visits each entry, and on
// the way out packs and rebuilds whatever changed. In a walk over two files, the second one, the
// twin, is opened in step with the first.
#include "formats/containers/formats.h"
#include "formats/elf/code_object.h"
#include "support/limits.h"
#include "support/memory_gate.h"
#include "support/parallel.h"

#include <atomic>

namespace restep::containers {
namespace {

using Visit = llvm::function_ref<Expected<std::optional<Image>>(const FoundObject &, Bytes twin)>;

/// Where in the file a layer is.
struct Level {
  std::string location;
  std::vector<uint32_t> position;
  unsigned jobs = 1;
  bool embedded = false;
  /// An outer layer has a pass. Waiting for another one while holding it could wait for ever.
  bool throughGate = false;
};

template <typename... Args> Error differs(const char *format, Args &&...args) {
  return makeError({Status::finding, llvm::formatv(format, std::forward<Args>(args)...).str()});
}

bool isCodeObject(object::Target target) {
  return target == object::Target::gfx1250 || target == object::Target::otherGpu;
}

/// A guess at the work in an entry, which decides its share of the threads.
uint64_t weightOf(const Entry &entry) {
  bool skipped =
      entry.codec == Codec::none && object::targetOf(entry.stored) == object::Target::otherGpu;
  return skipped ? 0 : std::min(entry.plainSize(), limits::unpackedBytes);
}

/// Checks that no two entries share a byte, and searches the bytes that are in none.
Error searchBetweenEntries(Container &container) {
  const uint8_t *next = container.file.begin();
  llvm::sort(container.seams);
  auto searchUpTo = [&](const uint8_t *end) -> Error {
    for (auto seam = std::ranges::upper_bound(container.seams, next);
         seam != container.seams.end() && *seam < end; ++seam)
      TRY(addEmbedded(container, {std::exchange(next, *seam), *seam}));
    return addEmbedded(container, {next, end});
  };
  for (size_t index : storageOrder(container.entries)) {
    Bytes stored = container.entries[index].stored;
    if (stored.empty())
      continue;
    if (stored.begin() < next)
      return badInput("entry '{0}' overlaps another", container.entries[index].name);
    TRY(searchUpTo(stored.begin()));
    next = stored.end();
  }
  return searchUpTo(container.file.end());
}

Error checkSameEntries(const Container &first, const Container &second, bool isEntry) {
  if (first.entries.size() != second.entries.size())
    return differs("the input has {0} entries here, and the output {1}", first.entries.size(),
                   second.entries.size());
  for (auto [before, after] : llvm::zip(first.entries, second.entries))
    if (before.embedded != after.embedded || (!before.embedded && before.name != after.name))
      return differs("the output has entry '{0}' in place of '{1}'", after.name, before.name);
  if (first.wiring != second.wiring)
    return differs("the output's wrappers or tables do not lead to the same entries");
  if (isEntry && first.entries.empty() && first.file != second.file)
    return differs("it holds no code object, but its bytes changed");
  return Error::success();
}

/// What one file has used of its limits.
class Budget {
public:
  explicit Budget(uint64_t fileSize)
      : allowed(limits::unpackedAllowance + limits::unpackedRatio * fileSize) {}

  /// Counts all of a container's entries before any is unpacked.
  Error spend(const Container &container, StringRef location) {
    TRY(checkCount(entries += container.entries.size(), 0, 0));
    // Every entry's report repeats the names of the layers around it.
    names += container.entries.size() * location.size();
    if (names > limits::locationBytes)
      return badInput("the names of its entries take more than {0} bytes", limits::locationBytes);
    for (const Entry &entry : container.entries) {
      if (entry.codec == Codec::none)
        continue;
      if (entry.unpackedSize > limits::unpackedBytes)
        return badInput("an entry unpacks to {0} bytes; the limit is {1}", entry.unpackedSize,
                        limits::unpackedBytes);
      unpacked += entry.unpackedSize;
      if (unpacked > allowed)
        return badInput("it unpacks to more than {0} bytes, the limit for a file of its size",
                        allowed);
    }
    return Error::success();
  }

private:
  uint64_t allowed;
  std::atomic<uint64_t> entries = 0, names = 0, unpacked = 0;
};

/// An entry's plain bytes.
struct Contents {
  static Expected<Contents> of(const Entry &entry) {
    Contents contents{entry.stored};
    bool misaligned = reinterpret_cast<uintptr_t>(entry.stored.data()) % 8;
    if (entry.codec != Codec::none) {
      TRY_ASSIGN(contents.owned, unpack(entry.codec, entry.stored, entry.unpackedSize));
    } else if (misaligned && isCodeObject(object::targetOf(entry.stored))) {
      TRY_ASSIGN(contents.owned, Buffer::allocate(entry.stored.size()));
      llvm::copy(entry.stored, contents.owned.data.get());
    }
    if (contents.owned.data)
      contents.bytes = contents.owned.bytes();
    return contents;
  }

  Bytes bytes;
  Buffer owned;
};

class Walker {
public:
  Walker(Bytes file, std::optional<Bytes> twin, Visit visit, const WalkOptions &options)
      : visit(visit), gate(options.gate ? *options.gate : ownGate), paired(twin),
        budget(file.size()), twinBudget(twin.value_or(Bytes()).size()) {}

  Expected<Replaced> walk(const Entry &entry, Bytes bytes, const Entry &twinEntry, Bytes twin,
                          const Level &level) {
    object::Target target = entry.open ? object::Target::notElf : object::targetOf(bytes);
    if (isCodeObject(target))
      return visitObject({level.location, bytes, target == object::Target::gfx1250, level.embedded,
                          level.position, level.jobs},
                         twin);
    if (level.position.size() >= limits::nesting)
      return badInput("containers are nested more than {0} deep", limits::nesting);

    TRY_ASSIGN(std::unique_ptr<Container> container, open(entry, bytes, level, budget));
    std::unique_ptr<Container> other;
    if (paired) {
      Opened opened = open(twinEntry, twin, level, twinBudget);
      if (!opened)
        return within("in the output", opened.takeError());
      other = std::move(*opened);
      TRY(checkSameEntries(*container, *other, !level.position.empty()));
    }
    if (container->hasFragments && !paired)
      return walkAndReopen(entry, *container, level);
    return walkContainer(*container, other ? *other : *container, level);
  }

private:
  /// What a rebuild puts after a fragment can make it look whole.
  Expected<Replaced> walkAndReopen(const Entry &entry, Container &container, const Level &level) {
    const size_t count = container.entries.size();
    TRY_ASSIGN(Replaced result, walkContainer(container, container, level));
    if (!result.output)
      return result;
    ByteVector bytes = result.output->toBytes(level.jobs);
    Budget fresh(bytes.size());
    auto again = llvm::expectedToOptional(open(entry, bytes, level, fresh));
    if (!again || (*again)->entries.size() != count)
      return refuse("it holds a damaged piece of GPU code, which would be misread in the output");
    return result;
  }

  static Opened open(const Entry &entry, Bytes bytes, const Level &level, Budget &budget) {
    TRY_ASSIGN(auto container, entry.open ? entry.open(bytes) : openContainer(bytes, entry.claim));
    TRY(searchBetweenEntries(*container));
    TRY(budget.spend(*container, level.location));
    return container;
  }

  Expected<Replaced> visitObject(const FoundObject &object, Bytes twin) {
    Replaced result{{.recognised = true}};
    TRY_ASSIGN(result.output, visit(object, twin));
    if (result.output && object.embedded)
      return refuse("the object is embedded in data that cannot be written back");
    return result;
  }

  Expected<Replaced> walkContainer(Container &container, const Container &twin,
                                   const Level &level) {
    std::vector<Entry> &entries = container.entries;
    std::vector<uint64_t> weights;
    llvm::transform(entries, std::back_inserter(weights), weightOf);
    WorkShares shares(weights, level.jobs);

    std::vector<Inventory> inventories(entries.size());
    TRY(parallelFor(entries.size(), shares.workers(), [&](size_t index, unsigned) {
      const Entry &entry = entries[index];
      Level inner = level;
      inner.location += (inner.location.empty() || entry.name.empty() ? "" : ": ") + entry.name;
      inner.position.push_back(index);
      inner.jobs = shares.jobsFor(weights[index]);
      inner.embedded |= entry.embedded;
      Error error = walkEntry(container, entries[index], twin.entries[index], inner)
                        .moveInto(inventories[index]);
      return entry.name.empty() ? std::move(error) : within(entry.name, std::move(error));
    }));

    Replaced result;
    result.inventory.recognised =
        container.recognised || !entries.empty() || !container.unexamined.empty();
    for (std::string &reason : container.unexamined)
      result.inventory.unexamined.push_back({level.location, std::move(reason)});
    for (Inventory &inventory : inventories)
      llvm::move(inventory.unexamined, std::back_inserter(result.inventory.unexamined));
    if (llvm::any_of(entries, [](const Entry &entry) { return entry.replacement.has_value(); })) {
      // An embedded entry is only some of the bytes between the real ones.
      llvm::erase_if(entries, [](const Entry &entry) { return entry.embedded; });
      TRY_ASSIGN(result.output, container.rebuild());
    }
    return result;
  }

  Expected<Inventory> walkEntry(Container &container, Entry &entry, const Entry &twinEntry,
                                Level &level) {
    std::optional<MemoryGate::Pass> pass;
    if (entry.codec != Codec::none && !std::exchange(level.throughGate, true))
      pass.emplace(gate, entry.unpackedSize + (paired ? twinEntry.plainSize() : 0));
    TRY_ASSIGN(Contents contents, Contents::of(entry));
    Contents twin;
    if (paired)
      TRY(within("in the output", Contents::of(twinEntry).moveInto(twin)));

    TRY_ASSIGN(Replaced result, walk(entry, contents.bytes, twinEntry, twin.bytes, level));
    if (!result.output || !contents.owned.data) {
      entry.replacement = std::move(result.output);
      return result.inventory;
    }
    // The output refers to bytes that are about to be freed.
    ByteVector plain = std::exchange(result.output, std::nullopt)->toBytes(level.jobs);
    contents = {};
    if (entry.codec == Codec::none)
      entry.replacement.emplace(std::move(plain));
    else
      TRY(packEntry(container, entry, plain, level.jobs));
    return result.inventory;
  }

  static Error packEntry(Container &container, Entry &entry, Bytes plain, unsigned jobs) {
    entry.unpackedSize = plain.size();
    // A bundle's hash takes about as long as packing it.
    return parallelFor(2, jobs, [&](size_t task, unsigned) -> Error {
      if (task == 1) {
        container.notePlain(plain);
        return Error::success();
      }
      TRY_ASSIGN(ByteVector packed, pack(entry.codec, plain));
      entry.replacement.emplace(std::move(packed));
      return Error::success();
    });
  }

  Visit visit;
  MemoryGate ownGate;
  MemoryGate &gate;
  bool paired;
  Budget budget, twinBudget;
};

Expected<Replaced> walkFile(Bytes file, std::optional<Bytes> twin, Visit visit,
                            const WalkOptions &options) {
  Entry whole;
  return Walker(file, twin, visit, options)
      .walk(whole, file, whole, twin.value_or(Bytes()),
            {.jobs = workersFor(SIZE_MAX, options.jobs)});
}

Expected<Inventory> readOnlyWalk(Bytes file, std::optional<Bytes> twin, VisitPair visit,
                                 const WalkOptions &options) {
  auto keep = [&](const FoundObject &object, Bytes other) -> Expected<std::optional<Image>> {
    TRY(visit(object, other));
    return std::nullopt;
  };
  TRY_ASSIGN(Replaced result, walkFile(file, twin, keep, options));
  return result.inventory;
}

} // namespace

Expected<Inventory> forEachObject(Bytes file, llvm::function_ref<Error(const FoundObject &)> visit,
                                  const WalkOptions &options) {
  return readOnlyWalk(
      file, std::nullopt, [&](const FoundObject &object, Bytes) { return visit(object); }, options);
}

Expected<Replaced> replaceObjects(Bytes file, Replace replace, const WalkOptions &options) {
  return walkFile(
      file, std::nullopt, [&](const FoundObject &object, Bytes) { return replace(object); },
      options);
}

Expected<Inventory> forEachObjectPair(Bytes before, Bytes after, VisitPair visit,
                                      const WalkOptions &options) {
  return readOnlyWalk(before, after, visit, options);
}

} // namespace restep::containers
