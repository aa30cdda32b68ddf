// Programs, libraries and objects for the host, with GPU code in their sections.
//
// `.hip_fatbin` holds a bundle for each source file, and `.llvm.offloading` holds offload binaries.
// While every bundle fits in its old place, nothing else changes. Otherwise the whole section
// moves, so that tools still find everything under its name, and what points into it follows.
#include "formats/containers/formats.h"
#include "formats/containers/host_pointers.h"
#include "formats/containers/host_segment.h"
#include "formats/containers/msgpack_tree.h"

#include <llvm/Support/MathExtras.h>

namespace restep::containers {
namespace {

using namespace llvm::ELF;

/// A section and the entries in it.
struct Holder {
  size_t section = 0, first = 0, count = 0;
};

/// A section laid out again, and where each of its old offsets went.
class NewSection {
public:
  NewSection(Bytes old, llvm::MutableArrayRef<Entry> entries) {
    for (const Entry &entry : entries)
      pieces.push_back(pieceOf(old, entry));
    Repacked repacked = repack(old, 0, entries, seriesAlignment(entries.front()));
    for (auto [piece, offset] : llvm::zip(pieces, repacked.offsets))
      piece.newOffset = offset;
    contents = std::move(repacked.image);
  }

  uint64_t map(uint64_t offset) const {
    auto after = llvm::partition_point(pieces, [&](auto &each) { return each.offset <= offset; });
    if (after == pieces.begin())
      return offset;
    const Piece &piece = *std::prev(after);
    uint64_t into = offset - piece.offset;
    if (auto end = piece.imageEnds.find(into); end != piece.imageEnds.end())
      return piece.newOffset + end->second;
    return piece.newOffset + (into < piece.size ? into : into - piece.size + piece.newSize);
  }

  /// Whether any pointer into it may need a new value.
  bool movesPointers() const {
    return llvm::any_of(pieces, [](const Piece &each) {
      return each.offset != each.newOffset ||
             llvm::any_of(each.imageEnds, [](auto end) { return end.first != end.second; });
    });
  }

  Image contents;

private:
  struct Piece {
    uint64_t offset = 0, size = 0, newOffset = 0, newSize = 0;
    /// Within an offload binary, where both ends of each image go.
    std::map<uint64_t, uint64_t> imageEnds;
  };

  static Piece pieceOf(Bytes section, const Entry &entry) {
    Piece piece{static_cast<uint64_t>(entry.stored.data() - section.data()), entry.stored.size(), 0,
                entry.newStoredSize()};
    std::vector<Bytes> images = offloadImagesOf(entry.stored);
    if (images.empty() || !entry.replacement)
      return piece;
    ByteVector bytes = entry.replacement->toBytes();
    for (auto [old, now] : llvm::zip(images, offloadImagesOf(bytes))) {
      if (old.empty())
        continue;
      piece.imageEnds[old.begin() - entry.stored.begin()] = now.begin() - bytes.data();
      piece.imageEnds[old.end() - entry.stored.begin()] = now.end() - bytes.data();
    }
    return piece;
  }

  std::vector<Piece> pieces;
};

class HostBinary : public Container {
public:
  explicit HostBinary(HostElf parsed) : Container(parsed.file), elf(std::move(parsed)) {}

  Error read() {
    readKpackReference();
    for (auto [index, section] : llvm::enumerate(elf.sections))
      TRY(readSection(index, section));
    if (!elf.isRelocatable() && !entries.empty())
      readPointers();
    return Error::success();
  }

  Expected<Image> rebuild() override {
    HostEditor editor(elf, embeddedOutsideHolders());
    std::vector<Holder> outgrown;
    for (const Holder &holder : holders) {
      if (llvm::none_of(entriesOf(holder), [](auto &each) { return each.replacement.has_value(); }))
        continue;
      if (elf.isRelocatable())
        TRY(resizeInObject(editor, holder));
      else if (fitsInPlace(holder))
        replaceInPlace(editor, holder);
      else
        outgrown.push_back(holder);
    }
    if (outgrown.size() > 1)
      return refuse("the GPU code of {0} sections has to grow, and only one can move",
                    outgrown.size());
    if (elf.isRelocatable())
      editor.shiftOffsets();
    else if (!outgrown.empty())
      TRY(moveSection(editor, outgrown.front()));
    return editor.finishFile();
  }

private:
  llvm::MutableArrayRef<Entry> entriesOf(const Holder &holder) {
    return llvm::MutableArrayRef(entries).slice(holder.first, holder.count);
  }

