// LLVM's offload binary: images, each with a table of strings that says what it is for.
//
// Version 1 has one image. Version 2, which LLVM 22 cannot read, has any number.
#include "formats/containers/editor.h"
#include "formats/containers/formats.h"

#include <llvm/Support/MathExtras.h>

namespace restep::containers {
namespace {

struct Header {
  uint32_t magic, version;
  uint64_t size, recordsOffset;
  uint64_t recordCount; ///< In version 1, the size of the one record.
};

struct Record {
  uint16_t imageKind, producer;
  uint32_t flags;
  uint64_t stringsOffset, stringCount, imageOffset, imageSize;
};

/// Version 2 adds the size of the value. The value still ends with a NUL.
struct StringPair {
  uint64_t key, value;
};

class OffloadBinary : public Container {
public:
  using Container::Container;

  Error read() {
    header = load<Header>(file.data());
    uint64_t count = header.version == 1 ? 1 : header.recordCount;
    TRY(checkCount(count, sizeof(Record), roomFrom(header.recordsOffset)));
    tablesEnd = std::max(sizeof header, placeOfRecord(count));
    for (uint64_t index = 0; index < count; ++index) {
      auto record = load<Record>(&file[placeOfRecord(index)]);
      TRY_ASSIGN(StringRef arch, readArch(record));
      TRY(addEntry(arch, record.imageOffset, record.imageSize, claimOf(arch)));
    }
    return Error::success();
  }

  Expected<Image> rebuild() override {
    Editor editor(file, embedded);
    for (auto [index, entry] : llvm::enumerate(entries)) {
      if (!entry.replacement)
        continue;
      if (tablesEnd > offsetOf(entry))
        return refuse("the offload binary has tables after an image, which LLVM never writes");
      editor.put(placeOfRecord(index) + offsetof(Record, imageSize), entry.newStoredSize());
      Image contents = entry.takeStored();
      // What follows keeps its alignment, unless it is an image that starts right here. A pointer
      // to that is also one to the end of this image, so the two have to stay together.
      auto startsHere = [&](const Entry &next) {
        return !next.stored.empty() && next.stored.begin() == entry.stored.end();
      };
      if (llvm::none_of(entries, startsHere))
        contents.padTo(llvm::alignTo(contents.size(), 8, entry.stored.size()));
      editor.replace(offsetOf(entry), entry.stored.size(), std::move(contents));
    }
    for (auto [index, entry] : llvm::enumerate(entries))
      editor.put(placeOfRecord(index) + offsetof(Record, imageOffset),
                 editor.newOffset(offsetOf(entry)));
    uint64_t size = llvm::alignTo(editor.newOffset(file.size()), 8);
    editor.put(offsetof(Header, size), size);
    TRY_ASSIGN(Image image, editor.finish());
    image.padTo(size);
    return image;
  }

private:
  uint64_t roomFrom(uint64_t offset) const { return file.size() - std::min(file.size(), offset); }
  uint64_t placeOfRecord(uint64_t index) const {
    return header.recordsOffset + index * sizeof(Record);
  }

  StringRef stringAt(uint64_t offset) {
    StringRef text = asText(file).substr(offset, 256).split('\0').first;
    tablesEnd = std::max(tablesEnd, offset + text.size());
    return text;
  }

  Expected<StringRef> readArch(const Record &record) {
    const uint64_t stride = sizeof(StringPair) + (header.version == 1 ? 0 : sizeof(uint64_t));
    TRY(checkCount(record.stringCount, stride, roomFrom(record.stringsOffset)));
    TRY(checkCount(strings += record.stringCount, 0, 0));
    StringRef arch;
    for (uint64_t index = 0; index < record.stringCount; ++index) {
      uint64_t offset = record.stringsOffset + index * stride;
      auto pair = load<StringPair>(&file[offset]);
      tablesEnd = std::max(tablesEnd, offset + stride);
      if (StringRef value = stringAt(pair.value); stringAt(pair.key) == "arch")
        arch = value;
    }
    return arch;
  }

  Header header{};
  uint64_t tablesEnd = 0, strings = 0;
};

} // namespace

Expected<uint64_t> offloadBinarySize(Bytes bytes) {
  if (bytes.size() < sizeof(Header))
    return badInput("the offload binary's header is cut short");
  auto header = load<Header>(bytes.data());
  if (header.version != 1 && header.version != 2)
    return badInput("an offload binary of version {0} is not supported", header.version);
  if (header.size < sizeof header || header.size > bytes.size())
    return badInput("the offload binary says that it has {0} bytes, but {1} are there: "
                    "is the file cut short?",
                    header.size, bytes.size());
  return header.size;
}

std::vector<Bytes> offloadImagesOf(Bytes bytes) {
  OffloadBinary binary(bytes);
  std::vector<Bytes> images;
  if (asText(bytes).starts_with(offloadBinaryMagic) && bytes.size() >= sizeof(Header) &&
      !llvm::errorToBool(binary.read()))
    llvm::append_range(images, llvm::map_range(binary.entries, std::mem_fn(&Entry::stored)));
  return images;
}

Opened openOffloadBinary(Bytes file) { return readContainer<OffloadBinary>(file); }

} // namespace restep::containers
