// Clang's offload bundles: one object for each target, plain or compressed as a whole.
//
//   plain        magic, u64 count, then for each entry u64 offset, u64 size, u64 ID length, ID
//   compressed   "CCOB", u16 version, u16 method, sizes, u64 hash, then a packed plain bundle
#include "formats/containers/formats.h"

#include <llvm/Support/MD5.h>

namespace restep::containers {
namespace {

struct Record {
  uint64_t offset, size, idLength;
};

class Bundle : public Container {
public:
  using Container::Container;

  Error read() {
    tableEnd = bundleMagic.size() + sizeof(uint64_t);
    if (file.size() < tableEnd)
      return badInput("the bundle's header is cut short");
    auto count = load<uint64_t>(&file[bundleMagic.size()]);
    TRY(checkCount(count, sizeof(Record), file.size() - tableEnd));
    for (uint64_t index = 0; index < count; ++index)
      TRY(readRecord());
    for (const Entry &entry : entries)
      if (!entry.stored.empty() && offsetOf(entry) < tableEnd)
        return badInput("entry '{0}' overlaps the bundle's table", entry.name);
    return Error::success();
  }

  /// A bundle does not state its size: it ends with its last entry.
  uint64_t size() const {
    uint64_t end = tableEnd;
    for (const Entry &entry : entries)
      end = std::max(end, offsetOf(entry) + entry.stored.size());
    return end;
  }

  Expected<Image> rebuild() override {
    ByteVector table = file.take_front(tableEnd).vec();
    for (auto [record, entry] : llvm::zip(records, entries))
      store(&table[record + offsetof(Record, size)], entry.newStoredSize());
    Repacked body = repack(file, tableEnd, entries, 4096);
    for (auto [record, offset] : llvm::zip(records, body.offsets))
      store(&table[record + offsetof(Record, offset)], offset);
    Image image(std::move(table));
    image.append(std::move(body.image));
    return image;
  }

private:
  Error readRecord() {
    if (!fitsWithin(tableEnd, sizeof(Record), file.size()))
      return badInput("the bundle's table is cut short");
    auto record = load<Record>(&file[tableEnd]);
    records.push_back(tableEnd);
    tableEnd += sizeof record;
    if (!fitsWithin(tableEnd, record.idLength, file.size()))
      return badInput("the bundle's table is cut short");
    StringRef id = asText(file.slice(tableEnd, record.idLength));
    tableEnd += id.size();
    return addEntry(id, record.offset, record.size, claimOf(id));
  }

  std::vector<uint64_t> records; ///< Where each entry's Record is.
  uint64_t tableEnd = 0;
};

struct CompressedHeader {
  static constexpr size_t sizesOffset = 8;

  /// Version 1 has no total, version 2 has sizes of 32 bits, and version 3 of 64.
  size_t size() const { return version == 1 ? 20 : version == 2 ? 24 : 32; }

  uint16_t version = 0;
  Codec codec = Codec::none;
  uint64_t total = 0, unpacked = 0;
};

Expected<CompressedHeader> readCompressedHeader(Bytes bytes) {
  if (bytes.size() < CompressedHeader::sizesOffset)
    return badInput("the compressed bundle's header is cut short");
  CompressedHeader header{load<uint16_t>(&bytes[4])};
  auto method = load<uint16_t>(&bytes[6]);
  if (header.version < 1 || header.version > 3 || method > 1)
    return badInput("a compressed bundle of version {0} and method {1} is not supported",
                    header.version, method);
  if (bytes.size() < header.size())
    return badInput("the compressed bundle's header is cut short");

  header.codec = method ? Codec::zstd : Codec::zlib;
  const uint8_t *sizes = &bytes[CompressedHeader::sizesOffset];
  if (header.version == 1) {
    header.unpacked = load<uint32_t>(sizes);
  } else if (header.version == 2) {
    header.total = load<uint32_t>(sizes);
    header.unpacked = load<uint32_t>(sizes + 4);
  } else {
    header.total = load<uint64_t>(sizes);
    header.unpacked = load<uint64_t>(sizes + 8);
  }
  return header;
}

class CompressedBundle : public Container {
public:
  CompressedBundle(Bytes file, const CompressedHeader &header) : Container(file), header(header) {
    entries.push_back(
        {"", file.drop_front(header.size()), Claim::none, header.codec, header.unpacked});
  }

  void notePlain(const Entry &, Bytes plain) override { hash = llvm::MD5::hash(plain).low(); }

  Expected<Image> rebuild() override {
    Entry &entry = entries.front();
    uint64_t total = header.size() + entry.newStoredSize();
    ByteVector bytes = file.take_front(CompressedHeader::sizesOffset).vec();
    if (header.version == 3) {
      appendValue(bytes, total);
      appendValue(bytes, entry.unpackedSize);
    } else if (std::max(total, entry.unpackedSize) > UINT32_MAX) {
      return refuse("the result is too large for a compressed bundle of version {0}",
                    header.version);
    } else {
      if (header.version == 2)
        appendValue<uint32_t>(bytes, total);
      appendValue<uint32_t>(bytes, entry.unpackedSize);
    }
    appendValue(bytes, hash);
    Image image(std::move(bytes));
    image.append(entry.takeStored());
    return image;
  }

private:
  CompressedHeader header;
  uint64_t hash = 0;
};

} // namespace

Expected<uint64_t> bundleSize(Bytes bytes) {
  Bundle bundle(bytes);
  TRY(bundle.read());
  return bundle.size();
}

Opened openBundle(Bytes file) { return readContainer<Bundle>(file); }

Expected<uint64_t> compressedBundleSize(Bytes bytes) {
  TRY_ASSIGN(CompressedHeader header, readCompressedHeader(bytes));
  if (header.version == 1) {
    TRY_ASSIGN(uint64_t length,
               streamLength(header.codec, bytes.drop_front(header.size()), header.unpacked));
    return header.size() + length;
  }
  if (header.total < header.size() || header.total > bytes.size())
    return badInput("the compressed bundle says that it has {0} bytes, but {1} are there: "
                    "is the file cut short?",
                    header.total, bytes.size());
  return header.total;
}

Opened openCompressedBundle(Bytes file) {
  TRY_ASSIGN(CompressedHeader header, readCompressedHeader(file));
  return std::make_unique<CompressedBundle>(file, header);
}

} // namespace restep::containers
