// Reading a code object.
//
// The loader reads sections and the GPU reads segments, so a file in which they disagree or overlap
// has no one meaning. It is rejected here, and later stages may trust what they are given.
#include "formats/elf/code_object.h"

#include "formats/elf/notes.h"
#include "support/limits.h"

#include <llvm/BinaryFormat/ELF.h>
#include <llvm/Support/MathExtras.h>

#include <algorithm>

namespace restep::object {

using namespace llvm::ELF;

namespace {

/// Looks up names. They may share bytes, so their total length has a limit of its own.
class Names {
public:
  explicit Names(Bytes file) : budget(4 * file.size() + (64 << 20)) {}

  Expected<StringRef> at(const Section &table, uint32_t offset) {
    if (offset == 0)
      return StringRef();
    StringRef rest = asText(table.bytes).substr(offset);
    size_t length = rest.find('\0');
    if (length == StringRef::npos)
      return badInput("a name at offset {0} runs past the end of its string table", offset);
    if (length > budget)
      return badInput("the names of its symbols and sections are far longer than the file");
    budget -= length;
    return rest.take_front(length);
  }

private:
  uint64_t budget;
};

Expected<Elf64_Ehdr> readHeader(Bytes file) {
  if (!asText(file).starts_with(ElfMagic))
    return badInput("not an ELF file");
  if (file.size() < sizeof(Elf64_Ehdr))
    return badInput("truncated: the ELF header is cut short");
  if (file.size() > limits::objectBytes)
    return badInput("the object has {0} bytes; the limit is {1}", file.size(), limits::objectBytes);
  auto header = load<Elf64_Ehdr>(file.data());
  if (header.getFileClass() != ELFCLASS64 || header.getDataEncoding() != ELFDATA2LSB ||
      header.e_machine != EM_AMDGPU)
    return badInput("not a 64-bit AMDGPU code object");
  if (header.e_type != ET_DYN && header.e_type != ET_EXEC && header.e_type != ET_REL)
    return badInput("ELF type {0} is neither linked nor relocatable", header.e_type);
  if (header.e_shoff == 0)
    return badInput("no section headers, which the loader requires");
  if (header.e_shnum == 0 || header.e_shnum >= SHN_LORESERVE || header.e_phnum >= SHN_LORESERVE)
    return badInput("too many sections or segments: the limit is {0}", SHN_LORESERVE - 1);
  if (header.e_shentsize != sizeof(Elf64_Shdr) ||
      (header.e_phnum && header.e_phentsize != sizeof(Elf64_Phdr)))
    return badInput("its section or program headers have the wrong size");
  if (!fitsWithin(header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr), file.size()))
    return badInput("truncated: the section headers lie past the end of the file");
  if (!fitsWithin(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr), file.size()))
    return badInput("truncated: the program headers lie past the end of the file");
  if (header.e_shstrndx >= header.e_shnum)
    return badInput("the section name table does not exist");
  if (header.e_type == ET_REL && header.e_phnum)
    return badInput("a relocatable object has segments");
  return header;
}

Error readSections(CodeObject &object, const Elf64_Ehdr &header, Names &names) {
  auto rawAt = [&](size_t index) {
    return load<Elf64_Shdr>(&object.file[header.e_shoff + index * sizeof(Elf64_Shdr)]);
  };
  object.sections.resize(header.e_shnum);
  for (size_t index = 1; index < header.e_shnum; ++index) {
    Elf64_Shdr raw = rawAt(index);
    Section &section = object.sections[index];
    section = {{},          raw.sh_type,   raw.sh_link, raw.sh_info,     raw.sh_flags,
               raw.sh_addr, raw.sh_offset, raw.sh_size, raw.sh_addralign};
    if (raw.sh_type == SHT_NULL)
      return badInput("section {0} has no type", index);
    if (raw.sh_link >= header.e_shnum)
      return badInput("section {0} links to one that does not exist", index);
    if ((raw.sh_addralign & (raw.sh_addralign - 1)) || raw.sh_addralign > 1 << 24)
      return badInput("section {0} has an alignment of {1}", index, raw.sh_addralign);
    if (!fitsWithin(raw.sh_addr, raw.sh_size, maxAddress))
      return badInput("section {0} ends past the highest address", index);
    if (raw.sh_type == SHT_NOBITS || raw.sh_size == 0)
      continue;
    if (!fitsWithin(raw.sh_offset, raw.sh_size, object.file.size()))
      return badInput("truncated: section {0} lies past the end of the file", index);
    if (section.isAllocated() && (raw.sh_flags & SHF_COMPRESSED))
      return badInput("section {0} is both loaded and compressed", index);
    if (section.isCode() && raw.sh_type != SHT_PROGBITS)
      return badInput("section {0} is executable, but has type {1}", index, raw.sh_type);
    section.bytes = object.file.slice(raw.sh_offset, raw.sh_size);
  }
  const Section &table = object.sections[header.e_shstrndx];
  if (table.type != SHT_STRTAB || table.isAllocated())
    return badInput("the section name table is not a plain string table");
  for (size_t index = 1; index < header.e_shnum; ++index) {
    TRY_ASSIGN(object.sections[index].name, names.at(table, rawAt(index).sh_name));
  }
  return Error::success();
}

