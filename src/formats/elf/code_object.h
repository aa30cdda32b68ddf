// A parsed AMDGPU code object. It is a view: the file's bytes must outlive it.
//
// Everything is named by address. A relocatable object has no addresses, so its allocated sections
// are given some, in order and well apart, and the writer turns them back into offsets.
#pragma once

#include "formats/elf/kernel.h"

namespace restep::object {

struct Section {
  StringRef name;
  uint32_t type = 0, link = 0, info = 0;
  uint64_t flags = 0, address = 0, offset = 0, size = 0, alignment = 0;
  Bytes bytes; ///< Empty for SHT_NOBITS.

  bool isAllocated() const;
  /// Allocated, executable and present in the file.
  bool isCode() const;
  /// Call frame information that is loaded. A GPU has no exceptions, so only debuggers read it.
  bool isUnwindTable() const;

  uint64_t end() const { return address + size; }
  bool contains(uint64_t at) const { return at - address < size; }
};

struct Segment {
  uint32_t type = 0, flags = 0;
  uint64_t offset = 0, address = 0, fileSize = 0, memorySize = 0, alignment = 0;
};

struct Symbol {
  StringRef name;
  uint64_t address = 0, size = 0;
  uint16_t section = 0; ///< An index, or SHN_UNDEF, SHN_ABS or SHN_COMMON.
  uint8_t type = 0, binding = 0, visibility = 0;
};

/// A relocation that patches an allocated section: one that the loader applies or, in a
/// relocatable object, one that the linker does.
struct Relocation {
  uint64_t address = 0;
  int64_t addend = 0;
  uint32_t type = 0;
  const Symbol *symbol = nullptr;
  uint64_t fileOffset = 0; ///< Of its own record.
  unsigned table = 0;      ///< The section of that record.
};

bool isRelocationTable(uint32_t type);
/// How many bytes a relocation of this type writes.
unsigned patchedBytes(uint32_t relocationType);

/// The reader accepts addresses up to this in a linked object.
inline constexpr uint64_t maxAddress = uint64_t{1} << 40;

/// What a file is, judged by its ELF header alone. A gfx1250 also loads gfx12-5-generic code.
enum class Target { notElf, host, otherGpu, gfx1250 };
Target targetOf(Bytes file);

struct CodeObject {
  /// Reads an object for any AMDGPU processor, and checks every offset and size in it.
  static Expected<CodeObject> parse(Bytes file);

  CodeObject() = default;
  CodeObject(CodeObject &&) = default;
  CodeObject &operator=(CodeObject &&) = default;

  /// The allocated section that holds `address`, if any.
  const Section *sectionAt(uint64_t address) const;
  unsigned indexOf(const Section &section) const { return &section - sections.data(); }
  /// Such as "gfx1250".
  StringRef processor() const;

  Bytes file;
  bool relocatable = false;
  uint8_t osAbi = 0, abiVersion = 0;
  uint32_t flags = 0;
  std::vector<Section> sections; ///< By index, the null section included.
  std::vector<Segment> segments;
  std::vector<Symbol> symbols;        ///< All of .symtab by index; empty if stripped.
  std::vector<Symbol> dynamicSymbols; ///< All of .dynsym by index.
  std::vector<Relocation> relocations;
  /// By entry address. Each entry is a word of a code section. Aliases share a descriptor.
  std::vector<Kernel> kernels;
  /// The value of every `.gfx1250_revision`, as it is encoded in the file.
  std::vector<Bytes> revisionTags;
  /// The indices of the sections that take up addresses, in order of address. None overlap.
  std::vector<unsigned> sectionsByAddress;
};

} // namespace restep::object
