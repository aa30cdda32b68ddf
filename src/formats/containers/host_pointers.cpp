#include "formats/containers/host_pointers.h"

#include "formats/containers/formats.h"

#include <llvm/ADT/STLExtras.h>

#include <set>

namespace restep::containers {
namespace {

using namespace llvm::ELF;

struct Wrapper {
  static constexpr uint32_t hipMagic = 0x48495046, kpackMagic = 0x4b504948;

  uint32_t magic, version;
  uint64_t bundle, unused;
};

struct RelocationTypes {
  uint32_t relative, absolute;
};

std::optional<RelocationTypes> relocationTypesOf(const HostElf &elf) {
  switch (elf.header.e_machine) {
  case EM_X86_64: return RelocationTypes{R_X86_64_RELATIVE, R_X86_64_64};
  case EM_AARCH64: return RelocationTypes{R_AARCH64_RELATIVE, R_AARCH64_ABS64};
  case EM_PPC64: return RelocationTypes{R_PPC64_RELATIVE, R_PPC64_ADDR64};
  case EM_RISCV: return RelocationTypes{R_RISCV_RELATIVE, R_RISCV_64};
  default: return std::nullopt;
  }
}

struct Relocation {
  uint64_t base() const { return symbol ? symbol->st_value : 0; }
  uint64_t target() const { return base() + record.r_addend; }

  void follow(HostEditor &editor, Move move) const {
    auto addend = static_cast<int64_t>(move(target()) - (symbol ? move(base()) : 0));
    editor.put(fileOffset + offsetof(ElfRelocation, r_addend), addend);
  }

