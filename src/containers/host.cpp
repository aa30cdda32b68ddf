// Programs, libraries and objects for the host, with GPU code in their sections.
//
// `.hip_fatbin` holds a bundle for each source file. A wrapper in `.hipFatBinSegment` points to
// each, and a constructor hands the wrapper to the runtime. While every bundle fits in its old
// place, nothing else changes. Otherwise the whole section moves, so that tools still find all the
// bundles under its name, and the wrappers, symbols and relocations follow.
#include "containers/formats.h"
#include "containers/host_segment.h"

#include <llvm/Support/MathExtras.h>

namespace restep::containers {
namespace {

using namespace llvm::ELF;

struct Wrapper {
  static constexpr uint32_t hipMagic = 0x48495046;

  uint32_t magic, version;
  uint64_t bundle, unused;
};

/// A wrapper's pointer, and the address that it has once the file is loaded at 0.
struct Pointer {
  uint64_t fileOffset = 0, target = 0;
};

/// A section and the entries in it.
struct Holder {
  size_t section = 0, first = 0, count = 0;
};

struct RelocationTypes {
  uint32_t relative = UINT32_MAX, absolute = UINT32_MAX;
};

RelocationTypes relocationTypesOf(uint16_t machine) {
  switch (machine) {
  case EM_X86_64: return {R_X86_64_RELATIVE, R_X86_64_64};
  case EM_AARCH64: return {R_AARCH64_RELATIVE, R_AARCH64_ABS64};
  case EM_PPC64: return {R_PPC64_RELATIVE, R_PPC64_ADDR64};
  case EM_RISCV: return {R_RISCV_RELATIVE, R_RISCV_64};
  default: return {};
  }
}

/// A section laid out again, and where each of its old offsets went.
class NewSection {
public:
  NewSection(Bytes old, llvm::MutableArrayRef<Entry> entries) {
    for (const Entry &entry : entries)
      pieces.push_back({static_cast<uint64_t>(entry.stored.data() - old.data()),
                        entry.stored.size(), 0, entry.newStoredSize()});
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
    return piece.newOffset + (into < piece.size ? into : into - piece.size + piece.newSize);
  }

  bool anyMoved() const {
    return llvm::any_of(pieces, [](auto &each) { return each.offset != each.newOffset; });
  }

  Image contents;

private:
  struct Piece {
    uint64_t offset, size, newOffset, newSize;
  };
  std::vector<Piece> pieces;
};

class HostBinary : public Container {
public:
  explicit HostBinary(HostElf parsed) : Container(parsed.file), elf(std::move(parsed)) {}

  Error read() {
    for (auto [index, section] : llvm::enumerate(elf.sections))
      TRY(readSection(index, section));
    if (!elf.isRelocatable() && !entries.empty())
      readWrappers();
    return Error::success();
  }

