#include "formats/containers/contents.h"

#include "formats/elf/code_object.h"
#include "support/parallel.h"

namespace restep::containers {
namespace {

Error unpackMember(const Entry &entry, Budget &budget, Contents &contents) {
  contents.spool = std::make_unique<Spool>();
  Spool &spool = *contents.spool;
  auto wrongSize = [&] {
    return badInput("it does not unpack to the stated {0} bytes", entry.unpackedSize);
  };
  if (entry.statesSize)
    TRY(spool.reserve(entry.unpackedSize));
  TRY_ASSIGN(Bytes rest, unpackStream(entry.codec, entry.stored, [&](Bytes plain) -> Error {
               if (!entry.statesSize)
                 TRY(budget.spendUnpacked(plain.size()));
               else if (spool.bytes().size() + plain.size() > entry.unpackedSize)
                 return wrongSize();
               return spool.append(plain);
             }));
  contents.bytes = spool.bytes();
  contents.isFollowedByData = !allZero(rest);
  if (entry.statesSize && contents.bytes.size() != entry.unpackedSize)
    return wrongSize();
  return Error::success();
}

} // namespace

Error Budget::spend(const Container &container, StringRef location) {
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
    TRY(spendUnpacked(entry.unpackedSize));
    if (container.isPackage)
      TRY(within(entry.name, checkExpansion(entry.stored.size(), entry.unpackedSize)));
  }
  return Error::success();
}

Error Budget::spendUnpacked(uint64_t size) {
  const uint64_t total = unpacked += size;
  if (total > allowed)
    return badInput("it unpacks to more than {0} bytes, the limit for a file of its size", allowed);
  return Error::success();
}

Expected<Contents> Contents::of(const Container &container, const Entry &entry, Budget &budget) {
  Contents contents{entry.stored};
  if (entry.codec == Codec::none) {
    if (reinterpret_cast<uintptr_t>(entry.stored.data()) % 8 &&
        object::targetOf(entry.stored) >= object::Target::otherGpu) {
      TRY_ASSIGN(contents.buffer, Buffer::allocate(entry.stored.size()));
      llvm::copy(entry.stored, contents.buffer.data.get());
    }
  } else if (container.isPackage) {
    TRY(unpackMember(entry, budget, contents));
  } else {
    TRY_ASSIGN(contents.buffer, unpack(entry.codec, entry.stored, entry.unpackedSize));
  }
  if (contents.buffer.data)
    contents.bytes = contents.buffer.bytes();
  if (!entry.embedded)
    TRY(container.checkPlain(entry, contents.bytes));
  return contents;
}

Error Replacer::replace(Entry &entry, Image plain, Contents old, unsigned jobs) {
  if (old.isFollowedByData)
    return refuse("its compressed stream is followed by data, which would be lost");
  if (container.isPackage) {
    TRY_ASSIGN(std::shared_ptr<Spool> spool, Spool::of(std::exchange(plain, {})));
    old = {};
    auto packed = entry.codec == Codec::none ? spool : std::make_shared<Spool>();
    TRY(packAndNote(entry, spool->bytes(), jobs,
                    [&](Bytes bytes) { return packed->append(bytes); }));
    return shelve(packed).moveInto(entry.replacement);
  }
  if (!old.isTemporary()) {
    entry.replacement = std::move(plain);
    return Error::success();
  }
  ByteVector bytes = std::exchange(plain, {}).toBytes(jobs), packed;
  old = {};
  TRY(packAndNote(entry, bytes, jobs, [&](Bytes more) {
    llvm::append_range(packed, more);
    return Error::success();
  }));
  entry.replacement.emplace(std::move(entry.codec == Codec::none ? bytes : packed));
  return Error::success();
}

Error Replacer::packAndNote(Entry &entry, Bytes plain, unsigned jobs, ByteSink sink) {
  entry.unpackedSize = plain.size();
  // A bundle's hash takes about as long as packing it.
  return parallelFor(entry.codec == Codec::none ? 1 : 2, jobs, [&](size_t task, unsigned) -> Error {
    if (task == 1)
      return pack(entry.codec, plain, entry.stored, sink);
    container.notePlain(entry, plain);
    return Error::success();
  });
}

Expected<Image> Replacer::shelve(const std::shared_ptr<Spool> &spool) {
  if (spool->isOnDisk()) {
    releasePages(spool->bytes());
    return imageOf(spool);
  }
  std::scoped_lock lock(mutex);
  uint64_t offset = shelf->bytes().size();
  TRY(shelf->append(spool->bytes()));
  return imageOf(shelf, offset);
}

} // namespace restep::containers
