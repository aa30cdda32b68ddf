// Gives every section and segment its place in the new file.
//
// Addresses are settled by now, but file offsets are free. Each loaded segment is written whole,
// so it takes only the room that its new contents need. Then come the sections that are not
// loaded, and last the section headers, from which the loader infers the size of the file.
//
//   header | old segments | .text.restep | notes, if they grew | other sections | section headers
#include "formats/elf/notes.h"
#include "formats/elf/write/steps.h"

#include <algorithm>
#include <numeric>

namespace restep::object {

using namespace llvm::ELF;

namespace {

/// Alignments in the file are capped, so that a small input cannot ask for a huge output.
constexpr uint64_t maxSegmentAlignment = 64 << 10, maxSectionAlignment = 256;
/// Instruction fetch runs up to three cache lines ahead of the PC.
constexpr uint64_t fetchAheadBytes = 3 * 128;

template <typename Record> ByteVector toBytes(ArrayRef<Record> records) {
  const auto *first = reinterpret_cast<const uint8_t *>(records.data());
  return {first, first + records.size() * sizeof(Record)};
}

class FileLayout {
public:
  explicit FileLayout(Draft &draft)
      : draft(draft), object(draft.object), placed(draft.count()), newIndex(draft.count()) {
    bool tableFollows = draft.fileHeader.e_phoff == sizeof(Elf64_Ehdr);
    tableSlots = tableFollows ? object.segments.size() : 0;
    headerBytes = sizeof(Elf64_Ehdr) + tableSlots * sizeof(Elf64_Phdr);
  }

  Expected<Image> run() {
    numberSections();
    moveGrownNotes();
    for (unsigned index = 1; index < draft.count(); ++index)
      if (!draft.isDropped(index))
        relink(index);
    if (!object.relocatable)
      writeLoads();
    writeOtherSections();
    std::vector<Elf64_Phdr> segments = programHeaders();
    if (segments.size() >= SHN_LORESERVE || draft.count() >= SHN_LORESERVE)
      return refuse("the object has too many sections or segments to take another");
    return finish(segments);
  }

private:
  /// The offset at which the next byte goes. The headers are made last, so `body` starts after.
  uint64_t cursor() const { return headerBytes + body.size(); }
  void padTo(uint64_t offset) { body.padTo(std::max(offset, headerBytes) - headerBytes); }

  void write(unsigned index) {
    draft.header(index).sh_offset = cursor();
    body.append(draft.take(index));
    placed[index] = true;
  }

  void numberSections() {
    unsigned next = 0;
    for (unsigned index = 0; index < draft.count(); ++index)
      newIndex[index] = draft.isDropped(index) ? 0 : next++;
    anyDropped = next != draft.count();
  }

  /// A note has no room to grow where it is. One PT_NOTE can span several, so all move together.
  void moveGrownNotes() {
    auto isNote = [&](unsigned index) { return object.sections[index].type == SHT_NOTE; };
    auto resized = [&](unsigned index) { return draft.size(index) != object.sections[index].size; };
    auto notes = llvm::make_filter_range(object.sectionsByAddress, isNote);
    if (object.relocatable || llvm::none_of(notes, resized))
      return;
    uint64_t address = appendAddress(object);
    if (draft.appended)
      address = llvm::alignTo(address + draft.size(draft.appended) + fetchAheadBytes, pageBytes);
    for (unsigned index : notes) {
      Elf64_Shdr &header = draft.header(index);
      header.sh_addralign = noteAlignment(object.sections[index]);
      header.sh_addr = llvm::alignTo(address, header.sh_addralign);
      address = header.sh_addr + draft.size(index);
      movedNotes.push_back(index);
    }
  }

  bool hasMoved(unsigned index) const {
    return draft.address(index) != object.sections[index].address;
  }

  void relinkSymbol(Elf64_Sym &symbol) const {
    unsigned index = symbol.st_shndx;
    if (index == SHN_UNDEF || index >= object.sections.size() + (draft.appended ? 1 : 0))
      return;
    if (index != draft.appended)
      symbol.st_value += draft.address(index) - object.sections[index].address;
    symbol.st_shndx = newIndex[index];
    if (symbol.st_shndx == 0) { // Its section is gone, but other symbols must keep their numbers.
      symbol.st_shndx = SHN_ABS;
      symbol.setType(STT_NOTYPE);
    }
  }

  void relinkGroup(ByteVector &group) const {
    std::vector<uint32_t> words;
    updateRecords<uint32_t>(group, [&](uint32_t word, size_t position) {
      if (position == 0)
        words.push_back(word); // The flags.
      else if (word < newIndex.size() && newIndex[word])
        words.push_back(newIndex[word]);
    });
    group = toBytes<uint32_t>(words);
  }

