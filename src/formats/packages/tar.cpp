// Tar archives, and the container images that are saved as one.
//
// libarchive's writer would make every header anew, in a dialect of its own choice. So a member is
// replaced where it lies, and its header changes only in its size and checksum.
#include "formats/containers/editor.h"
#include "formats/packages/container_image.h"
#include "formats/packages/members.h"
#include "support/spool.h"

#include <llvm/Support/Endian.h>
#include <llvm/Support/MathExtras.h>
#include <llvm/Support/Path.h>

#include <numeric>
#include <set>

namespace restep::packages {
namespace {

constexpr size_t blockSize = 512, typeOffset = 156, magicOffset = 257;

struct Field {
  /// Nothing unless it holds an octal number.
  std::optional<uint64_t> read(StringRef header) const {
    uint64_t value = 0;
    if (header.substr(offset, width).trim(StringRef(" \0", 2)).getAsInteger(8, value))
      return std::nullopt;
    return value;
  }

  void write(std::string &header, uint64_t value) const {
    char *field = &header[offset];
    std::fill_n(field, width, '\0');
    if (value >> 3 * (width - 1)) { // Past 8 GiB, a size is binary.
      field[0] = '\x80';
      return llvm::support::endian::write64be(field + width - 8, value);
    }
    for (size_t digit = width - 1; digit--; value /= 8)
      field[digit] = static_cast<char>('0' + value % 8);
  }

  size_t offset, width;
};

constexpr Field sizeField{124, 12}, checksumField{148, 7};

/// The checksum's own eight bytes count as spaces.
uint64_t checksumOf(StringRef header) {
  auto sum = [](StringRef text) {
    return std::accumulate(text.bytes_begin(), text.bytes_end(), 0);
  };
  return sum(header.take_front(blockSize)) - sum(header.substr(checksumField.offset, 8)) + 8 * ' ';
}

std::string headerWithSize(std::string header, std::optional<uint64_t> size) {
  if (size)
    sizeField.write(header, *size);
  checksumField.write(header, checksumOf(header));
  header[checksumField.offset + checksumField.width] = ' ';
  return header;
}

/// Each record of a pax header is "LENGTH KEY=VALUE\n", where LENGTH counts its own digits too.
std::string paxRecordsWithSize(StringRef records, uint64_t size) {
  // With two digits or more in the size, the length always has two.
  std::string result, digits = (size < 10 ? "0" : "") + std::to_string(size);
  for (size_t length = 0; !records.split(' ').first.getAsInteger(10, length) && length;) {
    StringRef record = records.take_front(length);
    records = records.substr(length);
    if (record.split(' ').second.starts_with("size="))
      result += llvm::formatv("{0} size={1}\n", 9 + digits.size(), digits);
    else
      result += record;
  }
  return result + records.str();
}

/// `headers` with right checksums and, if `size` is given, that for the member's size.
ByteVector updateHeaders(StringRef headers, std::optional<uint64_t> size) {
  std::string result;
  while (headers.size() > blockSize) {
    StringRef header = headers.take_front(blockSize);
    uint64_t length = sizeField.read(header).value_or(0);
    std::string body = headers.substr(blockSize, length).str();
    headers = headers.substr(blockSize + llvm::alignTo(length, blockSize));
    if (size && header[typeOffset] == 'x')
      body = paxRecordsWithSize(body, *size);
    result += headerWithSize(header.str(), body.size()) + body;
    result.resize(llvm::alignTo(result.size(), blockSize));
  }
  if (headers.size() == blockSize)
    result += headerWithSize(headers.str(), size);
  return asBytes(result).vec();
}

class Tar : public Container {
public:
  using Container::Container;

  Error read() {
    TRY_ASSIGN(list, listMembers(file, Dialect::tar));
    TRY(addMembers(*this, list));
    std::set<StringRef> imageFolders;
    for (const Entry &entry : entries) {
      if (llvm::sys::path::remove_leading_dotslash(entry.name) == "info/index.json")
        whyReadOnly = installThenRewrite("a conda package");
      if (mayMarkImage(entry.name) && marksImage(entry.stored))
        imageFolders.insert(StringRef(entry.name).take_front(entry.name.rfind('/') + 1));
    }
    if (!imageFolders.empty())
      readImages(imageFolders);
    return Error::success();
  }

