// ZIP files, such as wheels, conda packages and AOTriton's groups of archives.
//
//   for each member: a local header, its data, and perhaps its sizes again
//   the directory: a record for each member, with the offset of its header
//   the end, which says where the directory is
//
// A size or offset too large for its field is all ones there, and stands in a "zip64" extra field.
// libarchive cannot copy a member without packing it again, which is most of the time for a wheel
// and changes its bytes. So this reads the directory itself, and replaces members where they lie.
#include "formats/containers/editor.h"
#include "formats/packages/packages.h"
#include "formats/packages/wheel.h"
#include "support/file_mapping.h"

#include <zlib.h>

namespace restep::packages {
namespace {

using containers::appendValue;

#pragma pack(push, 1)
/// What a local header and a directory record both have.
struct Common {
  uint16_t version, flags, method, time, date;
  uint32_t crc, packedSize, plainSize;
  uint16_t nameLength, extraLength;
};

struct LocalHeader {
  uint32_t magic;
  Common common;
};

struct Record {
  uint32_t magic;
  uint16_t madeBy;
  Common common;
  uint16_t commentLength, disk, internalAttributes;
  uint32_t externalAttributes, headerOffset;
};

struct End64 {
  uint32_t magic;
  uint64_t length;
  uint16_t madeBy, version;
  uint32_t disk, directoryDisk;
  uint64_t recordsOnDisk, records, directorySize, directoryOffset;
};

struct End64Locator {
  uint32_t magic, disk;
  uint64_t offset;
  uint32_t disks;
};

struct End {
  uint32_t magic;
  uint16_t disk, directoryDisk, recordsOnDisk, records;
  uint32_t directorySize, directoryOffset;
  uint16_t commentLength;
};
#pragma pack(pop)

constexpr uint32_t localMagic = 0x04034b50, recordMagic = 0x02014b50, end64Magic = 0x06064b50,
                   locatorMagic = 0x07064b50;
constexpr StringRef endMagic = "PK\x05\x06";
constexpr uint16_t encrypted = 1, sizesFollowData = 8, zip64Tag = 1, zip64Version = 45;

std::optional<Codec> codecOfMethod(uint16_t method) {
  switch (method) {
  case 0: return Codec::none;
  case 8: return Codec::deflate;
  case 12: return Codec::bzip2;
  case 93: return Codec::zstd;
  case 95: return Codec::xz;
  default: return std::nullopt;
  }
}

uint32_t crcOf(Bytes bytes) { return crc32_z(0, bytes.data(), bytes.size()); }

/// Extra fields, each a tag, a length and that many bytes, with zip64's taken out.
struct Extras {
  explicit Extras(Bytes fields) {
    while (fields.size() >= 4) {
      Bytes field = fields.take_front(4 + load<uint16_t>(&fields[2]));
      if (load<uint16_t>(field.data()) == zip64Tag)
        zip64 = field.drop_front(4);
      else
        llvm::append_range(others, field);
      fields = fields.drop_front(field.size());
    }
  }

  /// The fields must be read in the order in which zip64 has them.
  uint64_t widen(uint32_t field) {
    if (field != UINT32_MAX || zip64.size() < sizeof(uint64_t))
      return field;
    return load<uint64_t>(std::exchange(zip64, zip64.drop_front(sizeof(uint64_t))).data());
  }