Error checkFileOverlap(const CodeObject &object, const Elf64_Ehdr &header) {
  struct Extent {
    uint64_t offset, size;
    StringRef name;
  };
  std::vector<Extent> extents = {
      {0, sizeof header, "the ELF header"},
      {header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr), "the program headers"},
      {header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr), "the section headers"}};
  for (const Section &section : object.sections)
    extents.push_back({section.offset, section.bytes.size(), section.name});
  std::erase_if(extents, [](const Extent &extent) { return extent.size == 0; });
  std::ranges::sort(extents, {}, &Extent::offset);
  for (size_t index = 1; index < extents.size(); ++index)
    if (extents[index - 1].offset + extents[index - 1].size > extents[index].offset)
      return badInput("{0} and {1} overlap in the file", extents[index - 1].name,
                      extents[index].name);
  return Error::success();
}

/// Leaves room behind each code section, so that it never has to move.
void assignAddresses(CodeObject &object) {
  constexpr uint64_t codeRoom = uint64_t{4} << 30;
  uint64_t next = 0x10000;
  for (Section &section : object.sections) {
    section.address = 0;
    if (!section.isAllocated())
      continue;
    section.address = llvm::alignTo(next, std::max<uint64_t>(256, section.alignment));
    next = section.isCode() ? section.address + codeRoom : section.end() + 256;
  }
}

Error sortSections(CodeObject &object) {
  std::vector<unsigned> &order = object.sectionsByAddress;
  for (unsigned index = 0; index < object.sections.size(); ++index)
    if (object.sections[index].isAllocated() && object.sections[index].size)
      order.push_back(index);
  std::ranges::sort(order, {}, [&](unsigned index) { return object.sections[index].address; });
  const Section *previous = nullptr;
  for (unsigned index : order) {
    const Section &section = object.sections[index];
    if (previous && previous->end() > section.address)
      return badInput("sections {0} and {1} overlap in memory", previous->name, section.name);
    if (section.isCode() && section.address % 4)
      return badInput("code section {0} does not start on a word", section.name);
    previous = &section;
  }
  return Error::success();
}

Error readSegments(CodeObject &object, const Elf64_Ehdr &header) {
  std::vector<Segment> loads;
  for (size_t index = 0; index < header.e_phnum; ++index) {
    auto raw = load<Elf64_Phdr>(&object.file[header.e_phoff + index * sizeof(Elf64_Phdr)]);
    if (raw.p_filesz && !fitsWithin(raw.p_offset, raw.p_filesz, object.file.size()))
      return badInput("truncated: segment {0} lies past the end of the file", index);
    if (!fitsWithin(raw.p_vaddr, raw.p_memsz, maxAddress))
      return badInput("segment {0} ends past the highest address", index);
    object.segments.push_back({raw.p_type, raw.p_flags, raw.p_offset, raw.p_vaddr, raw.p_filesz,
                               raw.p_memsz, raw.p_align});
    if (raw.p_type != PT_LOAD)
      continue;
    if (raw.p_filesz > raw.p_memsz || (raw.p_align & (raw.p_align - 1)))
      return badInput("segment {0} has an impossible size or alignment", index);
    if (raw.p_memsz)
      loads.push_back(object.segments.back());
  }

  std::ranges::sort(loads, {}, &Segment::address);
  uint64_t loadedBytes = 0;
  for (size_t index = 0; index < loads.size(); ++index) {
    if (index && loads[index - 1].address + loads[index - 1].memorySize > loads[index].address)
      return badInput("two segments overlap at address {0:x}", loads[index].address);
    loadedBytes += loads[index].fileSize;
  }
  if (loadedBytes > 2 * object.file.size())
    return badInput("its segments overlap in the file");

  for (unsigned index : object.sectionsByAddress) {
    const Section &section = object.sections[index];
    if (section.type == SHT_NOBITS)
      continue;
    auto after = std::ranges::upper_bound(loads, section.address, {}, &Segment::address);
    if (after == loads.begin() || section.end() > after[-1].address + after[-1].fileSize ||
        section.offset - after[-1].offset != section.address - after[-1].address)
      return badInput("no segment loads section {0} at its address", section.name);
  }
  return Error::success();
}