  Expected<Listings> updateListings() override {
    std::vector<ImageFile> files = imageFiles();
    std::vector<std::shared_ptr<Spool>> layers;
    for (auto [index, image] : llvm::zip(imageEntries, files)) {
      if (!entries[index].replacement)
        continue;
      TRY_ASSIGN(layers.emplace_back(), Spool::of(*entries[index].replacement));
      image.replacement = layers.back()->bytes();
    }
    TRY_ASSIGN(update, updateImage(files));
    Listings listings;
    for (auto &[index, contents] : update.documents)
      listings[imageEntries[index]] = std::move(contents);
    return listings;
  }

  std::string newNameOf(const Entry &entry) const override { return update.rename(entry.name); }

  Expected<Image> rebuild() override {
    containers::Editor editor(file, embedded, isPackage);
    auto next = entries.begin();
    for (const Member &member : list.members) {
      Entry *entry = member.data.empty() ? nullptr : &*next++;
      std::optional<uint64_t> size;
      if (entry && entry->replacement) {
        size = entry->newStoredSize();
        Image contents = entry->takeStored();
        contents.padTo(llvm::alignTo(*size, blockSize));
        uint64_t offset = offsetOf(*entry), room = llvm::alignTo(member.data.size(), blockSize);
        editor.replace(offset, std::min(room, file.size() - offset), std::move(contents));
      } else if (update.digests.empty() || member.isSparse) {
        continue;
      }
      // A digest keeps its length, wherever in the headers a name or a link has it.
      std::string headers = update.rename(asText(member.headers));
      if (size || headers != asText(member.headers))
        editor.replace(member.headers.data() - file.data(), member.headers.size(),
                       Image(updateHeaders(headers, size)));
    }
    return editor.finish();
  }

private:
  std::vector<ImageFile> imageFiles() const {
    std::vector<ImageFile> files;
    files.reserve(imageEntries.size());
    for (size_t index : imageEntries)
      files.push_back({entries[index].name, entries[index].stored, entries[index].isListing});
    return files;
  }

  /// Several images are updated as one, since a digest means the same in each.
  void readImages(const std::set<StringRef> &folders) {
    hasListings = renamesEntries = true;
    for (auto [index, entry] : llvm::enumerate(entries)) {
      StringRef path = entry.name;
      while (!path.empty() && !folders.contains(path))
        path = path.take_front(path.drop_back().rfind('/') + 1);
      if (!folders.contains(path))
        continue;
      imageEntries.push_back(index);
      entry.isListing = isImageDocument(entry.name, entry.stored);
    }
    std::vector<std::string> names;
    names.reserve(list.members.size());
    for (const Member &member : list.members)
      names.push_back(member.name);
    for (const std::string &layer : findMissingLayers(imageFiles(), names))
      addUnexamined(missingLayer, layer);
  }

  MemberList list;
  std::vector<size_t> imageEntries;
  ImageUpdate update;
};

} // namespace

bool startsAsTar(Bytes file) {
  StringRef header = asText(file).take_front(blockSize), magic = header.substr(magicOffset, 8);
  if (magic.starts_with(StringRef("ustar\0"
                                  "00",
                                  8)) ||
      magic == StringRef("ustar  \0", 8))
    return true;
  // The oldest form has no magic.
  return header.size() == blockSize && header.contains('\0') && sizeField.read(header) &&
         checksumField.read(header) == checksumOf(header);
}

Opened openTar(Bytes file) {
  bool isStub =
      file.size() < 2 * blockSize && llvm::errorToBool(listMembers(file, Dialect::tar).takeError());
  return isStub ? openStub(file, "a tar archive") : containers::readContainer<Tar>(file);
}

} // namespace restep::packages