  /// Updates what section `index` says about other sections.
  void relink(unsigned index) {
    if (!anyDropped && movedNotes.empty())
      return;
    Elf64_Shdr &header = draft.header(index);
    header.sh_link = newIndex[header.sh_link];
    if (header.sh_type == SHT_SYMTAB || header.sh_type == SHT_DYNSYM)
      updateRecords<Elf64_Sym>(draft.edit(index),
                               [&](Elf64_Sym &symbol, size_t) { relinkSymbol(symbol); });
    else if (header.sh_type == SHT_GROUP && !(header.sh_flags & SHF_ALLOC))
      relinkGroup(draft.edit(index));
    else if ((isRelocationTable(header.sh_type) || (header.sh_flags & SHF_INFO_LINK)) &&
             header.sh_info < newIndex.size())
      header.sh_info = newIndex[header.sh_info];
  }

  /// Starts a segment at an offset that agrees with its address, and returns its header.
  Elf64_Phdr &startLoad(uint32_t flags, uint64_t address, uint64_t alignment) {
    alignment = std::min(alignment, maxSegmentAlignment);
    uint64_t offset = llvm::alignTo(cursor(), std::max(alignment, maxSectionAlignment), address);
    return loads.emplace_back(
        Elf64_Phdr{PT_LOAD, flags, offset, address, address, 0, 0, alignment});
  }

  void writeOldLoad(const Segment &segment) {
    Elf64_Phdr &load = startLoad(segment.flags, segment.address, segment.alignment);
    if (body.size() == 0 && segment.offset < headerBytes)
      load.p_offset = segment.offset; // It maps the headers.
    auto offsetOf = [&](uint64_t address) { return load.p_offset + (address - segment.address); };
    // What lies between sections is kept, unless one has grown over it.
    auto copyGap = [&](uint64_t from, uint64_t to) {
      padTo(offsetOf(from));
      uint64_t done = cursor() - load.p_offset, end = to - segment.address;
      if (done < end)
        body.appendView(object.file.slice(segment.offset + done, end - done));
    };

    uint64_t oldEnd = segment.address, fileEnd = segment.address + segment.fileSize;
    padTo(load.p_offset);
    for (unsigned index : sectionsWithin(segment.address, fileEnd)) {
      const Section &section = object.sections[index];
      if (section.type == SHT_NOBITS)
        continue;
      copyGap(oldEnd, section.address);
      if (!hasMoved(index))
        write(index);
      oldEnd = section.end();
    }
    if (oldEnd < fileEnd)
      copyGap(oldEnd, fileEnd);
    load.p_filesz = segment.fileSize ? cursor() - load.p_offset : 0;
    load.p_memsz =
        std::max(load.p_filesz, segment.memorySize > segment.fileSize ? segment.memorySize : 0);
  }

  ArrayRef<unsigned> sectionsWithin(uint64_t begin, uint64_t end) const {
    ArrayRef<unsigned> all = object.sectionsByAddress;
    auto addressOf = [&](unsigned index) { return object.sections[index].address; };
    return {std::ranges::lower_bound(all, begin, {}, addressOf),
            std::ranges::lower_bound(all, end, {}, addressOf)};
  }

  void writeNewLoad(uint32_t flags, ArrayRef<unsigned> sections) {
    Elf64_Phdr &load = startLoad(flags, draft.address(sections.front()), pageBytes);
    for (unsigned index : sections) {
      padTo(load.p_offset + draft.address(index) - load.p_vaddr);
      write(index);
    }
    load.p_filesz = load.p_memsz = cursor() - load.p_offset;
  }

  void writeLoads() {
    std::vector<Segment> old = object.segments;
    std::erase_if(old, [](const Segment &it) { return it.type != PT_LOAD || it.memorySize == 0; });
    std::ranges::sort(old, {}, [](const Segment &it) { return std::pair(it.offset, it.address); });
    for (const Segment &segment : old)
      writeOldLoad(segment);
    if (draft.appended) {
      draft.prefetchEnd =
          std::max(draft.prefetchEnd,
                   draft.address(draft.appended) + draft.size(draft.appended) + fetchAheadBytes);
      writeNewLoad(PF_R | PF_X, draft.appended);
    }
    if (!movedNotes.empty())
      writeNewLoad(PF_R, movedNotes);

    // The loader sizes its allocation by the last one listed, and counts from the first.
    std::ranges::sort(loads, {}, &Elf64_Phdr::p_vaddr);
    std::erase_if(loads, [](const Elf64_Phdr &load) { return load.p_memsz == 0 && load.p_vaddr; });
    if (!loads.empty() && draft.prefetchEnd > loads.back().p_vaddr + loads.back().p_memsz)
      loads.back().p_memsz = draft.prefetchEnd - loads.back().p_vaddr;
  }

  /// The offset of `address`, or the nearest one before it that a segment has.
  uint64_t offsetOf(uint64_t address) const {
    auto after = std::ranges::upper_bound(loads, address, {}, &Elf64_Phdr::p_vaddr);
    if (after == loads.begin())
      return 0;
    return after[-1].p_offset + std::min(address - after[-1].p_vaddr, after[-1].p_filesz);
  }