  Bytes zip64;
  ByteVector others;
};

struct Member {
  Bytes record; ///< With its name, extra fields and comment.
  uint64_t headerOffset = 0, packedSize = 0, plainSize = 0;
  uint32_t crc = 0;
  bool isReplaced = false;
};

/// A local header or a record, given as `old`, with the member's new sizes and offset.
template <typename Header> Expected<ByteVector> updated(Bytes old, const Member &member) {
  auto header = load<Header>(old.data());
  Common &common = header.common;
  Bytes name = old.slice(sizeof header, common.nameLength);
  Bytes extra = old.slice(sizeof header + name.size(), common.extraLength);
  ByteVector wide;
  auto narrow = [&](uint64_t value, bool isWide) -> uint32_t {
    if (isWide)
      appendValue(wide, value);
    return isWide ? UINT32_MAX : value;
  };
  // A local header has both sizes in zip64's field, or neither.
  bool isLarge = std::max(member.plainSize, member.packedSize) >= UINT32_MAX;
  common.plainSize = narrow(member.plainSize, isLarge);
  common.packedSize = narrow(member.packedSize, isLarge);
  if constexpr (std::is_same_v<Header, Record>)
    header.headerOffset = narrow(member.headerOffset, member.headerOffset >= UINT32_MAX);
  common.crc = member.crc;
  if (member.isReplaced)
    common.flags &= ~sizesFollowData;

  ByteVector fields, bytes;
  if (!wide.empty()) {
    common.version = std::max(uint16_t{common.version}, zip64Version);
    appendValue(fields, zip64Tag);
    appendValue<uint16_t>(fields, wide.size());
  }
  llvm::append_range(fields, llvm::concat<const uint8_t>(wide, Extras(extra).others));
  if (fields.size() > UINT16_MAX)
    return refuse("the extra fields of '{0}' leave no room for its size", asText(name));
  common.extraLength = fields.size();
  appendValue(bytes, header);
  for (Bytes part : {name, Bytes(fields), Bytes(extra.end(), old.end())})
    llvm::append_range(bytes, part);
  return bytes;
}

class Zip : public Container {
public:
  using Container::Container;

  Error read() {
    TRY_ASSIGN(uint64_t count, readEnd());
    TRY(containers::checkCount(count, 0, 0));
    // Some writers let a count of 16 bits wrap around, so the directory's size decides.
    const uint8_t *released = file.begin();
    for (Bytes rest = directory; !rest.empty();) {
      TRY(readMember(rest));
      releasePagesBehind(released, &file[members.back().headerOffset]);
    }
    if (members.size() < count)
      return damaged();
    recordFields.resize(entries.size());
    return Error::success();
  }

  Error checkPlain(const Entry &entry, Bytes plain) const override {
    // Stored members may be gigabytes of weights. Only those that are replaced are tested.
    return entry.codec == Codec::none ? Error::success() : checkCrc(entry, plain);
  }

  void notePlain(const Entry &entry, Bytes plain) override {
    newCrcs[indexOf(entry)] = crcOf(plain);
    if (hasListings)
      recordFields[indexOf(entry)] = recordFieldsOf(plain);
  }

  Expected<Listings> updateListings() override {
    llvm::StringMap<std::string> fields;
    for (auto [entry, text] : llvm::zip(entries, recordFields))
      if (entry.replacement)
        fields[entry.name] = text;
    Listings listings;
    for (auto [index, entry] : llvm::enumerate(entries)) {
      if (!entry.isListing)
        continue;
      containers::Buffer buffer;
      if (entry.codec != Codec::none)
        TRY(containers::unpack(entry.codec, entry.stored, entry.unpackedSize).moveInto(buffer));
      StringRef old = asText(buffer.data ? buffer.bytes() : entry.stored);
      if (std::string text = updateRecord(old, fields); text != old)
        listings[index] = asBytes(text).vec();
    }
    return listings;
  }

  Expected<Image> rebuild() override {
    containers::Editor editor(file, embedded, isPackage);
    std::vector<uint64_t> starts = {static_cast<uint64_t>(directory.data() - file.data())};
    for (const Member &member : members)
      starts.push_back(member.headerOffset);
    llvm::sort(starts);
    for (Entry &entry : entries)
      if (entry.replacement)
        TRY(within(entry.name, replaceMember(editor, entry, starts)));

    ByteVector records;
    for (Member &member : members) {
      member.headerOffset = editor.newOffset(member.headerOffset);
      TRY_ASSIGN(ByteVector record, updated<Record>(member.record, member));
      llvm::append_range(records, record);
    }
    uint64_t offset = directory.data() - file.data();
    appendEnd(records, editor.newOffset(offset));
    editor.replace(offset, endOffset + sizeof(End) - offset, Image(std::move(records)));
    return editor.finish();
  }

private:
  static Error damaged() { return badInput("the ZIP archive's directory is damaged"); }