/// The writer moves a symbol with the section that it names, and the loader goes by its address. So
/// for a function or a datum, the two must agree.
bool isMisplaced(const Elf64_Sym &symbol, const CodeObject &object) {
  if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx >= object.sections.size() ||
      (symbol.getType() != STT_FUNC && symbol.getType() != STT_OBJECT))
    return false;
  const Section &named = object.sections[symbol.st_shndx];
  return named.isAllocated() && symbol.st_value - named.address > named.size;
}

Error readSymbols(CodeObject &object, const Section &table, Names &names) {
  std::vector<Symbol> &symbols = table.type == SHT_SYMTAB ? object.symbols : object.dynamicSymbols;
  const Section &strings = object.sections[table.link];
  size_t count = table.size / sizeof(Elf64_Sym);
  if (!symbols.empty())
    return badInput("{0} is a second symbol table of its kind", table.name);
  if (table.size % sizeof(Elf64_Sym) || count == 0 || table.info > count ||
      strings.type != SHT_STRTAB)
    return badInput("symbol table {0} is malformed", table.name);
  if (table.type == SHT_SYMTAB && (table.isAllocated() || strings.isAllocated()))
    return badInput("symbol table {0} is loaded, as only .dynsym may be", table.name);
  symbols.reserve(count);
  for (size_t index = 0; index < count; ++index) {
    auto raw = load<Elf64_Sym>(&table.bytes[index * sizeof(Elf64_Sym)]);
    TRY_ASSIGN(StringRef name, names.at(strings, raw.st_name));
    if (raw.st_shndx < object.sections.size()) {
      if (object.relocatable)
        raw.st_value += object.sections[raw.st_shndx].address;
    } else if (raw.st_shndx < SHN_LORESERVE || raw.st_shndx == SHN_XINDEX) {
      return badInput("symbol {0} is in a section that does not exist", name);
    }
    if (isMisplaced(raw, object))
      return badInput("symbol {0} lies outside {1}, the section that it names", name,
                      object.sections[raw.st_shndx].name);
    symbols.push_back({name, raw.st_value, raw.st_size, raw.st_shndx, raw.getType(),
                       raw.getBinding(), uint8_t(raw.st_other & 3)});
  }
  return Error::success();
}

Error readRelocations(CodeObject &object, const Section &table) {
  if (table.info >= object.sections.size())
    return badInput("{0} patches a section that does not exist", table.name);
  const Section &patched = object.sections[table.info];
  bool applied = object.relocatable ? patched.isAllocated() : table.isAllocated() || !table.info;
  if (table.type != SHT_RELA) {
    if (applied && table.size && targetOf(object.file) == Target::gfx1250)
      return refuse("{0} holds relocations in a form other than RELA", table.name);
    return Error::success();
  }
  if (table.size % sizeof(Elf64_Rela))
    return badInput("relocation table {0} is cut short", table.name);

  uint32_t linked = object.sections[table.link].type;
  ArrayRef<Symbol> symbols;
  if (linked == SHT_SYMTAB || linked == SHT_DYNSYM)
    symbols = linked == SHT_SYMTAB ? object.symbols : object.dynamicSymbols;
  for (uint64_t at = 0; at < table.size; at += sizeof(Elf64_Rela)) {
    auto raw = load<Elf64_Rela>(&table.bytes[at]);
    if (raw.getSymbol() && raw.getSymbol() >= symbols.size())
      return badInput("a relocation in {0} names a symbol that does not exist", table.name);
    if (!applied || raw.getType() == R_AMDGPU_NONE)
      continue;
    uint64_t address = raw.r_offset + (object.relocatable ? patched.address : 0);
    const Section *section = object.relocatable ? &patched : object.sectionAt(address);
    if (!section ||
        !fitsWithin(address - section->address, patchedBytes(raw.getType()), section->size))
      return badInput("a relocation in {0} patches {1:x}, which is outside its section", table.name,
                      raw.r_offset);
    if (section->type == SHT_NOTE)
      return badInput("a relocation in {0} patches a note", table.name);
    object.relocations.push_back({address, raw.r_addend, raw.getType(),
                                  raw.getSymbol() ? &symbols[raw.getSymbol()] : nullptr,
                                  table.offset + at, object.indexOf(table)});
  }
  return Error::success();
}