  uint64_t fileOffset = 0;
  ElfRelocation record{};
  std::optional<ElfSymbol> symbol;
};

/// Those that the loader applies or, in a relocatable file, the linker.
void forEachRelocation(const HostElf &elf, llvm::function_ref<void(const Relocation &)> visit) {
  for (const SectionHeader &table : elf.sections)
    if (table.sh_type == SHT_RELA && (elf.isRelocatable() || table.sh_flags & SHF_ALLOC))
      elf.forEach<ElfRelocation>(table, [&](uint64_t offset, const ElfRelocation &record) {
        visit({offset, record, elf.symbolOf(table, record)});
      });
}

} // namespace

HostPointers::HostPointers(const HostElf &elf, ArrayRef<LoadedEntry> entries) {
  findWrappers(elf, entries);
  findImageRecords(elf, entries);
}

void HostPointers::findWrappers(const HostElf &elf, ArrayRef<LoadedEntry> entries) {
  for (const SectionHeader &section : elf.sections) {
    if (elf.nameOf(section) != ".hipFatBinSegment")
      continue;
    elf.forEach<uint64_t>(section, [&](uint64_t offset, uint64_t word) {
      uint64_t field = offset + offsetof(Wrapper, bundle);
      if (static_cast<uint32_t>(word) == Wrapper::hipMagic &&
          fitsWithin(field, 8, section.sh_offset + section.sh_size))
        pointers[section.sh_addr + field - section.sh_offset] = {load<uint64_t>(&elf.file[field]),
                                                                 field};
    });
  }
  forEachRelocation(elf, [&](const Relocation &relocation) {
    auto found = pointers.find(relocation.record.r_offset);
    if (found != pointers.end() && found->second.target != relocation.target())
      found->second = {relocation.target()};
  });

  std::map<uint64_t, size_t> entryAt;
  for (auto [index, entry] : llvm::enumerate(entries))
    entryAt[entry.address] = index;
  for (const auto &[address, pointer] : pointers)
    targets.push_back(entryAt.contains(pointer.target) ? entryAt[pointer.target] : noEntry);
}

/// A record has no magic. It shows as two words in a row that are the two ends of an image, or of
/// the offload binary around it.
void HostPointers::findImageRecords(const HostElf &elf, ArrayRef<LoadedEntry> entries) {
  std::map<std::pair<uint64_t, uint64_t>, size_t> entryBetween;
  std::set<uint64_t> ends;
  for (auto [index, entry] : llvm::enumerate(entries)) {
    std::vector<Bytes> ranges = offloadImagesOf(entry.bytes);
    if (ranges.empty() || !entry.address)
      continue;
    llvm::erase_if(ranges, std::mem_fn(&Bytes::empty));
    ranges.push_back(entry.bytes);
    for (Bytes range : ranges) {
      uint64_t start = entry.address + (range.data() - entry.bytes.data());
      entryBetween[{start, start + range.size()}] = index;
      ends.insert({start, start + range.size()});
    }
  }
  if (ends.empty())
    return;

  std::map<uint64_t, Pointer> candidates;
  for (const SectionHeader &section : elf.sections)
    if (StringRef name = elf.nameOf(section); name.starts_with(".data") || name == ".rodata")
      elf.forEach<uint64_t>(section, [&](uint64_t offset, uint64_t word) {
        if (ends.contains(word))
          candidates[section.sh_addr + offset - section.sh_offset] = {word, offset};
      });
  forEachRelocation(elf, [&](const Relocation &relocation) {
    if (ends.contains(relocation.target()))
      candidates.try_emplace(relocation.record.r_offset, relocation.target());
  });
  for (const auto &[address, start] : candidates) {
    auto end = candidates.find(address + 8);
    if (end == candidates.end() || !entryBetween.contains({start.target, end->second.target}))
      continue;
    pointers.insert({{address, start}, *end});
    targets.push_back(entryBetween[{start.target, end->second.target}]);
  }
}

Error HostPointers::follow(HostEditor &editor, const SectionHeader &section, Move move) const {
  std::optional<RelocationTypes> types = relocationTypesOf(editor.old);
  if (!types)
    return refuse("its GPU code has to move, and the relocations of its machine are unknown");
  auto inside = [&](uint64_t address) { return address - section.sh_addr < section.sh_size; };
  // The end of the last image is also the start of whatever comes next.
  auto follows = [&](uint64_t address, uint64_t target) {
    return inside(target) || (pointers.contains(address - 8) && inside(target - 1));
  };

  for (const auto &[address, pointer] : pointers)
    if (pointer.storedAt && follows(address, pointer.target))
      editor.put(*pointer.storedAt, move(pointer.target));
  std::optional<uint64_t> stuck;
  forEachRelocation(editor.old, [&](const Relocation &relocation) {
    uint64_t address = relocation.record.r_offset;
    if (!follows(address, relocation.target()))
      return;
    if (relocation.symbol ? inside(relocation.base())
                          : relocation.record.getType() == types->relative)
      relocation.follow(editor, move);
    else if (pointers.contains(address))
      stuck = address;
  });
  if (stuck)
    return refuse("its GPU code has to move, and the relocation of the pointer at {0:x} cannot "
                  "follow; run the program under 'restep exec' instead",
                  *stuck);
  return Error::success();
}

bool allWrappersLeadToKpack(const HostElf &elf) {
  size_t wrappers = 0, split = 0;
  for (const SectionHeader &section : elf.sections)
    if (elf.nameOf(section) == ".hipFatBinSegment")
      elf.forEach<Wrapper>(section, [&](uint64_t, const Wrapper &wrapper) {
        ++wrappers;
        split += wrapper.magic == Wrapper::kpackMagic;
      });
  return wrappers && split == wrappers;
}

bool followInObject(HostEditor &editor, size_t section, Move move) {
  std::optional<RelocationTypes> types = relocationTypesOf(editor.old);
  if (!types || section >= SHN_LORESERVE)
    return false;
  bool complete = llvm::none_of(editor.old.sections, [](const SectionHeader &each) {
    return each.sh_type == SHT_REL || each.sh_type == SHT_CREL;
  });
  forEachRelocation(editor.old, [&](const Relocation &relocation) {
    if (!relocation.symbol || relocation.symbol->st_shndx != section)
      return;
    if (relocation.record.getType() == types->absolute)
      relocation.follow(editor, move);
    else // Its addend may be biased, so it names an entry only through the entry's own symbol.
      complete &= relocation.symbol->getType() != STT_SECTION;
  });
  return complete;
}

} // namespace restep::containers