  Expected<Image> rebuild() override {
    HostEditor editor(elf);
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

  Error readSection(size_t index, const SectionHeader &section) {
    StringRef name = elf.nameOf(section);
    size_t first = entries.size();
    if (elf.bytesOf(section).empty())
      return Error::success();
    if (name == ".rocm_kpack_ref")
      unexamined.emplace_back("its GPU code is in a kpack archive, which is a file of its own");
    else if (name == ".hip_fatbin" || name.starts_with(".llvm.offloading"))
      TRY(readSeries(section));
    else if (name.consume_front(bundleMagic))
      TRY(addEntry(name, section.sh_offset, section.sh_size, claimOf(name)));
    if (entries.size() > first)
      holders.push_back({index, first, entries.size() - first});
    return Error::success();
  }

  Error readSeries(const SectionHeader &section) {
    // Sections that share their bytes would otherwise be read over and over.
    bytesRead += section.sh_size;
    if (bytesRead > file.size())
      return badInput("its sections overlap");
    return addSeries(*this, elf.bytesOf(section), elf.nameOf(section).str() + " ");
  }

  /// Calls `visit(fileOffset, relocation, table)` for each relocation with an addend.
  template <typename Visit> void forEachRelocation(Visit visit) const {
    for (const SectionHeader &table : elf.sections)
      if (table.sh_type == SHT_RELA && (elf.isRelocatable() || table.sh_flags & SHF_ALLOC))
        elf.forEach<ElfRelocation>(table, [&](uint64_t offset, const ElfRelocation &relocation) {
          visit(offset, relocation, table);
        });
  }

  /// A pointer is stored in place, unless a relocation gives it.
  void readWrappers() {
    std::map<uint64_t, Pointer> byAddress;
    for (const SectionHeader &section : elf.sections)
      if (elf.nameOf(section) == ".hipFatBinSegment")
        elf.forEach<uint64_t>(section, [&](uint64_t offset, uint64_t word) {
          uint64_t field = offset + offsetof(Wrapper, bundle);
          if (static_cast<uint32_t>(word) == Wrapper::hipMagic &&
              fitsWithin(field, 8, section.sh_offset + section.sh_size))
            byAddress[section.sh_addr + field - section.sh_offset] = {field,
                                                                      load<uint64_t>(&file[field])};
        });
    forEachRelocation([&](uint64_t, const ElfRelocation &relocation, const SectionHeader &table) {
      if (auto found = byAddress.find(relocation.r_offset); found != byAddress.end())
        found->second.target =
            elf.symbolOf(table, relocation).value_or(ElfSymbol{}).st_value + relocation.r_addend;
    });

    std::map<uint64_t, size_t> entryAt;
    for (const Holder &holder : holders)
      for (size_t index = holder.first; index < holder.first + holder.count; ++index) {
        const SectionHeader &section = elf.sections[holder.section];
        entryAt[section.sh_addr + offsetOf(entries[index]) - section.sh_offset] = index;
      }
    for (auto [address, pointer] : byAddress) {
      auto found = entryAt.find(pointer.target);
      pointers.push_back(pointer);
      wiring.push_back(found == entryAt.end() ? UINT64_MAX : found->second);
    }
  }

  /// An entry's own bytes, and for a bundle the padding after them.
  uint64_t roomOf(const Holder &holder, size_t index) {
    llvm::MutableArrayRef<Entry> held = entriesOf(holder);
    const uint8_t *limit = index + 1 < held.size()
                               ? held[index + 1].stored.begin()
                               : elf.bytesOf(elf.sections[holder.section]).end();
    Bytes padding(held[index].stored.end(), limit);
    return held[index].stored.size() + (allZero(padding) ? padding.size() : 0);
  }

  bool isFatbin(const Holder &holder) const {
    return elf.nameOf(elf.sections[holder.section]) == ".hip_fatbin";
  }

  bool fitsInPlace(const Holder &holder) {
    // The pointers to an OpenMP image also say where it ends.
    for (auto [index, entry] : llvm::enumerate(entriesOf(holder)))
      if (isFatbin(holder) ? entry.newStoredSize() > roomOf(holder, index)
                           : entry.newStoredSize() != entry.stored.size())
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
    if (section.anyMoved())
      TRY(moveAddends(editor, holder.section, section));
    editor.moveSymbols(holder.section, [&](uint64_t offset) { return section.map(offset); });
    editor.sections[holder.section].sh_size = section.contents.size();
    section.contents.padTo(llvm::alignTo(section.contents.size(), 4096, old.sh_size));
    editor.replace(old.sh_offset, old.sh_size, std::move(section.contents));
    return Error::success();
  }

  Error moveAddends(HostEditor &editor, size_t index, const NewSection &section) const {
    bool understood =
        index < SHN_LORESERVE &&
        llvm::none_of(
            elf.sections,
            [](auto &each) { return each.sh_type == SHT_REL || each.sh_type == SHT_CREL; });
    uint32_t absolute = relocationTypesOf(elf.header.e_machine).absolute;
    forEachRelocation([&](uint64_t offset, ElfRelocation relocation, const SectionHeader &table) {
      std::optional<ElfSymbol> symbol = elf.symbolOf(table, relocation);
      if (!symbol || symbol->st_shndx != index)
        return;
      if (relocation.getType() != absolute) {
        // Its addend is biased, so it names a bundle only through the bundle's own symbol.
        understood &= symbol->getType() != STT_SECTION;
        return;
      }
      relocation.r_addend = static_cast<int64_t>(
          section.map(symbol->st_value + relocation.r_addend) - section.map(symbol->st_value));
      editor.put(offset, relocation);
    });
    if (!understood)
      return refuse("its bundles have to move, and not every relocation of them can follow; "
                    "rewrite the objects that it was made from");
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
    if (relocationTypesOf(elf.header.e_machine).relative == RelocationTypes().relative)
      return refuse("its bundles have to move, and the relocations of its machine are unknown");
    TRY_ASSIGN(uint64_t address, newSegmentAddress(elf));
    auto move = [&](uint64_t value) { return address + section.map(value - old.sh_addr); };
    editor.moveSymbols(holder.section, move);
    movePointers(editor, old, move);
    return moveToNewSegment(editor, holder.section, std::move(section.contents));
  }

  /// Code can reach a bundle without any relocation, so only a wrapper shows how it is found.
  Error checkEachHasWrapper(const Holder &holder) const {
    std::vector<uint64_t> wrapped = wiring;
    llvm::sort(wrapped);
    for (size_t index = holder.first; index < holder.first + holder.count; ++index)
      if (!llvm::binary_search(wrapped, index))
        return refuse("{0} has to move, but no HIP wrapper points to it, so what does is unknown; "
                      "run the program under 'restep exec' instead",
                      entries[index].name);
    return Error::success();
  }

  void movePointers(HostEditor &editor, const SectionHeader &old, Move move) const {
    auto inside = [&](uint64_t address) { return address - old.sh_addr < old.sh_size; };
    for (const Pointer &pointer : pointers)
      if (inside(pointer.target) && load<uint64_t>(&file[pointer.fileOffset]) == pointer.target)
        editor.put(pointer.fileOffset, move(pointer.target));

    uint32_t relative = relocationTypesOf(elf.header.e_machine).relative;
    forEachRelocation([&](uint64_t offset, ElfRelocation relocation, const SectionHeader &table) {
      std::optional<ElfSymbol> symbol = elf.symbolOf(table, relocation);
      if (symbol ? !inside(symbol->st_value) : relocation.getType() != relative)
        return;
      uint64_t base = symbol ? symbol->st_value : 0, target = base + relocation.r_addend;
      if (!inside(target))
        return;
      relocation.r_addend = static_cast<int64_t>(move(target) - (symbol ? move(base) : 0));
      editor.put(offset, relocation);
    });
  }

  HostElf elf;
  std::vector<Holder> holders;
  std::vector<Pointer> pointers;
  uint64_t bytesRead = 0;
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
