// Static archives. The symbol index holds the offsets of members, so it follows any that grow.
//
// LLVM's reader and writer would bring in its IR libraries, whose start-up costs more than
// rewriting a small object.
#include "formats/containers/editor.h"
#include "formats/containers/formats.h"
#include "support/limits.h"

#include <llvm/Support/Endian.h>

namespace restep::containers {
namespace {

constexpr size_t headerSize = 60, nameWidth = 16, sizeOffset = 48, sizeWidth = 10;

class Archive : public Container {
public:
  using Container::Container;

  Error read() {
    for (uint64_t at = archiveMagic.size(); at < file.size();) {
      StringRef header = asText(file).substr(at, headerSize);
      uint64_t size = 0;
      if (header.size() < headerSize || !header.ends_with("`\n") ||
          header.substr(sizeOffset, sizeWidth).rtrim(' ').getAsInteger(10, size))
        return badInput("the archive's member header at offset {0} is damaged or cut short", at);
      if (!fitsWithin(at + headerSize, size, file.size()))
        return badInput("the archive's member at offset {0} is cut short", at);
      TRY(readMember(at, header.take_front(nameWidth).rtrim(' '),
                     file.slice(at + headerSize, size)));
      at += headerSize + size + size % 2;
    }
    return Error::success();
  }

  Expected<Image> rebuild() override {
    if (hasBsdIndex)
      return refuse("the archive has a BSD symbol index; make it again with llvm-ar --format=gnu");
    Editor editor(file, embedded);
    for (auto [header, entry] : llvm::zip(headers, entries))
      if (entry.replacement)
        replaceMember(editor, header, entry);
    if (!index.empty())
      TRY(wideIndex ? updateIndex<uint64_t>(editor) : updateIndex<uint32_t>(editor));
    return editor.finish();
  }

private:
  Error readMember(uint64_t header, StringRef name, Bytes data) {
    if (name == "/" || name == "/SYM64/") {
      index = data;
      wideIndex = name != "/";
      return Error::success();
    }
    if (name == "//") {
      longNames = asText(data);
      return Error::success();
    }
    uint64_t number = 0;
    if (name.starts_with("#1/") && !name.drop_front(3).getAsInteger(10, number)) {
      // BSD puts a long name before the data.
      number = std::min(number, data.size());
      name = asText(data.take_front(number)).rtrim('\0');
      data = data.drop_front(number);
    } else if (name.starts_with("/") && !name.drop_front().getAsInteger(10, number)) {
      name = longNames.substr(number, limits::entryNameBytes).split('\n').first;
    }
    name.consume_back("/");
    hasBsdIndex |= name.starts_with("__.SYMDEF");
    headers.push_back(header);
    return addEntry(name, data.data() - file.data(), data.size());
  }

  void replaceMember(Editor &editor, uint64_t header, Entry &entry) const {
    uint64_t offset = offsetOf(entry), oldEnd = offset + entry.stored.size();
    uint64_t size = offset - (header + headerSize) + entry.newStoredSize();
    editor.overwrite(header + sizeOffset, asBytes(llvm::formatv("{0,-10}", size).str()));
    Image contents = entry.takeStored();
    if (size % 2)
      contents.append(ByteVector{'\n'});
    oldEnd = std::min(oldEnd + oldEnd % 2, file.size());
    editor.replace(offset, oldEnd - offset, std::move(contents));
  }

  /// The index is a count and that many offsets, all big-endian, and then the names.
  template <typename Word> Error updateIndex(Editor &editor) const {
    namespace endian = llvm::support::endian;
    constexpr auto big = llvm::endianness::big;
    uint64_t words = index.size() / sizeof(Word);
    if (!words || endian::read<Word>(index.data(), big) >= words)
      return badInput("the archive's symbol index is cut short");
    ByteVector updated = index.vec();
    for (Word left = endian::read<Word>(index.data(), big); left; --left) {
      uint8_t *word = &updated[left * sizeof(Word)];
      uint64_t offset = editor.newOffset(endian::read<Word>(word, big));
      if (offset > std::numeric_limits<Word>::max())
        return refuse("the archive would outgrow its 32-bit symbol index");
      endian::write<Word>(word, offset, big);
    }
    editor.overwrite(index.data() - file.data(), updated);
    return Error::success();
  }

  std::vector<uint64_t> headers; ///< Where each entry's header is.
  StringRef longNames;
  Bytes index;
  bool wideIndex = false, hasBsdIndex = false;
};

} // namespace

Opened openArchive(Bytes file) {
  auto archive = std::make_unique<Archive>(file);
  TRY(archive->read());
  return archive;
}

} // namespace restep::containers