/// Lists the kernels in order of descriptor address, each once, though both tables name it.
Error findDescriptors(CodeObject &object) {
  std::vector<std::pair<uint64_t, StringRef>> found;
  for (const auto *table : {&object.symbols, &object.dynamicSymbols})
    for (const Symbol &symbol : *table)
      if (symbol.type == STT_OBJECT && symbol.section != SHN_UNDEF &&
          symbol.name.ends_with(".kd")) {
        const Section *holder = object.sectionAt(symbol.address);
        if (holder && object.indexOf(*holder) != symbol.section &&
            (holder->isCode() || symbol.section != SHN_ABS))
          return badInput("descriptor {0} lies in {1}, but names another section", symbol.name,
                          holder->name);
        found.emplace_back(symbol.address, symbol.name.drop_back(3));
      }
  std::ranges::sort(found);
  found.erase(std::unique(found.begin(), found.end()), found.end());

  object.kernels.reserve(found.size());
  uint64_t previous = 0;
  for (auto [address, name] : found) {
    const Section *section = object.sectionAt(address);
    if (!section || section->type != SHT_PROGBITS ||
        !fitsWithin(address - section->address, sizeof(Descriptor), section->size))
      return badInput("the descriptor of kernel {0} is not among the file's data", name);
    if (!object.kernels.empty() && address != previous && address - previous < sizeof(Descriptor))
      return badInput("the descriptor of kernel {0} overlaps another", name);
    object.kernels.push_back(
        {name, address, 0, load<Descriptor>(&section->bytes[address - section->address])});
    previous = address;
  }
  return Error::success();
}

Error findEntries(CodeObject &object) {
  constexpr uint64_t field = offsetof(Descriptor, entryOffset);
  for (const Relocation &relocation : object.relocations) {
    if (relocation.type != R_AMDGPU_REL64 || !relocation.symbol || !object.relocatable)
      continue;
    for (Kernel &kernel : std::ranges::equal_range(object.kernels, relocation.address - field, {},
                                                   &Kernel::descriptorAddress))
      kernel.descriptor.entryOffset =
          relocation.symbol->address + relocation.addend - relocation.address;
  }
  for (Kernel &kernel : object.kernels) {
    kernel.entry = kernel.descriptorAddress + kernel.descriptor.entryOffset;
    const Section *section = object.sectionAt(kernel.entry);
    if (!section || !section->isCode() || kernel.entry % 4)
      return badInput("the entry of kernel {0} is not in the code", kernel.name);
  }
  std::ranges::sort(object.kernels, {}, [](const Kernel &kernel) {
    return std::tuple(kernel.entry, kernel.descriptorAddress, kernel.name);
  });
  return Error::success();
}

} // namespace

bool Section::isAllocated() const { return flags & SHF_ALLOC; }

bool Section::isCode() const {
  return isAllocated() && (flags & SHF_EXECINSTR) && type != SHT_NOBITS;
}

bool Section::isUnwindTable() const {
  return (name == ".eh_frame" || name == ".eh_frame_hdr") && !isCode();
}

bool isRelocationTable(uint32_t type) {
  return type == SHT_RELA || type == SHT_REL || type == SHT_RELR || type == SHT_CREL ||
         type == SHT_ANDROID_REL || type == SHT_ANDROID_RELA || type == SHT_ANDROID_RELR;
}

unsigned patchedBytes(uint32_t relocationType) {
  switch (relocationType) {
  case R_AMDGPU_NONE: return 0;
  case R_AMDGPU_REL16: return 2;
  case R_AMDGPU_ABS64:
  case R_AMDGPU_REL64:
  case R_AMDGPU_RELATIVE64: return 8;
  default: return 4;
  }
}