  /// What lies within a holder moves with it.
  std::vector<Bytes> embeddedOutsideHolders() const {
    std::vector<Bytes> outside;
    for (Bytes range : embedded) {
      // The boundaries are the holders' two ends, in order.
      size_t boundariesBefore =
          std::ranges::upper_bound(boundaries, range.begin()) - boundaries.begin();
      if (boundariesBefore % 2 == 0)
        outside.push_back(range);
    }
    return outside;
  }

  const SectionHeader *sectionNamed(StringRef name) const {
    auto found = llvm::find_if(elf.sections, [&](auto &each) { return elf.nameOf(each) == name; });
    return found == elf.sections.end() ? nullptr : &*found;
  }

  /// kpack moves the GPU code to an archive, and points every wrapper at a note that says where.
  /// It cuts only whole pages out of `.hip_fatbin`, so the rest of that is still in the file.
  void readKpackReference() {
    const SectionHeader *note = sectionNamed(".rocm_kpack_ref");
    if (!note || elf.bytesOf(*note).empty())
      return;
    addUnexamined("its GPU code is in a kpack archive, which was not among the files");
    if (auto fields = llvm::expectedToOptional(MsgPackNode::read(elf.bytesOf(*note)))) {
      MsgPackNode *binary = fields->find("kernel_name"),
                  *paths = fields->find("kpack_search_paths");
      if (binary && paths) {
        KpackReference &reference = inventory.unexamined.back().kpack.emplace(binary->text().str());
        for (const MsgPackNode &path : paths->children)
          reference.searchPaths.push_back(path.text().str());
      }
    }

    const SectionHeader *old = sectionNamed(".hip_fatbin");
    if (!old || old->sh_offset >= file.size() || !allWrappersLeadToKpack(elf))
      return;
    dead = file.drop_front(old->sh_offset).take_front(old->sh_size);
    for (const SectionHeader &section : elf.sections)
      if (Bytes bytes = elf.bytesOf(section);
          &section != old && !bytes.empty() && bytes.end() > dead.begin())
        dead = dead.take_front(std::max<ptrdiff_t>(bytes.begin() - dead.begin(), 0));
  }

  Error readSection(size_t index, const SectionHeader &section) {
    StringRef name = elf.nameOf(section);
    size_t first = entries.size();
    if (elf.bytesOf(section).empty() || (name == ".hip_fatbin" && !dead.empty()))
      return Error::success();
    if (name == ".hip_fatbin" || name.starts_with(".llvm.offloading"))
      TRY(addSeries(*this, elf.bytesOf(section), name.str() + " "));
    else if (name.consume_front(bundleMagic))
      TRY(addEntry(name, section.sh_offset, section.sh_size, claimOf(name)));
    if (entries.size() == first)
      return Error::success();
    holders.push_back({index, first, entries.size() - first});
    boundaries.insert(boundaries.end(), {elf.bytesOf(section).begin(), elf.bytesOf(section).end()});
    return Error::success();
  }

  void readPointers() {
    std::vector<LoadedEntry> loaded;
    for (const Holder &holder : holders) {
      const SectionHeader &section = elf.sections[holder.section];
      for (const Entry &entry : entriesOf(holder))
        loaded.push_back({section.sh_addr + offsetOf(entry) - section.sh_offset, entry.stored});
    }
    pointers = HostPointers(elf, loaded);
    wiring = pointers.wiring();
  }

  /// An entry's own bytes, and the padding after them.
  uint64_t roomOf(const Holder &holder, size_t index) {
    llvm::MutableArrayRef<Entry> held = entriesOf(holder);
    const uint8_t *limit = index + 1 < held.size()
                               ? held[index + 1].stored.begin()
                               : elf.bytesOf(elf.sections[holder.section]).end();
    Bytes padding(held[index].stored.end(), limit);
    return held[index].stored.size() + (allZero(padding) ? padding.size() : 0);
  }

