// ROCm's kernel packs, which hold the code objects that were taken out of host libraries.
//
//   "KPAK", u32 version, u64 offset of the contents, padding, the objects, the contents
//
// The contents are MessagePack, and give each binary and GPU the ordinal of its object. The objects
// are either plain, at offsets that `blobs` lists, or a u32 count and then a u32 length and a zstd
// frame for each.
#include "formats/containers/formats.h"
#include "formats/containers/msgpack_tree.h"
#include "support/limits.h"

namespace restep::containers {
namespace {

struct Header {
  uint32_t magic, version;
  uint64_t contentsOffset;
};

class Kpack : public Container {
public:
  using Container::Container;

  Error read() {
    if (file.size() < sizeof header)
      return badInput("the kpack header is cut short");
    header = load<Header>(file.data());
    if (header.version != 1)
      return badInput("a kpack archive of version {0} is not supported", header.version);
    if (header.contentsOffset < sizeof header || header.contentsOffset >= file.size())
      return badInput("the kpack table of contents lies outside the file: is it cut short?");
    return within("kpack table of contents", readContents());
  }

  Expected<Image> rebuild() override {
    if (contents.isFollowedByData)
      return refuse("the kpack archive has data after its table of contents, which would be lost");
    for (auto [record, ordinal] : records)
      if (const Entry &entry = entries[ordinal]; entry.replacement)
        record->setNumber("original_size", blobs ? entry.newStoredSize() : entry.unpackedSize);
    TRY_ASSIGN(Image body, blobs ? rebuildBlobs() : rebuildFrames());
    header.contentsOffset = sizeof header + body.size();
    ByteVector bytes;
    appendValue(bytes, header);
    Image image(std::move(bytes));
    image.append(std::move(body));
    image.append(contents.write());
    return image;
  }

private:
  Error readContents() {
    TRY_ASSIGN(contents, MsgPackNode::read(file.drop_front(header.contentsOffset)));
    const MsgPackNode *scheme = contents.find("compression_scheme");
    StringRef name = scheme ? scheme->text() : "none";
    if (name != "none" && name != "zstd-per-kernel")
      return badInput("the compression scheme '{0}' is not supported", name);
    TRY(name == "none" ? readBlobs() : readFrames());

    MsgPackNode *binaries = contents.find("toc");
    if (!binaries)
      return badInput("'toc' is missing");
    for (auto [binary, gpus] : binaries->pairs()) {
      for (auto [gpu, record] : gpus->pairs())
        TRY(readRecord(binary, gpu, *record));
      // A library has one for each of its bundles: NAME#0, NAME#1 and so on.
      if (llvm::any_of(gpus->pairs(), [](auto &it) { return claimOf(it.first) == Claim::gfx1250; }))
        inventory.kpackBinaries.push_back(binary.rsplit('#').first.str());
    }
    return Error::success();
  }

  Error addObject(uint64_t offset, uint64_t size) {
    if (size && (offset < sizeof header || !fitsWithin(offset, size, header.contentsOffset)))
      return badInput("object {0} lies outside the archive's data", entries.size());
    return addEntry("object " + std::to_string(entries.size()),
                    std::min(offset, header.contentsOffset), size);
  }

  Error readBlobs() {
    blobs = contents.find("blobs");
    if (!blobs)
      return badInput("'blobs' is missing");
    for (MsgPackNode &blob : blobs->children) {
      TRY_ASSIGN(uint64_t offset, blob.number("offset"));
      TRY_ASSIGN(uint64_t size, blob.number("size"));
      TRY(addObject(offset, size));
    }
    return Error::success();
  }

  Error readFrames() {
    TRY_ASSIGN(framesOffset, contents.number("zstd_offset"));
    TRY_ASSIGN(uint64_t size, contents.number("zstd_size"));
    if (framesOffset < sizeof header || size < 4 ||
        !fitsWithin(framesOffset, size, header.contentsOffset))
      return badInput("the compressed objects lie outside the archive's data");
    framesEnd = framesOffset + size;
    auto count = load<uint32_t>(&file[framesOffset]);
    TRY(checkCount(count, 4, size - 4));
    for (uint64_t at = framesOffset + 4; entries.size() < count;) {
      if (!fitsWithin(at, 4, framesEnd) ||
          !fitsWithin(at + 4, load<uint32_t>(&file[at]), framesEnd))
        return badInput("object {0} is cut short", entries.size());
      TRY(addObject(at + 4, load<uint32_t>(&file[at])));
      Entry &entry = entries.back();
      entry.codec = Codec::zstd;
      entry.unpackedSize = zstdContentSize(entry.stored).value_or(0);
      at += 4 + entry.stored.size();
    }
    return Error::success();
  }

  Error readRecord(StringRef binary, StringRef gpu, MsgPackNode &record) {
    TRY_ASSIGN(uint64_t ordinal, record.number("ordinal"));
    if (ordinal >= entries.size())
      return badInput("it names object {0}, but there are only {1}", ordinal, entries.size());
    if (binary.size() + gpu.size() > limits::entryNameBytes)
      return badInput("a name is longer than the limit of {0} bytes", limits::entryNameBytes);
    Entry &entry = entries[ordinal];
    entry.name = (binary + " " + gpu).str();
    entry.claim = claimOf(gpu);
    if (!blobs && record.find("original_size")) {
      TRY_ASSIGN(entry.unpackedSize, record.number("original_size"));
    }
    records.emplace_back(&record, ordinal);
    wiring.push_back(ordinal);
    return Error::success();
  }

  Image rebuildBlobs() {
    // The header's padding stays: readers expect the data at 64.
    uint64_t start = header.contentsOffset;
    for (auto [blob, entry] : llvm::zip(blobs->children, entries)) {
      blob.setNumber("size", entry.newStoredSize());
      if (!entry.stored.empty())
        start = std::min(start, offsetOf(entry));
    }
    Repacked repacked = repack(file.take_front(header.contentsOffset), start, entries, 8);
    for (auto [blob, offset] : llvm::zip(blobs->children, repacked.offsets))
      blob.setNumber("offset", offset);
    Image body;
    body.appendView(file.slice(sizeof header, start - sizeof header));
    body.append(std::move(repacked.image));
    return body;
  }

  Expected<Image> rebuildFrames() {
    Image body;
    body.appendView(file.slice(sizeof header, framesOffset + 4 - sizeof header));
    for (Entry &entry : entries) {
      if (entry.newStoredSize() > UINT32_MAX)
        return refuse("'{0}' would be too large for a kpack archive", entry.name);
      ByteVector length;
      appendValue<uint32_t>(length, entry.newStoredSize());
      body.append(std::move(length));
      body.append(entry.takeStored());
    }
    body.appendView({entries.back().stored.end(), file.begin() + framesEnd});
    contents.setNumber("zstd_size", sizeof header + body.size() - framesOffset);
    body.appendView(file.slice(framesEnd, header.contentsOffset - framesEnd));
    return body;
  }

  Header header{};
  MsgPackNode contents;
  MsgPackNode *blobs = nullptr; ///< Null if the objects are compressed.
  uint64_t framesOffset = 0, framesEnd = 0;
  std::vector<std::pair<MsgPackNode *, size_t>> records; ///< Each with its ordinal.
};

} // namespace

Opened openKpack(Bytes file) { return readContainer<Kpack>(file); }

} // namespace restep::containers
