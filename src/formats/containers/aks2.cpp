// AOTriton's kernel archive, which holds PyTorch's attention kernels.
//
// A header is followed by one xz stream. Unpacked, that is a directory of named records and then
// the code objects, end to end. A kernel that failed to compile has a record and no bytes.
#include "formats/containers/formats.h"

namespace restep::containers {
namespace {

struct Header {
  uint32_t magic, unpackedSize, kernelCount, directorySize;
};

/// The name follows it, with a NUL that `nameSize` counts.
struct Record {
  uint32_t ldsBytes, threads;
  uint32_t offset; ///< From the end of the directory.
  uint32_t size, nameSize;
};

class Contents : public Container {
public:
  Contents(Bytes file, const Header &header) : Container(file), header(header) {}

  Error read() {
    TRY(checkCount(header.kernelCount, sizeof(Record), header.directorySize));
    Bytes directory = file.take_front(header.directorySize);
    uint64_t at = 0;
    for (uint32_t index = 0; index < header.kernelCount; ++index) {
      if (!fitsWithin(at, sizeof(Record), directory.size()))
        return badInput("the AKS2 directory is cut short");
      auto record = load<Record>(&directory[at]);
      StringRef name = asText(directory).substr(at + sizeof record, record.nameSize);
      TRY(addEntry(name.rtrim('\0'), directory.size() + record.offset, record.size));
      records.push_back(at);
      wiring.insert(wiring.end(), {record.ldsBytes, record.threads});
      at += sizeof record + record.nameSize;
    }
    if (at != directory.size())
      return badInput("the AKS2 directory does not have its stated size");
    return Error::success();
  }

  Expected<Image> rebuild() override {
    ByteVector directory = file.take_front(header.directorySize).vec();
    for (auto [record, entry] : llvm::zip(records, entries))
      store<uint32_t>(&directory[record + offsetof(Record, size)], entry.newStoredSize());
    Repacked body = repack(file.drop_front(directory.size()), 0, entries, 8);
    for (auto [record, offset] : llvm::zip(records, body.offsets))
      store<uint32_t>(&directory[record + offsetof(Record, offset)], offset);
    Image image(std::move(directory));
    image.append(std::move(body.image));
    return image;
  }

private:
  Header header;
  std::vector<uint64_t> records; ///< Where each entry's Record is.
};

class Aks2 : public Container {
public:
  Aks2(Bytes file, const Header &header) : Container(file), header(header) {
    entries.push_back(
        {"", file.drop_front(sizeof header), Claim::none, Codec::xz, header.unpackedSize});
    entries.back().open = [header](Bytes plain) -> Opened {
      auto contents = std::make_unique<Contents>(plain, header);
      TRY(contents->read());
      return contents;
    };
  }

  Expected<Image> rebuild() override {
    if (entries.front().unpackedSize > UINT32_MAX)
      return refuse("the result is too large for an AKS2 archive");
    header.unpackedSize = entries.front().unpackedSize;
    ByteVector bytes;
    appendValue(bytes, header);
    Image image(std::move(bytes));
    image.append(entries.front().takeStored());
    return image;
  }

private:
  Header header;
};

} // namespace

Opened openAks2(Bytes file) {
  if (file.size() < sizeof(Header))
    return badInput("the AKS2 header is cut short");
  auto header = load<Header>(file.data());
  if (header.directorySize > header.unpackedSize)
    return badInput("the AKS2 directory is larger than the whole archive");
  return std::make_unique<Aks2>(file, header);
}

} // namespace restep::containers
