#include "formats/dwarf/section.h"

#include "formats/elf/write/steps.h"

#include <llvm/Support/Compression.h>

#include <algorithm>

namespace restep::object::debug {

using namespace llvm::ELF;

namespace {

std::optional<llvm::DebugCompressionType> formatOf(const Elf64_Chdr &header) {
  if (header.ch_type == ELFCOMPRESS_ZLIB && llvm::compression::zlib::isAvailable())
    return llvm::DebugCompressionType::Zlib;
  if (header.ch_type == ELFCOMPRESS_ZSTD && llvm::compression::zstd::isAvailable())
    return llvm::DebugCompressionType::Zstd;
  return std::nullopt;
}

ByteVector pack(Elf64_Chdr header, Bytes contents) {
  llvm::SmallVector<uint8_t, 0> packed;
  if (header.ch_type == ELFCOMPRESS_ZLIB)
    llvm::compression::zlib::compress(contents, packed, 1);
  else
    llvm::compression::zstd::compress(contents, packed, 1);
  header.ch_size = contents.size();
  ByteVector result(sizeof header);
  store(result.data(), header);
  llvm::append_range(result, packed);
  return result;
}

} // namespace

Expected<DebugSection> DebugSection::open(const Addresses &addresses, const Section &input,
                                          uint64_t &unpackBudget) {
  DebugSection section(input.name);
  section.index = addresses.draft.object.indexOf(input);
  section.original = input.bytes;
  if (input.flags & SHF_COMPRESSED)
    TRY(within(input.name, section.unpack(unpackBudget)));
  if (addresses.draft.object.relocatable)
    TRY(within(input.name, section.readLinks(addresses)));
  return section;
}

Error DebugSection::unpack(uint64_t &budget) {
  if (original.size() < sizeof(Elf64_Chdr))
    return badInput("its compression header is cut short");
  auto header = load<Elf64_Chdr>(original.data());
  std::optional<llvm::DebugCompressionType> format = formatOf(header);
  if (!format)
    return badInput("unknown compression {0}", header.ch_type);
  if (header.ch_size > budget)
    return badInput("it claims to unpack to {0} bytes", header.ch_size);
  budget -= header.ch_size;
  owned.resize(header.ch_size);
  TRY(llvm::compression::decompress(*format, original.drop_front(sizeof header), owned.data(),
                                    owned.size()));
  original = owned;
  compression = header;
  return Error::success();
}

ByteVector &DebugSection::ownOriginal() {
  if (original.data() != owned.data())
    owned = original.vec();
  original = owned;
  return owned;
}

Error DebugSection::readLinks(const Addresses &addresses) {
  const CodeObject &object = addresses.draft.object;
  for (const Section &table : object.sections) {
    if (!isRelocationTable(table.type) || table.info != index)
      continue;
    if (table.type != SHT_RELA || linkTable || object.sections[table.link].type != SHT_SYMTAB)
      return badInput("its relocations are not one RELA table");
    linkTable = object.indexOf(table);
  }
  Bytes records = object.sections[linkTable].bytes;
  for (size_t at = 0; at < records.size(); at += sizeof(Elf64_Rela)) {
    auto raw = load<Elf64_Rela>(&records[at]);
    uint32_t type = raw.getType();
    bool absolute = type == R_AMDGPU_ABS32 || type == R_AMDGPU_ABS64;
    if ((!absolute && type != R_AMDGPU_REL32 && type != R_AMDGPU_REL64) ||
        !fitsWithin(raw.r_offset, patchedBytes(type), original.size()))
      return badInput("unexpected relocation at {0:x}", raw.r_offset);
    const Symbol &symbol = object.symbols[raw.getSymbol()];
    uint64_t value = symbol.address + raw.r_addend;
    bool toCode =
        symbol.section < object.sections.size() && object.sections[symbol.section].isCode();
    links.push_back({raw.r_offset, value, toCode ? addresses.start(value) : value, at, &symbol});
    if (absolute)
      std::memcpy(&ownOriginal()[raw.r_offset], &value, patchedBytes(type));
  }
  std::ranges::sort(links, {}, &Link::offset);
  return Error::success();
}

std::optional<uint64_t> DebugSection::relocatedAt(uint64_t offset) const {
  auto link = std::ranges::lower_bound(links, offset, {}, &Link::offset);
  if (link == links.end() || link->offset != offset)
    return std::nullopt;
  return link->oldValue;
}

void DebugSection::patch(const Field &field, uint64_t value) {
  auto link = std::ranges::lower_bound(links, field.offset, {}, &Link::offset);
  if (link != links.end() && link->offset == field.offset) {
    link->newValue = value;
  } else if (!fitsWithin(field.offset, field.size, original.size())) {
    fault = "it is cut short";
  } else if (!llvm::isUIntN(8 * field.size, value)) {
    fault = "a new value does not fit its field";
  } else if (value != field.value) {
    if (patched.empty())
      patched = original.vec();
    std::memcpy(&patched[field.offset], &value, field.size);
  }
}

void DebugSection::replace(uint64_t offset, uint64_t size, Bytes replacement) {
  auto link = std::ranges::lower_bound(links, offset, {}, &Link::offset);
  if (link != links.end() && link->offset < offset + size) {
    fault = "a distance has a relocation";
  } else if (!fitsWithin(offset, size, original.size())) {
    fault = "it is cut short";
  } else if (replacement != original.slice(offset, size)) {
    replacements.push_back({offset, size, pool.size(), replacement.size()});
    llvm::append_range(pool, replacement);
  }
}

void DebugSection::relocateInserted(uint64_t offset, uint64_t distance, uint64_t model,
                                    uint64_t address) {
  auto link = std::ranges::lower_bound(links, model, {}, &Link::offset);
  if (link != links.end() && link->offset == model)
    addedLinks.push_back({offset, 0, address, link->record, link->symbol, distance});
}

void DebugSection::replaceLeb(const Field &field, uint64_t value) {
  uint8_t encoded[10];
  if (value != field.value)
    replace(field.offset, field.size, {encoded, llvm::encodeULEB128(value, encoded)});
}

void DebugSection::seal() {
  std::ranges::sort(replacements, {}, [](const Replacement &replacement) {
    return std::pair(replacement.offset, replacement.oldSize);
  });
  int64_t shift = 0;
  uint64_t end = 0;
  for (Replacement &replacement : replacements) {
    if (replacement.offset < end)
      fault = "two of its records overlap";
    end = replacement.offset + replacement.oldSize;
    replacement.shiftAfter = shift += int64_t(replacement.newSize - replacement.oldSize);
  }
}

uint64_t DebugSection::moved(uint64_t offset) const {
  auto after = std::ranges::partition_point(replacements, [&](const Replacement &replacement) {
    return replacement.offset < offset + (replacement.oldSize == 0);
  });
  return offset + (after == replacements.begin() ? 0 : after[-1].shiftAfter);
}

void DebugSection::resize(const Contribution &contribution) {
  patch(contribution.length, moved(contribution.end()) - moved(contribution.length.end()));
}

void DebugSection::writeLinks(Draft &draft, const AddressMap &map) const {
  for (const Link &link : llvm::concat<const Link>(links, addedLinks)) {
    ByteVector &table = draft.edit(linkTable);
    uint8_t *record = &table[link.record];
    if (link.distance) {
      auto model = load<Elf64_Rela>(record);
      table.resize(table.size() + sizeof model);
      record = &table[table.size() - sizeof model];
      store(record, model);
    }
    store(record + offsetof(Elf64_Rela, r_offset), moved(link.offset) - link.distance);
    store(record + offsetof(Elf64_Rela, r_addend),
          link.newValue - locate(draft, map, *link.symbol));
  }
}

ByteVector DebugSection::contents() {
  if (replacements.empty() && tail.empty() && !patched.empty())
    return std::move(patched);
  Bytes source = patched.empty() ? original : Bytes(patched);
  ByteVector result;
  result.reserve(size());
  uint64_t done = 0;
  for (const Replacement &next : replacements) {
    llvm::append_range(result, source.slice(done, next.offset - done));
    llvm::append_range(result, Bytes(pool).slice(next.poolOffset, next.newSize));
    done = next.offset + next.oldSize;
  }
  llvm::append_range(result, source.drop_front(done));
  llvm::append_range(result, tail);
  return result;
}

Error DebugSection::commit(Draft &draft, const AddressMap &map) {
  if (fault)
    return badInput("{0}: {1}", name, fault);
  writeLinks(draft, map);
  if (patched.empty() && replacements.empty() && tail.empty())
    return Error::success();
  if (!exists())
    index = draft.add(name, {.sh_type = SHT_PROGBITS, .sh_addralign = 1}, {});
  ByteVector result = contents();
  draft.replace(index, Image(compression ? pack(*compression, result) : std::move(result)));
  return Error::success();
}

} // namespace restep::object::debug
