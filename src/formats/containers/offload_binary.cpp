// LLVM's offload binary: one image, with a table of strings that says what it is for.
#include "formats/containers/formats.h"

#include <llvm/Support/MathExtras.h>

namespace restep::containers {
namespace {

struct Header {
  uint32_t magic, version;
  uint64_t size, recordOffset, recordSize;
};

struct Record {
  uint16_t imageKind, producer;
  uint32_t flags;
  uint64_t stringsOffset, stringCount, imageOffset, imageSize;
};

struct StringPair {
  uint64_t key, value;
};

class OffloadBinary : public Container {
public:
  using Container::Container;

  Error read() {
    header = load<Header>(file.data());
    if (!fitsWithin(header.recordOffset, sizeof record, file.size()))
      return badInput("the offload binary's entry lies outside it");
    record = load<Record>(&file[header.recordOffset]);
    tablesEnd = std::max(sizeof header, header.recordOffset + sizeof record);
    TRY_ASSIGN(StringRef arch, readArch());
    return addEntry(arch, record.imageOffset, record.imageSize, claimOf(arch));
  }

  Expected<Image> rebuild() override {
    if (tablesEnd > record.imageOffset)
      return refuse("the offload binary has tables after its image, which LLVM never writes");
    ByteVector tables = file.take_front(record.imageOffset).vec();
    Bytes rest = file.drop_front(record.imageOffset + record.imageSize);
    if (allZero(rest))
      rest = {};
    record.imageSize = entries.front().newStoredSize();
    header.size = llvm::alignTo(record.imageOffset + record.imageSize + rest.size(), 8);
    store(tables.data(), header);
    store(&tables[header.recordOffset], record);
    Image image(std::move(tables));
    image.append(entries.front().takeStored());
    image.appendView(rest);
    image.padTo(header.size);
    return image;
  }

private:
  StringRef stringAt(uint64_t offset) {
    StringRef text = asText(file).substr(offset, 256).split('\0').first;
    tablesEnd = std::max(tablesEnd, offset + text.size());
    return text;
  }

  Expected<StringRef> readArch() {
    TRY(checkCount(record.stringCount, sizeof(StringPair),
                   file.size() - std::min(file.size(), record.stringsOffset)));
    StringRef arch;
    for (uint64_t index = 0; index < record.stringCount; ++index) {
      uint64_t offset = record.stringsOffset + index * sizeof(StringPair);
      auto pair = load<StringPair>(&file[offset]);
      tablesEnd = std::max(tablesEnd, offset + sizeof pair);
      if (StringRef value = stringAt(pair.value); stringAt(pair.key) == "arch")
        arch = value;
    }
    return arch;
  }

  Header header{};
  Record record{};
  uint64_t tablesEnd = 0;
};

} // namespace

Expected<uint64_t> offloadBinarySize(Bytes bytes) {
  if (bytes.size() < sizeof(Header))
    return badInput("the offload binary's header is cut short");
  auto header = load<Header>(bytes.data());
  if (header.version != 1)
    return badInput("an offload binary of version {0} is not supported", header.version);
  if (header.size < sizeof header || header.size > bytes.size())
    return badInput("the offload binary says that it has {0} bytes, but {1} are there: "
                    "is the file cut short?",
                    header.size, bytes.size());
  return header.size;
}

std::optional<Bytes> offloadImageOf(Bytes bytes) {
  if (!asText(bytes).starts_with(offloadBinaryMagic) || bytes.size() < sizeof(Header))
    return std::nullopt;
  OffloadBinary binary(bytes);
  if (llvm::errorToBool(binary.read()))
    return std::nullopt;
  return binary.entries.front().stored;
}

Opened openOffloadBinary(Bytes file) {
  auto binary = std::make_unique<OffloadBinary>(file);
  TRY(binary->read());
  return binary;
}

} // namespace restep::containers