  template <typename T> std::optional<T> loadAt(uint64_t offset, uint32_t magic) const {
    if (!fitsWithin(offset, sizeof(T), file.size()) || load<uint32_t>(&file[offset]) != magic)
      return std::nullopt;
    return load<T>(&file[offset]);
  }

  /// Finds the directory, and returns how many records it is said to have.
  Expected<uint64_t> readEnd() {
    StringRef tail = asText(file).take_back(sizeof(End) + UINT16_MAX);
    size_t found = tail.drop_back(std::min(tail.size(), sizeof(End) - 4)).rfind(endMagic);
    if (found == StringRef::npos)
      return badInput("the ZIP archive has no directory at its end: is it cut short?");
    endOffset = file.size() - tail.size() + found;
    auto end = load<End>(&file[endOffset]);
    uint64_t count = end.records, offset = end.directoryOffset, size = end.directorySize;
    uint64_t limit = endOffset;
    if (auto locator = loadAt<End64Locator>(endOffset - sizeof(End64Locator), locatorMagic)) {
      auto wide = loadAt<End64>(locator->offset, end64Magic);
      if (!wide || locator->offset > endOffset)
        return damaged();
      count = wide->records;
      offset = wide->directoryOffset;
      size = wide->directorySize;
      limit = locator->offset;
    }
    // A cut can leave the end of an inner archive as the last one, and that lies elsewhere.
    if (offset > limit || size != limit - offset)
      return badInput("the ZIP archive's directory is not where its end says: is it cut short?");
    directory = file.slice(offset, size);
    return count;
  }

  /// Reads the record that starts `rest`, and steps over it.
  Error readMember(Bytes &rest) {
    auto record = loadAt<Record>(rest.data() - file.data(), recordMagic);
    if (!record)
      return damaged();
    const Common &common = record->common;
    uint64_t size = sizeof *record + common.nameLength + common.extraLength + record->commentLength;
    if (size > rest.size())
      return damaged();
    TRY(containers::checkCount(members.size() + 1, 0, 0));
    Member &member = members.emplace_back(rest.take_front(size));
    StringRef name = asText(rest.slice(sizeof *record, common.nameLength));
    Extras extras(rest.slice(sizeof *record + name.size(), common.extraLength));
    rest = rest.drop_front(size);
    member.plainSize = extras.widen(common.plainSize);
    member.packedSize = extras.widen(common.packedSize);
    member.headerOffset = extras.widen(record->headerOffset);
    member.crc = common.crc;
    TRY(checkMemberName(name));

    auto local = loadAt<LocalHeader>(member.headerOffset, localMagic);
    uint64_t data = member.headerOffset + sizeof(LocalHeader) +
                    (local ? local->common.nameLength + local->common.extraLength : 0);
    if (!local || !fitsWithin(data, member.packedSize, directory.data() - file.data()))
      return badInput("its member '{0}' is not where the directory says", name);
    return addMember(name, common, file.slice(data, member.packedSize));
  }