  bool fitsInPlace(const Holder &holder) {
    // Only a bundle can change size unseen: other entries have pointers to their ends.
    if (elf.nameOf(elf.sections[holder.section]) != ".hip_fatbin")
      return false;
    for (auto [index, entry] : llvm::enumerate(entriesOf(holder)))
      if (entry.newStoredSize() > roomOf(holder, index))
        return false;
    return true;
  }

  void replaceInPlace(HostEditor &editor, const Holder &holder) {
    for (Entry &entry : entriesOf(holder)) {
      if (!entry.replacement)
        continue;
      Image contents = entry.takeStored();
      contents.padTo(entry.stored.size());
      uint64_t size = contents.size();
      editor.replace(offsetOf(entry), size, std::move(contents));
    }
  }

  /// Nothing in an object has an address yet, so what follows the section just moves along.
  Error resizeInObject(HostEditor &editor, const Holder &holder) {
    const SectionHeader &old = elf.sections[holder.section];
    NewSection section(elf.bytesOf(old), entriesOf(holder));
    auto move = [&](uint64_t offset) { return section.map(offset); };
    if (section.movesPointers() && old.sh_flags & SHF_ALLOC &&
        !followInObject(editor, holder.section, move))
      return refuse("its GPU code has to move, and not every relocation of it can follow; "
                    "rewrite the program or library that it is linked into");
    editor.moveSymbols(holder.section, move);
    editor.sections[holder.section].sh_size = section.contents.size();
    section.contents.padTo(llvm::alignTo(section.contents.size(), 4096, old.sh_size));
    editor.replace(old.sh_offset, old.sh_size, std::move(section.contents));
    return Error::success();
  }

  Error moveSection(HostEditor &editor, const Holder &holder) {
    const SectionHeader &old = elf.sections[holder.section];
    NewSection section(elf.bytesOf(old), entriesOf(holder));
    if (!(old.sh_flags & SHF_ALLOC)) {
      editor.zero(old.sh_offset, old.sh_size);
      editor.sections[holder.section].sh_size = section.contents.size();
      editor.sections[holder.section].sh_offset = editor.append(std::move(section.contents), 4096);
      return Error::success();
    }
    TRY(checkEachHasWrapper(holder));
    TRY_ASSIGN(uint64_t address, newSegmentAddress(elf));
    auto move = [&](uint64_t value) { return address + section.map(value - old.sh_addr); };
    editor.moveSymbols(holder.section, move);
    TRY(pointers.follow(editor, old, move));
    return moveToNewSegment(editor, holder.section, std::move(section.contents));
  }

  /// Code can reach an entry without any relocation, so only a wrapper shows how it is found.
  Error checkEachHasWrapper(const Holder &holder) const {
    std::vector<uint64_t> wrapped = wiring;
    llvm::sort(wrapped);
    for (size_t index = holder.first; index < holder.first + holder.count; ++index)
      if (!llvm::binary_search(wrapped, index))
        return refuse("{0} has to move, but no wrapper points to it, so what does is unknown; "
                      "run the program under 'restep exec' instead",
                      entries[index].name);
    return Error::success();
  }

  HostElf elf;
  std::vector<Holder> holders;
  HostPointers pointers;
};

} // namespace

Opened openHostBinary(Bytes file) {
  bool is64BitLittleEndian =
      file.size() > EI_DATA && file[EI_CLASS] == ELFCLASS64 && file[EI_DATA] == ELFDATA2LSB;
  if (file.size() < (is64BitLittleEndian ? sizeof(Elf64_Ehdr) : sizeof(Elf32_Ehdr)))
    return badInput("the ELF header is cut short");
  // ROCm runs on no other kind of host, so any other file is only searched.
  if (!is64BitLittleEndian)
    return std::make_unique<Container>(file);
  TRY_ASSIGN(HostElf elf, HostElf::parse(file));
  auto host = std::make_unique<HostBinary>(std::move(elf));
  TRY(host->read());
  return host;
}

} // namespace restep::containers
