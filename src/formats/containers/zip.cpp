// ZIP files whose members are all stored as they are, which is how AOTriton groups its archives.
//
// Any other ZIP file, such as a wheel, is left unopened: its owner keeps hashes of the members,
// and will unpack it before use.
#include "formats/containers/editor.h"
#include "formats/containers/formats.h"

#include <llvm/Support/CRC.h>

namespace restep::containers {
namespace {

#pragma pack(push, 1)
struct Sizes {
  uint32_t crc, packed, plain;
};

struct LocalHeader {
  uint32_t magic;
  uint16_t version, flags, method, time, date;
  Sizes sizes;
  uint16_t nameLength, extraLength;
};

struct DirectoryRecord {
  uint32_t magic;
  uint16_t madeBy, version, flags, method, time, date;
  Sizes sizes;
  uint16_t nameLength, extraLength, commentLength, disk, internalAttributes;
  uint32_t externalAttributes, headerOffset;
};

struct DirectoryEnd {
  uint32_t magic;
  uint16_t disk, directoryDisk, recordsOnDisk, records;
  uint32_t directorySize, directoryOffset;
  uint16_t commentLength;
};
#pragma pack(pop)

constexpr uint32_t localMagic = 0x04034b50, recordMagic = 0x02014b50;
constexpr StringRef endMagic = "PK\x05\x06";
constexpr uint16_t encrypted = 1, sizesFollowData = 8;

class StoredZip : public Container {
public:
  using Container::Container;

  /// False for anything but the simplest kind of ZIP file.
  Expected<bool> read() {
    StringRef tail = asText(file).take_back(sizeof(DirectoryEnd) + UINT16_MAX);
    size_t found = tail.rfind(endMagic);
    if (!fitsWithin(found, sizeof(DirectoryEnd), tail.size()))
      return false;
    endOffset = file.size() - tail.size() + found;
    auto end = load<DirectoryEnd>(&file[endOffset]);
    uint64_t at = end.directoryOffset;
    for (unsigned index = 0; index < end.records; ++index) {
      TRY_ASSIGN(bool simple, readMember(at));
      if (!simple)
        return false;
    }
    return at == endOffset;
  }

  Expected<Image> rebuild() override {
    Editor editor(file, embedded);
    for (auto [record, entry] : llvm::zip(records, entries)) {
      if (!entry.replacement)
        continue;
      ByteVector bytes = entry.replacement->toBytes();
      auto size = static_cast<uint32_t>(bytes.size());
      Sizes sizes{llvm::crc32(bytes), size, size};
      editor.put(record + offsetof(DirectoryRecord, sizes), sizes);
      editor.put(headerOf(record) + offsetof(LocalHeader, sizes), sizes);
      editor.replace(offsetOf(entry), entry.stored.size(), Image(std::move(bytes)));
    }
    if (editor.newOffset(endOffset) >= UINT32_MAX)
      return refuse("the ZIP file would outgrow 4 GiB");
    for (uint64_t record : records)
      editor.put<uint32_t>(record + offsetof(DirectoryRecord, headerOffset),
                           editor.newOffset(headerOf(record)));
    editor.put<uint32_t>(endOffset + offsetof(DirectoryEnd, directoryOffset),
                         editor.newOffset(records.front()));
    return editor.finish();
  }

private:
  uint64_t headerOf(uint64_t record) const {
    return load<DirectoryRecord>(&file[record]).headerOffset;
  }

  /// Reads the directory record at `at`, and steps over it.
  Expected<bool> readMember(uint64_t &at) {
    if (!fitsWithin(at, sizeof(DirectoryRecord), endOffset))
      return false;
    auto record = load<DirectoryRecord>(&file[at]);
    if (record.magic != recordMagic || record.method ||
        record.flags & (encrypted | sizesFollowData) ||
        !fitsWithin(record.headerOffset, sizeof(LocalHeader), endOffset))
      return false;
    auto local = load<LocalHeader>(&file[record.headerOffset]);
    if (local.magic != localMagic || local.sizes.packed != record.sizes.packed ||
        local.sizes.packed == UINT32_MAX)
      return false;
    TRY(addEntry(asText(file).substr(at + sizeof record, record.nameLength),
                 record.headerOffset + sizeof local + local.nameLength + local.extraLength,
                 record.sizes.packed));
    records.push_back(at);
    at += sizeof record + record.nameLength + record.extraLength + record.commentLength;
    return true;
  }

  std::vector<uint64_t> records; ///< Where each entry's DirectoryRecord is.
  uint64_t endOffset = 0;
};

} // namespace

Opened openStoredZip(Bytes file) {
  auto zip = std::make_unique<StoredZip>(file);
  TRY_ASSIGN(bool simple, zip->read());
  return simple ? std::move(zip) : nullptr;
}

} // namespace restep::containers