  Error addMember(StringRef name, const Common &common, Bytes stored) {
    if (name.ends_with(".dist-info/RECORD.jws") || name.ends_with(".dist-info/RECORD.p7s") ||
        (name.starts_with_insensitive("META-INF/") && name.ends_with_insensitive(".SF")))
      whyReadOnly = installThenRewrite("a signed package");
    if (name.starts_with("pkg-") && name.ends_with(".tar.zst"))
      whyReadOnly = installThenRewrite("a conda package");
    if (stored.empty())
      return Error::success();
    std::optional<Codec> codec = codecOfMethod(common.method);
    if (!codec || common.flags & encrypted) {
      addUnexamined(common.flags & encrypted
                        ? "an encrypted member; unpack it first"
                        : "a member that is compressed in a rare way; unpack it first",
                    name);
      return Error::success();
    }
    TRY(addFile(*this, name, stored));
    Entry &entry = entries.back();
    entry.codec = *codec;
    entry.unpackedSize = members.back().plainSize;
    entry.isListing = isWheelRecord(name);
    hasListings |= entry.isListing;
    memberOfEntry.push_back(members.size() - 1);
    newCrcs.push_back(0);
    return Error::success();
  }

  Error checkCrc(const Entry &entry, Bytes plain) const {
    if (crcOf(plain) != members[memberOfEntry[indexOf(entry)]].crc)
      return badInput("it is damaged: its checksum is not the one in the ZIP archive's directory");
    return Error::success();
  }

  /// `starts` are the offsets of the local headers and of the directory, in order.
  Error replaceMember(containers::Editor &editor, Entry &entry, ArrayRef<uint64_t> starts) {
    if (entry.codec == Codec::none)
      TRY(checkCrc(entry, entry.stored));
    releasePages(entry.stored);
    Member &member = members[memberOfEntry[indexOf(entry)]];
    uint64_t start = member.headerOffset, end = offsetOf(entry) + entry.stored.size();
    uint64_t next = *llvm::upper_bound(starts, start);
    if (next < end)
      return badInput("it overlaps another member");
    // The sizes that followed the data now stand in the header.
    constexpr uint64_t longestDescriptor = 24;
    if (load<LocalHeader>(&file[start]).common.flags & sizesFollowData &&
        next - end <= longestDescriptor)
      end = next;
    member = {member.record,           start,
              entry.newStoredSize(),   entry.unpackedSize,
              newCrcs[indexOf(entry)], /*isReplaced=*/true};
    TRY_ASSIGN(ByteVector header,
               updated<LocalHeader>(file.slice(start, offsetOf(entry) - start), member));
    Image contents(std::move(header));
    contents.append(entry.takeStored());
    editor.replace(start, end - start, std::move(contents));
    return Error::success();
  }

  void appendEnd(ByteVector &records, uint64_t offset) const {
    uint64_t size = records.size(), count = members.size();
    if (count >= UINT16_MAX || std::max(offset, size) >= UINT32_MAX) {
      appendValue(records, End64{end64Magic, sizeof(End64) - offsetof(End64, madeBy), zip64Version,
                                 zip64Version, 0, 0, count, count, size, offset});
      appendValue(records, End64Locator{locatorMagic, 0, offset + size, 1});
    }
    auto end = load<End>(&file[endOffset]);
    end.records = end.recordsOnDisk = std::min<uint64_t>(count, UINT16_MAX);
    end.directorySize = std::min<uint64_t>(size, UINT32_MAX);
    end.directoryOffset = std::min<uint64_t>(offset, UINT32_MAX);
    appendValue(records, end);
  }

  Bytes directory;
  uint64_t endOffset = 0;
  std::vector<Member> members;
  // For each entry:
  std::vector<size_t> memberOfEntry;
  std::vector<uint32_t> newCrcs;
  std::vector<std::string> recordFields;
};

} // namespace

bool endsAsZip(Bytes file) {
  return file.size() > sizeof(End) && asText(file).take_back(sizeof(End)).starts_with(endMagic);
}

Opened openZip(Bytes file) {
  Opened zip = containers::readContainer<Zip>(file);
  if (zip || file.size() < sizeof(LocalHeader) || endsAsZip(file))
    return zip;
  Common first = load<LocalHeader>(file.data()).common;
  if (first.method || first.packedSize < file.size())
    return zip;
  llvm::consumeError(zip.takeError());
  return openStub(file, "a ZIP archive");
}

} // namespace restep::packages