  void writeOtherSections() {
    std::vector<unsigned> order(draft.count() - 1);
    std::iota(order.begin(), order.end(), 1);
    std::ranges::sort(order, {}, [&](unsigned index) {
      return std::tuple(draft.header(index).sh_offset, draft.size(index) != 0, index);
    });
    for (unsigned index : order) {
      Elf64_Shdr &header = draft.header(index);
      if (placed[index] || !newIndex[index])
        continue;
      if (!object.relocatable && (header.sh_flags & SHF_ALLOC)) { // Empty, or not in the file.
        header.sh_offset = offsetOf(header.sh_addr);
        continue;
      }
      padTo(llvm::alignTo(cursor(),
                          std::clamp<uint64_t>(header.sh_addralign, 1, maxSectionAlignment)));
      write(index);
    }
  }

  /// The header of a segment that only points at parts of others, such as PT_DYNAMIC.
  Elf64_Phdr follow(const Segment &old, ArrayRef<const Section *> notesByOffset) {
    Elf64_Phdr header{old.type,    old.flags,    offsetOf(old.address), old.address,
                      old.address, old.fileSize, old.memorySize,        old.alignment};
    auto from = [&](uint64_t offset) {
      return std::ranges::lower_bound(notesByOffset, offset, {}, &Section::offset);
    };
    ArrayRef<const Section *> notes(from(old.offset), from(old.offset + old.fileSize));
    if (old.type == PT_NOTE && !notes.empty()) {
      const Elf64_Shdr &first = draft.header(object.indexOf(*notes.front()));
      const Elf64_Shdr &last = draft.header(object.indexOf(*notes.back()));
      header.p_offset = first.sh_offset;
      header.p_vaddr = header.p_paddr = first.sh_addr;
      header.p_filesz = std::max(last.sh_offset + last.sh_size, first.sh_offset) - first.sh_offset;
      header.p_memsz = old.memorySize ? header.p_filesz : 0;
    }
    header.p_filesz = std::min(header.p_filesz, cursor() - header.p_offset);
    return header;
  }

  /// PT_PHDR is optional, and no GPU loader reads it. It gives up its slot when the table is full.
  std::vector<Elf64_Phdr> programHeaders() {
    std::vector<const Section *> notes;
    for (const Section &section : object.sections)
      if (section.type == SHT_NOTE && section.size)
        notes.push_back(&section);
    std::ranges::sort(notes, {}, &Section::offset);

    std::vector<Elf64_Phdr> table = loads;
    for (const Segment &segment : object.segments)
      if (segment.type != PT_LOAD && segment.type != PT_PHDR)
        table.push_back(follow(segment, notes));
    auto self = std::ranges::find(object.segments, PT_PHDR, &Segment::type);
    if (self != object.segments.end() && table.size() < tableSlots) {
      uint64_t size = (table.size() + 1) * sizeof(Elf64_Phdr);
      table.insert(table.begin(), {PT_PHDR, self->flags, sizeof(Elf64_Ehdr), self->address,
                                   self->address, size, size, self->alignment});
    }
    return table;
  }

  uint64_t writeTable(ByteVector table) {
    padTo(llvm::alignTo(cursor(), 8));
    uint64_t offset = cursor();
    body.append(std::move(table));
    return offset;
  }

  Image finish(ArrayRef<Elf64_Phdr> segments) {
    std::vector<Elf64_Shdr> sections(1);
    for (unsigned index = 1; index < draft.count(); ++index)
      if (newIndex[index])
        sections.push_back(draft.header(index));

    Elf64_Ehdr header = draft.fileHeader;
    bool tableFits = segments.size() <= tableSlots;
    header.e_phoff = !tableFits         ? writeTable(toBytes(segments))
                     : segments.empty() ? 0
                                        : sizeof header;
    header.e_phentsize = segments.empty() ? header.e_phentsize : sizeof(Elf64_Phdr);
    header.e_phnum = segments.size();
    header.e_shoff = writeTable(toBytes<Elf64_Shdr>(sections));
    header.e_shnum = sections.size();
    header.e_shstrndx = newIndex[header.e_shstrndx];

    Image file(toBytes<Elf64_Ehdr>(header));
    if (tableFits)
      file.append(toBytes(segments));
    file.padTo(headerBytes);
    file.append(std::move(body));
    return file;
  }

  Draft &draft;
  const CodeObject &object;
  uint64_t tableSlots = 0, headerBytes = 0;
  Image body;
  std::vector<bool> placed;
  std::vector<unsigned> newIndex; ///< 0 for a dropped section.
  bool anyDropped = false;
  std::vector<unsigned> movedNotes;
  std::vector<Elf64_Phdr> loads;
};

} // namespace

Expected<Image> layOutFile(Draft &draft) { return FileLayout(draft).run(); }

} // namespace restep::object
