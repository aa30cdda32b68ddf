// One recursion serves all three walks. It opens a layer, unpacks and visits each entry, and on
// the way out packs and rebuilds whatever changed. In a walk over two files, the second one, the
// twin, is opened in step with the first.
#include "formats/containers/contents.h"
#include "formats/containers/formats.h"
#include "formats/elf/code_object.h"
#include "support/memory_gate.h"
#include "support/parallel.h"

namespace restep::containers {
namespace {

using Visit = llvm::function_ref<Expected<std::optional<Image>>(const FoundObject &, Bytes twin)>;

/// Where in the file a layer is.
struct Level {
  std::string location;
  std::vector<uint32_t> position;
  unsigned jobs = 1;
  bool embedded = false;
  StringRef whyReadOnly;
  /// An outer layer has a pass. Waiting for another one while holding it could wait for ever.
  bool throughGate = false;
};

/// A container and, in a walk over two files, its twin. Otherwise the two are one.
struct Layer {
  Container &container;
  const Container &twin;
  Replacer replacer{container};
};

template <typename... Args> Error differs(const char *format, Args &&...args) {
  return makeError({Status::finding, llvm::formatv(format, std::forward<Args>(args)...).str()});
}

/// A guess at the work in an entry, which decides its share of the threads.
uint64_t weightOf(const Entry &entry) {
  bool skipped =
      entry.codec == Codec::none && object::targetOf(entry.stored) == object::Target::otherGpu;
  return skipped ? 0 : std::min(entry.plainSize(), limits::unpackedBytes);
}

/// Checks that no two entries share a byte, and searches the bytes that are in none.
Error searchBetweenEntries(Container &container) {
  const uint8_t *next = container.file.begin(), *released = next;
  llvm::sort(container.boundaries);
  auto searchUpTo = [&](const uint8_t *end) -> Error {
    for (auto boundary = std::ranges::upper_bound(container.boundaries, next);
         boundary != container.boundaries.end() && *boundary < end; ++boundary)
      TRY(addEmbedded(container, {std::exchange(next, *boundary), *boundary}));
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
    if (container.isPackage)
      releasePagesBehind(released, next);
  }
  return searchUpTo(container.file.end());
}

Error checkSameEntries(const Container &first, const Container &second, bool isEntry) {
  if (first.entries.size() != second.entries.size())
    return differs("the input has {0} entries here, and the output {1}", first.entries.size(),
                   second.entries.size());
  for (auto [before, after] : llvm::zip(first.entries, second.entries))
    if (before.embedded != after.embedded ||
        (!before.embedded && !first.renamesEntries && before.name != after.name))
      return differs("the output has entry '{0}' in place of '{1}'", after.name, before.name);
  if (first.wiring != second.wiring)
    return differs("the output's wrappers or tables do not lead to the same entries");
  if (isEntry && first.entries.empty() && first.file != second.file)
    return differs("it holds no code object, but its bytes changed");
  return Error::success();
}

std::string locationWithin(StringRef outer, StringRef name) {
  return (outer + (outer.empty() || name.empty() ? "" : ": ") + name).str();
}

Inventory inventoryOf(Container &container, StringRef location, std::span<Inventory> inner) {
  Inventory all = std::move(container.inventory);
  for (Unexamined &part : all.unexamined)
    part.location = locationWithin(location, part.location);
  for (Inventory &each : inner) {
    all.recognised |= each.recognised;
    llvm::move(each.unexamined, std::back_inserter(all.unexamined));
    llvm::move(each.kpackBinaries, std::back_inserter(all.kpackBinaries));
  }
  all.recognised |= container.recognised || !all.unexamined.empty();
  return all;
}

class Walker {
public:
  Walker(Bytes file, std::optional<Bytes> twin, Visit visit, const WalkOptions &options)
      : visit(visit), isExcluded(options.isExcluded), gate(options.gate ? *options.gate : ownGate),
        paired(twin), budget(file.size()), twinBudget(twin.value_or(Bytes()).size()) {}