Target targetOf(Bytes file) {
  if (!asText(file).starts_with(ElfMagic) || file.size() < offsetof(Elf64_Ehdr, e_version))
    return Target::notElf;
  if (file[EI_DATA] != ELFDATA2LSB ||
      load<uint16_t>(&file[offsetof(Elf64_Ehdr, e_machine)]) != EM_AMDGPU)
    return Target::host;
  if (file[EI_CLASS] != ELFCLASS64)
    return Target::otherGpu;
  if (file.size() <= offsetof(Elf64_Ehdr, e_flags))
    return Target::notElf;
  uint8_t machine = file[offsetof(Elf64_Ehdr, e_flags)];
  constexpr uint8_t generic = 0x5b; // LLVM 22 has no name for gfx12-5-generic.
  return machine == EF_AMDGPU_MACH_AMDGCN_GFX1250 || machine == generic ? Target::gfx1250
                                                                        : Target::otherGpu;
}

Expected<CodeObject> CodeObject::parse(Bytes file) {
  TRY_ASSIGN(Elf64_Ehdr header, readHeader(file));
  CodeObject object;
  object.file = file;
  object.relocatable = header.e_type == ET_REL;
  object.osAbi = header.e_ident[EI_OSABI];
  object.abiVersion = header.e_ident[EI_ABIVERSION];
  object.flags = header.e_flags;

  Names names(file);
  TRY(readSections(object, header, names));
  TRY(checkFileOverlap(object, header));
  if (object.relocatable)
    assignAddresses(object);
  TRY(sortSections(object));
  if (!object.relocatable)
    TRY(readSegments(object, header));
  for (const Section &section : object.sections)
    if (section.type == SHT_SYMTAB || section.type == SHT_DYNSYM)
      TRY(readSymbols(object, section, names));
  for (const Section &section : object.sections)
    if (isRelocationTable(section.type))
      TRY(readRelocations(object, section));
  TRY(findDescriptors(object));
  TRY(findEntries(object));
  TRY(readMetadata(object));
  return object;
}

const Section *CodeObject::sectionAt(uint64_t address) const {
  auto after = std::ranges::upper_bound(sectionsByAddress, address, {},
                                        [&](unsigned index) { return sections[index].address; });
  if (after == sectionsByAddress.begin() || !sections[after[-1]].contains(address))
    return nullptr;
  return &sections[after[-1]];
}

StringRef CodeObject::processor() const {
  // LLVM's own list is private, and fatal for a number that it does not know.
  static constexpr std::pair<uint8_t, const char *> names[] = {
      {0x20, "gfx600"},          {0x21, "gfx601"},          {0x22, "gfx700"},
      {0x23, "gfx701"},          {0x24, "gfx702"},          {0x25, "gfx703"},
      {0x26, "gfx704"},          {0x28, "gfx801"},          {0x29, "gfx802"},
      {0x2a, "gfx803"},          {0x2b, "gfx810"},          {0x2c, "gfx900"},
      {0x2d, "gfx902"},          {0x2e, "gfx904"},          {0x2f, "gfx906"},
      {0x30, "gfx908"},          {0x31, "gfx909"},          {0x32, "gfx90c"},
      {0x33, "gfx1010"},         {0x34, "gfx1011"},         {0x35, "gfx1012"},
      {0x36, "gfx1030"},         {0x37, "gfx1031"},         {0x38, "gfx1032"},
      {0x39, "gfx1033"},         {0x3a, "gfx602"},          {0x3b, "gfx705"},
      {0x3c, "gfx805"},          {0x3d, "gfx1035"},         {0x3e, "gfx1034"},
      {0x3f, "gfx90a"},          {0x41, "gfx1100"},         {0x42, "gfx1013"},
      {0x43, "gfx1150"},         {0x44, "gfx1103"},         {0x45, "gfx1036"},
      {0x46, "gfx1101"},         {0x47, "gfx1102"},         {0x48, "gfx1200"},
      {0x49, "gfx1250"},         {0x4a, "gfx1151"},         {0x4c, "gfx942"},
      {0x4e, "gfx1201"},         {0x4f, "gfx950"},          {0x51, "gfx9-generic"},
      {0x52, "gfx10-1-generic"}, {0x53, "gfx10-3-generic"}, {0x54, "gfx11-generic"},
      {0x55, "gfx1152"},         {0x58, "gfx1153"},         {0x59, "gfx12-generic"},
      {0x5a, "gfx1251"},         {0x5b, "gfx12-5-generic"}, {0x5f, "gfx9-4-generic"},
      {0xeb, "gfx1250-strict"}};
  for (auto [number, name] : names)
    if (number == (flags & EF_AMDGPU_MACH))
      return name;
  return "unknown";
}

} // namespace restep::object
