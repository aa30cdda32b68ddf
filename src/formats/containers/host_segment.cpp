// A new segment needs a new program header, and the table of those has no room to spare.
//
// Moving the table would run, but GNU strip puts it back after the ELF header and then finds no
// room. So the table grows where it is, and the sections in its way go to the new segment instead.
// Those are notes, the interpreter's name and the dynamic linker's tables, which only headers and
// dynamic tags point to.
//
//   before   | headers | notes | ... | old section | ... |
//   after    | headers   |       ... | ... |               | new section | notes |
#include "formats/containers/host_segment.h"

#include "support/limits.h"

#include <llvm/ADT/STLExtras.h>
#include <llvm/Support/MathExtras.h>

namespace restep::containers {
namespace {

using namespace llvm::ELF;

struct FileRange {
  bool overlaps(uint64_t offset, uint64_t size) const {
    return size && offset < end && begin < offset + size;
  }
  bool within(const ProgramHeader &segment) const {
    return segment.p_type == PT_LOAD && begin >= segment.p_offset &&
           fitsWithin(begin - segment.p_offset, size(), segment.p_filesz);
  }
  uint64_t size() const { return end - begin; }

  uint64_t begin = 0, end = 0;
};

uint64_t pageSizeOf(const HostElf &elf) {
  uint64_t size = 4096;
  for (const ProgramHeader &segment : elf.segments)
    if (segment.p_type == PT_LOAD)
      size = std::max(size, segment.p_align);
  return size;
}

bool onlyTablesPointTo(const HostElf &elf, const SectionHeader &section) {
  constexpr uint32_t types[] = {SHT_NOTE,   SHT_HASH,       SHT_GNU_HASH,   SHT_DYNSYM,
                                SHT_STRTAB, SHT_GNU_versym, SHT_GNU_verdef, SHT_GNU_verneed};
  return section.sh_flags & SHF_ALLOC &&
         (llvm::is_contained(types, section.sh_type) || elf.nameOf(section) == ".interp");
}

/// What must move for the table to have `added` more headers. Nothing if that is not possible.
std::optional<FileRange> findDisplaced(const HostElf &elf, unsigned added) {
  uint64_t tableEnd = elf.header.e_phoff + elf.segments.size() * sizeof(ProgramHeader);
  FileRange range{tableEnd, tableEnd + added * sizeof(ProgramHeader)};
  // A note segment can span several sections, and has to stay whole.
  for (uint64_t lastEnd = 0; lastEnd != range.end;) {
    lastEnd = range.end;
    for (const SectionHeader &section : elf.sections) {
      if (!range.overlaps(section.sh_offset, elf.bytesOf(section).size()))
        continue;
      if (section.sh_offset < tableEnd || !onlyTablesPointTo(elf, section))
        return std::nullopt;
      range.end = std::max(range.end, section.sh_offset + section.sh_size);
    }
    for (const ProgramHeader &segment : elf.segments)
      if (segment.p_type != PT_LOAD && range.overlaps(segment.p_offset, segment.p_filesz))
        range.end = std::max(range.end, segment.p_offset + segment.p_filesz);
  }
  FileRange withTable{elf.header.e_phoff, range.end};
  if (range.end > elf.file.size() ||
      llvm::none_of(elf.segments, [&](const auto &segment) { return withTable.within(segment); }))
    return std::nullopt;
  return range;
}

/// The whole pages of a section, if there are enough to be worth a program header to cut them out.
std::optional<FileRange> findCut(const HostElf &elf, const SectionHeader &section) {
  uint64_t page = pageSizeOf(elf);
  FileRange cut{llvm::alignTo(section.sh_offset, page),
                llvm::alignDown(section.sh_offset + section.sh_size, page)};
  if (cut.end < cut.begin + limits::mebibyte)
    return std::nullopt;
  // Neither half of the segment may be left empty.
  auto surrounds = [&](const ProgramHeader &segment) {
    return cut.within(segment) && segment.p_offset < cut.begin &&
           section.sh_offset + section.sh_size < segment.p_offset + segment.p_filesz;
  };
  return llvm::any_of(elf.segments, surrounds) ? std::optional(cut) : std::nullopt;
}

/// Splits the segment around the pages that go. Its second half starts with the next section.
void cutOut(HostEditor &editor, const SectionHeader &section, FileRange cut) {
  uint64_t sectionEnd = section.sh_offset + section.sh_size;
  editor.zero(section.sh_offset, cut.begin - section.sh_offset);
  editor.replace(cut.begin, cut.size(), Image());
  editor.zero(cut.end, sectionEnd - cut.end);

  auto first = llvm::find_if(editor.segments, [&](const auto &each) { return cut.within(each); });
  uint64_t resume = first->p_offset + first->p_filesz;
  for (const SectionHeader &other : editor.old.sections)
    if (other.sh_flags & SHF_ALLOC && other.sh_offset >= sectionEnd)
      resume = std::min(resume, other.sh_offset);
  ProgramHeader second = *first;
  uint64_t skipped = resume - first->p_offset;
  second.p_offset += skipped;
  second.p_vaddr += skipped;
  second.p_paddr += skipped;
  second.p_filesz -= skipped;
  second.p_memsz -= skipped;
  first->p_filesz = first->p_memsz = section.sh_offset - first->p_offset;
  editor.segments.insert(first + 1, second);
}

void moveDynamicTags(HostEditor &editor, const SectionHeader &moved, uint64_t address) {
  constexpr int64_t tags[] = {DT_HASH,   DT_GNU_HASH, DT_SYMTAB, DT_STRTAB,
                              DT_VERSYM, DT_VERDEF,   DT_VERNEED};
  for (const SectionHeader &section : editor.old.sections)
    if (section.sh_type == SHT_DYNAMIC)
      editor.old.forEach<Elf64_Dyn>(section, [&](uint64_t offset, const Elf64_Dyn &tag) {
        if (llvm::is_contained(tags, tag.d_tag) && tag.d_un.d_ptr == moved.sh_addr)
          editor.put(offset + offsetof(Elf64_Dyn, d_un), address);
      });
}

/// Moves the displaced sections to `address` and `offset`, and returns their bytes.
Expected<Image> evict(HostEditor &editor, FileRange range, uint64_t address, uint64_t offset,
                      unsigned added) {
  for (auto [index, section] : llvm::enumerate(editor.old.sections)) {
    if (!range.overlaps(section.sh_offset, editor.old.bytesOf(section).size()))
      continue;
    SectionHeader &moved = editor.sections[index];
    moved.sh_addr = address + section.sh_offset - range.begin;
    moved.sh_offset = offset + section.sh_offset - range.begin;
    uint64_t distance = moved.sh_addr - section.sh_addr;
    editor.moveSymbols(index, [&](uint64_t value) { return value + distance; });
    moveDynamicTags(editor, section, moved.sh_addr);
  }
  uint64_t shifted = editor.newOffset(range.begin);
  for (ProgramHeader &segment : editor.segments) {
    if (segment.p_type == PT_PHDR) {
      segment.p_filesz = segment.p_memsz += added * sizeof(ProgramHeader);
    } else if (segment.p_type != PT_LOAD && segment.p_offset - shifted < range.size()) {
      segment.p_vaddr = segment.p_paddr = address + segment.p_offset - shifted;
      segment.p_offset += offset - shifted;
    }
  }
  TRY_ASSIGN(Image bytes, editor.extract(range.begin, range.end));
  uint64_t tableEnd = range.begin + added * sizeof(ProgramHeader);
  editor.zero(tableEnd, range.end - tableEnd);
  return bytes;
}

/// The last resort. A program runs without the header of its notes, and the sections stay.
Error takeNoteHeader(HostEditor &editor) {
  auto note =
      llvm::find_if(editor.segments, [](const auto &each) { return each.p_type == PT_NOTE; });
  if (note == editor.segments.end())
    return refuse("its GPU code has to grow, and there is no room for another program header");
  editor.segments.erase(note);
  return Error::success();
}

} // namespace

Expected<uint64_t> newSegmentAddress(const HostElf &elf) {
  constexpr uint64_t addressSpace = uint64_t{1} << 47, mostHeaders = 1024;
  uint64_t end = 0, page = pageSizeOf(elf);
  bool sane = llvm::isPowerOf2_64(page) && page <= 16 * limits::mebibyte &&
              elf.segments.size() < mostHeaders;
  for (const ProgramHeader &segment : elf.segments) {
    sane &= fitsWithin(segment.p_offset, segment.p_filesz, elf.file.size());
    if (segment.p_type != PT_LOAD)
      continue;
    sane &= fitsWithin(segment.p_vaddr, segment.p_memsz, addressSpace);
    end = std::max(end, segment.p_vaddr + segment.p_memsz);
  }
  if (!sane || !end)
    return badInput("its program headers make no sense");
  return llvm::alignTo(end, page);
}

Error moveToNewSegment(HostEditor &editor, size_t section, Image contents) {
  const HostElf &elf = editor.old;
  const SectionHeader &old = elf.sections[section];
  TRY_ASSIGN(uint64_t address, newSegmentAddress(elf));
  uint64_t page = pageSizeOf(elf);

  std::optional<FileRange> cut = findDisplaced(elf, 2) ? findCut(elf, old) : std::nullopt;
  unsigned added = cut ? 2 : 1;
  if (cut)
    cutOut(editor, old, *cut);
  else
    editor.zero(old.sh_offset, old.sh_size);
  editor.shiftOffsets();

  SectionHeader &moved = editor.sections[section];
  moved.sh_addr = address;
  moved.sh_size = contents.size();
  moved.sh_offset = editor.append(std::move(contents), page);
  uint64_t size = moved.sh_size;

  if (std::optional<FileRange> displaced = findDisplaced(elf, added)) {
    // They keep their place within a page, and so their alignment.
    constexpr uint64_t alignment = 4096;
    size = llvm::alignTo(size, alignment, displaced->begin);
    TRY_ASSIGN(Image bytes,
               evict(editor, *displaced, address + size, moved.sh_offset + size, added));
    editor.append(std::move(bytes), alignment, displaced->begin);
    size += displaced->size();
  } else {
    TRY(takeNoteHeader(editor));
  }

  auto isLoad = [](const ProgramHeader &segment) { return segment.p_type == PT_LOAD; };
  editor.segments.insert(llvm::find_if(llvm::reverse(editor.segments), isLoad).base(),
                         {PT_LOAD, PF_R, moved.sh_offset, address, address, size, size, page});
  return Error::success();
}

} // namespace restep::containers