  Expected<Replaced> walk(const Entry &entry, Bytes bytes, const Entry &twinEntry, Bytes twin,
                          const Level &level) {
    object::Target target = entry.open ? object::Target::notElf : object::targetOf(bytes);
    if (target >= object::Target::otherGpu)
      return visitObject(bytes, twin, target == object::Target::gfx1250, level);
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
    return walkLayer({*container, other ? *other : *container}, level);
  }

private:
  /// What a rebuild puts after a fragment can make it look whole.
  Expected<Replaced> walkAndReopen(const Entry &entry, Container &container, const Level &level) {
    const size_t count = container.entries.size();
    TRY_ASSIGN(Replaced result, walkLayer({container, container}, level));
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

  Expected<Replaced> visitObject(Bytes bytes, Bytes twin, bool isGfx1250, const Level &level) {
    Replaced result{{.recognised = true}};
    TRY_ASSIGN(result.output,
               visit({level.location, bytes, isGfx1250, level.embedded, level.position, level.jobs},
                     twin));
    if (result.output && level.embedded)
      return refuse("the object is embedded in data that cannot be written back");
    if (result.output && !level.whyReadOnly.empty())
      return refuse("{0}", level.whyReadOnly);
    return result;
  }

  Expected<Replaced> walkLayer(Layer layer, const Level &level) {
    Container &container = layer.container;
    std::vector<Entry> &entries = container.entries;
    std::vector<uint64_t> weights;
    const uint8_t *released = container.file.begin();
    for (const Entry &entry : entries) {
      weights.push_back(weightOf(entry));
      if (container.isPackage)
        releasePagesBehind(released, entry.stored.end());
    }
    WorkShares shares(weights, level.jobs);

    std::vector<Inventory> inventories(entries.size());
    TRY(parallelFor(entries.size(), shares.workers(), [&](size_t index, unsigned) {
      const Entry &entry = entries[index];
      Level inner = level;
      inner.location = locationWithin(level.location, entry.name);
      inner.position.push_back(index);
      // The packed size of a stream says little of what is in it.
      inner.jobs =
          entry.statesSize || entries.size() > 1 ? shares.jobsFor(weights[index]) : level.jobs;
      inner.embedded |= entry.embedded || entry.isListing;
      if (inner.whyReadOnly.empty())
        inner.whyReadOnly = container.whyReadOnly;
      Error error = walkEntry(layer, index, inner).moveInto(inventories[index]);
      if (container.isPackage) {
        releasePages(entry.stored);
        if (paired)
          releasePages(layer.twin.entries[index].stored);
      }
      return entry.name.empty() ? std::move(error) : within(entry.name, std::move(error));
    }));

    Replaced result{inventoryOf(container, level.location, inventories)};
    if (paired)
      TRY(compareListings(layer));
    else if (llvm::any_of(entries, [](const Entry &each) { return each.replacement.has_value(); }))
      TRY(rebuild(layer).moveInto(result.output));
    return result;
  }

  Expected<Inventory> walkEntry(Layer &layer, size_t index, Level &level) {
    Entry &entry = layer.container.entries[index];
    const Entry &twinEntry = layer.twin.entries[index];
    if (entry.isFile && isExcluded && isExcluded(entry.name))
      return Inventory{.unexamined = {{level.location, "excluded", Unexamined::Kind::excluded}}};
    if (paired && entry.isListing)
      return Inventory();

    std::optional<MemoryGate::Pass> pass;
    if (entry.codec != Codec::none && entry.statesSize && !std::exchange(level.throughGate, true))
      pass.emplace(gate, entry.unpackedSize + (paired ? twinEntry.plainSize() : 0));
    TRY_ASSIGN(Contents contents, Contents::of(layer.container, entry, budget));
    Contents twin;
    if (paired)
      TRY(within("in the output", Contents::of(layer.twin, twinEntry, twinBudget).moveInto(twin)));

    TRY_ASSIGN(Replaced result, walk(entry, contents.bytes, twinEntry, twin.bytes, level));
    if (contents.isFollowedByData)
      result.inventory.unexamined.push_back({level.location, "data after a compressed stream"});
    if (result.output)
      TRY(layer.replacer.replace(entry, std::move(*result.output), std::move(contents),
                                 level.jobs));
    if (paired && layer.container.hasListings && !entry.embedded &&
        !sameBytes(entry.stored, twinEntry.stored)) {
      layer.container.notePlain(entry, twin.bytes);
      entry.replacement = streamedImage(twinEntry.stored);
    }
    return std::move(result.inventory);
  }

  static Expected<Image> rebuild(Layer &layer) {
    std::vector<Entry> &entries = layer.container.entries;
    // An embedded entry is only some of the bytes between the real ones.
    llvm::erase_if(entries, [](const Entry &entry) { return entry.embedded; });
    TRY_ASSIGN(Listings listings, layer.container.updateListings());
    for (auto &[index, contents] : listings)
      TRY(layer.replacer.replace(entries[index], Image(std::move(contents)), {}, 1));
    return layer.container.rebuild();
  }

  /// The twin's listings must be what a rebuild would make of the twin's members.
  Error compareListings(Layer &layer) {
    if (!layer.container.hasListings)
      return Error::success();
    TRY_ASSIGN(Listings listings, layer.container.updateListings());
    for (auto [index, entry, twin] : llvm::enumerate(layer.container.entries, layer.twin.entries)) {
      if (!entry.embedded && layer.container.newNameOf(entry) != twin.name)
        return differs("the output has entry '{0}' in place of '{1}'", twin.name,
                       layer.container.newNameOf(entry));
      if (!entry.isListing)
        continue;
      TRY_ASSIGN(Contents old, Contents::of(layer.container, entry, budget));
      TRY_ASSIGN(Contents found, Contents::of(layer.twin, twin, twinBudget));
      if (found.bytes != (listings.contains(index) ? Bytes(listings[index]) : old.bytes))
        return differs("'{0}' has stale hashes in the output, or has changed in another way",
                       entry.name);
    }
    return Error::success();
  }

  Visit visit;
  const std::function<bool(StringRef)> &isExcluded;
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
