#include "checker/verify/code.h"

#include <llvm/BinaryFormat/ELF.h>
#include <llvm/Support/xxhash.h>

namespace restep::verify {
namespace {

using namespace llvm::ELF;

/// What the linker has yet to place gets an address made from its name, far from any section.
uint64_t linkedAddress(const object::Relocation &relocation) {
  const object::Symbol *symbol = relocation.symbol;
  if (!symbol)
    return relocation.addend;
  bool got = usesGot(relocation);
  if (!got && symbol->section != SHN_UNDEF && symbol->section != SHN_COMMON)
    return symbol->address + relocation.addend;
  uint64_t slot = (llvm::xxh3_64bits(symbol->name) >> 24 << 1 | got) << 16;
  return (uint64_t{1} << 60) + slot + relocation.addend;
}

void apply(const object::Relocation &relocation, uint8_t *place) {
  uint64_t distance = linkedAddress(relocation) - relocation.address;
  switch (relocation.type) {
  case R_AMDGPU_REL16: return store<uint16_t>(place, (distance - 4) / 4);
  case R_AMDGPU_REL64: return store<uint64_t>(place, distance);
  case R_AMDGPU_REL32_HI:
  case R_AMDGPU_GOTPCREL32_HI: return store<uint32_t>(place, distance >> 32);
  default: return store<uint32_t>(place, distance);
  }
}

} // namespace

void adoptAddresses(object::CodeObject &output, const object::CodeObject &input) {
  auto shift = [&](const object::Section *section) -> uint64_t {
    size_t index = section - output.sections.data();
    constexpr uint64_t addedSections = uint64_t{1} << 56;
    if (!section->isAllocated())
      return 0;
    return index < input.sections.size() ? input.sections[index].address - section->address
                                         : addedSections;
  };
  for (object::Symbol &symbol : output.symbols)
    if (symbol.section < output.sections.size())
      symbol.address += shift(&output.sections[symbol.section]);
  for (object::Relocation &relocation : output.relocations)
    relocation.address += shift(output.sectionAt(relocation.address));
  for (object::Kernel &kernel : output.kernels) {
    kernel.entry += shift(output.sectionAt(kernel.entry));
    kernel.descriptorAddress += shift(output.sectionAt(kernel.descriptorAddress));
  }
  for (object::Section &section : output.sections)
    section.address += shift(&section);
  std::ranges::sort(output.sectionsByAddress, {},
                    [&](unsigned index) { return output.sections[index].address; });
}

bool usesGot(const object::Relocation &relocation) {
  uint32_t type = relocation.type;
  return type == R_AMDGPU_GOTPCREL || type == R_AMDGPU_GOTPCREL32_LO ||
         type == R_AMDGPU_GOTPCREL32_HI;
}

bool isPcRelative(const object::Relocation &relocation) {
  uint32_t type = relocation.type;
  return usesGot(relocation) || type == R_AMDGPU_REL16 || type == R_AMDGPU_REL32 ||
         type == R_AMDGPU_REL32_LO || type == R_AMDGPU_REL32_HI || type == R_AMDGPU_REL64;
}

std::optional<uint64_t> targetOf(const object::Relocation &relocation) {
  const object::Symbol *symbol = relocation.symbol;
  if (relocation.type == R_AMDGPU_RELATIVE64)
    return relocation.addend;
  if (!symbol || symbol->section == SHN_UNDEF || symbol->section >= SHN_LORESERVE)
    return std::nullopt;
  return symbol->address + (usesGot(relocation) ? 0 : relocation.addend);
}

Code::Code(const object::CodeObject &object, DecodeCache &cache) : cache(cache) {
  size_t words = 0;
  for (unsigned index : object.sectionsByAddress) {
    const object::Section &section = object.sections[index];
    if (!section.isCode())
      continue;
    Bytes bytes =
        object.relocatable ? Bytes(linked.emplace_back(section.bytes.vec())) : section.bytes;
    parts.push_back({section.address, bytes, words});
    words += (bytes.size() + 3) / 4;
  }
  decoded.resize(words);
  if (!object.relocatable)
    return;
  for (const object::Relocation &relocation : object.relocations)
    if (const Part *part = partAt(relocation.address); part && isPcRelative(relocation))
      apply(relocation, &linked[part - parts.data()][relocation.address - part->address]);
}

const Code::Part *Code::partAt(uint64_t address) const {
  auto after = std::ranges::upper_bound(parts, address, {}, &Part::address);
  if (after == parts.begin() || address - after[-1].address >= after[-1].bytes.size())
    return nullptr;
  return &after[-1];
}

std::optional<size_t> Code::wordAt(uint64_t address) const {
  const Part *part = address % 4 ? nullptr : partAt(address);
  if (!part)
    return std::nullopt;
  return part->firstWord + (address - part->address) / 4;
}

const Decoded &Code::at(uint64_t address) const {
  const Part *part = address % 4 ? nullptr : partAt(address);
  if (!part)
    return cache.decode({});
  const Decoded *&instruction = decoded[part->firstWord + (address - part->address) / 4];
  if (!instruction)
    instruction = &cache.decode(part->bytes.drop_front(address - part->address));
  return *instruction;
}

std::optional<FarJump> Code::farJumpAt(uint64_t address) const {
  constexpr size_t longestChain = 4096;
  const Decoded &first = at(address);
  if (!first.isGetPc)
    return std::nullopt;
  unsigned pair = first.resultPair();
  FarJump jump{address + first.size, {address}};
  for (address += first.size; jump.parts.size() < longestChain;) {
    const Decoded &part = at(address);
    jump.parts.push_back(address);
    if (part.flow == Flow::indirectJump)
      return part.is("s_set_pc_i64") && part.sourcePair() == pair ? std::optional(jump)
                                                                  : std::nullopt;
    if (std::optional<uint64_t> added = part.addedTo(pair))
      jump.target += *added;
    else if (!part.is("s_branch") && !part.is("s_nop") && !part.is("s_delay_alu"))
      break;
    address = part.flow == Flow::jump ? part.target(address) : address + part.size;
  }
  return std::nullopt;
}

} // namespace restep::verify
