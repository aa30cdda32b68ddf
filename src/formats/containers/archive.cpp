// LLVM reads the archive. Its writer would make every header anew, so members are replaced where
// they lie, and the symbol index, which holds their offsets, follows any that grow.
#include "formats/containers/archive.h"

#include <llvm/Object/Archive.h>
#include <llvm/Support/Endian.h>

namespace restep::containers {
namespace {

using Header = llvm::object::UnixArMemHdrType;
using Reader = llvm::object::Archive;

Error cutShort(uint64_t header) {
  return badInput("the archive's member at offset {0} is cut short", header);
}

} // namespace

Error Archive::read() {
  TRY_ASSIGN(std::unique_ptr<Reader> reader, Reader::create({asText(file), ""}));
  index = asBytes(reader->getSymbolTable());
  wideIndex = reader->kind() == Reader::K_GNU64;
  if (!index.empty() && !fitsWithin(index.data() - file.data(), index.size(), file.size()))
    return cutShort(archiveMagic.size());
  if (!index.empty() && !wideIndex && reader->kind() != Reader::K_GNU)
    whyReadOnly = "the archive has a BSD symbol index; make it again with llvm-ar --format=gnu";

  Error listing = Error::success();
  auto addMember = [&](const Reader::Child &member) -> Error {
    TRY_ASSIGN(StringRef data, member.getBuffer());
    uint64_t offset = data.bytes_begin() - file.data();
    if (!fitsWithin(offset, data.size(), file.size()))
      return cutShort(member.getChildOffset());
    TRY_ASSIGN(StringRef name, member.getName());
    headers.push_back(member.getChildOffset());
    return addEntry(name, offset, data.size());
  };
  for (const Reader::Child &member : reader->children(listing))
    if (Error error = addMember(member))
      return llvm::joinErrors(std::move(error), std::move(listing));
  return listing;
}

Expected<Image> Archive::rebuild() {
  Editor editor(file, embedded, isPackage);
  for (auto [header, entry] : llvm::zip(headers, entries))
    if (entry.replacement)
      replaceMember(editor, header, entry);
  if (!index.empty())
    TRY(wideIndex ? updateIndex<uint64_t>(editor) : updateIndex<uint32_t>(editor));
  return editor.finish();
}

void Archive::replaceMember(Editor &editor, uint64_t header, Entry &entry) const {
  // BSD puts a long name before the data, and counts it.
  uint64_t offset = offsetOf(entry), oldEnd = offset + entry.stored.size();
  uint64_t size = offset - (header + sizeof(Header)) + entry.newStoredSize();
  editor.overwrite(header + offsetof(Header, Size), asBytes(llvm::formatv("{0,-10}", size).str()));
  Image contents = entry.takeStored();
  if (size % 2)
    contents.append(ByteVector{'\n'});
  oldEnd = std::min(oldEnd + oldEnd % 2, file.size());
  editor.replace(offset, oldEnd - offset, std::move(contents));
}

/// The index is a count and that many offsets, all big-endian, and then the names.
template <typename Word> Error Archive::updateIndex(Editor &editor) const {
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

Opened openArchive(Bytes file) { return readContainer<Archive>(file); }

} // namespace restep::containers
