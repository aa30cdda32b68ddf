#include "checker/emulator/module.h"

#include "support/limits.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/BinaryFormat/ELF.h>

namespace restep::emulator {

namespace elf = llvm::ELF;

Expected<std::unique_ptr<Module>> Module::load(Bytes file, GlobalMemory &memory) {
  auto module = std::make_unique<Module>();
  module->file = file.vec();
  TRY_ASSIGN(module->object, object::CodeObject::parse(module->file));
  const object::CodeObject &object = module->object;
  if (object::targetOf(file) != object::Target::gfx1250)
    return badInput("the emulator runs gfx1250 code, and this is for {0}", object.processor());
  if (object.relocatable)
    return badInput("a relocatable object cannot be loaded: link it with ld.lld -shared first");

  TRY(module->map(memory));
  for (const object::Relocation &relocation : object.relocations)
    TRY(module->relocate(relocation));
  for (const object::Kernel &kernel : object.kernels)
    module->functions.emplace(kernel.entry, kernel.name);
  for (const auto *symbols : {&object.symbols, &object.dynamicSymbols})
    for (const object::Symbol &symbol : *symbols)
      if (symbol.type == elf::STT_FUNC && symbol.section != elf::SHN_UNDEF)
        module->functions.emplace(symbol.address, symbol.name);
  return module;
}

Error Module::map(GlobalMemory &memory) {
  ByteVector bytes;
  std::vector<GlobalMemory::Span> readOnly;
  for (const object::Segment &segment : object.segments) {
    if (segment.type != elf::PT_LOAD)
      continue;
    if (!fitsWithin(segment.address, segment.memorySize, limits::objectBytes) ||
        !fitsWithin(segment.offset, segment.fileSize, file.size()) ||
        segment.fileSize > segment.memorySize)
      return badInput("the segment at {0:x} is too large to load", segment.address);
    uint64_t end = segment.address + segment.memorySize;
    // A wide scalar load may run past the last constant, as far as the end of its page.
    bytes.resize(std::max<uint64_t>(bytes.size(), llvm::alignTo(end, 4096)));
    std::copy_n(file.data() + segment.offset, segment.fileSize, bytes.data() + segment.address);
    if (!(segment.flags & elf::PF_W))
      readOnly.push_back({segment.address, end});
  }
  base = memory.add(std::move(bytes), std::move(readOnly));
  image = memory.bytesAt(base);
  pages.resize(image.size() / 4 / pageWords);
  return Error::success();
}

Error Module::relocate(const object::Relocation &relocation) {
  const object::Symbol *symbol = relocation.symbol;
  uint64_t value = relocation.addend;
  if (relocation.type == elf::R_AMDGPU_RELATIVE64)
    value += base;
  else if (symbol && symbol->section != elf::SHN_UNDEF)
    value += symbol->address + (symbol->section == elf::SHN_ABS ? 0 : base);
  else if (symbol && !symbol->name.empty() && symbol->binding != elf::STB_WEAK)
    return badInput("the symbol {0} is not defined", symbol->name);

  switch (relocation.type) {
  case elf::R_AMDGPU_NONE: return Error::success();
  case elf::R_AMDGPU_ABS32_HI: value >>= 32; break;
  case elf::R_AMDGPU_ABS32:
  case elf::R_AMDGPU_ABS32_LO:
  case elf::R_AMDGPU_ABS64:
  case elf::R_AMDGPU_RELATIVE64: break;
  default: return badInput("the loader does not apply relocations of type {0}", relocation.type);
  }
  unsigned size = object::patchedBytes(relocation.type);
  if (!fitsWithin(relocation.address, size, image.size()))
    return badInput("the relocation at {0:x} is outside every segment", relocation.address);
  std::memcpy(&image[relocation.address], &value, size);
  return Error::success();
}

std::optional<uint64_t> Module::addressOf(StringRef name) const {
  for (const auto *symbols : {&object.dynamicSymbols, &object.symbols})
    for (const object::Symbol &symbol : *symbols)
      if (symbol.name == name && symbol.section != elf::SHN_UNDEF)
        return base + symbol.address;
  return std::nullopt;
}

Expected<const object::Kernel *> Module::kernelNamed(StringRef name) const {
  constexpr size_t mostListed = 8;
  std::vector<StringRef> others;
  for (const object::Kernel &kernel : object.kernels) {
    if (kernel.name == name)
      return &kernel;
    if (others.size() <= mostListed)
      others.push_back(others.size() < mostListed ? kernel.name : "...");
  }
  return badInput("there is no kernel named {0}; the object has {1}", name,
                  others.empty() ? "none" : llvm::join(others, ", "));
}

const Decoded *Module::decode(uint64_t pc) {
  uint64_t offset = pc - base;
  for (const object::Segment &segment : object.segments) {
    uint64_t within = offset - segment.address;
    if (segment.type != elf::PT_LOAD || !(segment.flags & elf::PF_X) || pc % 4 ||
        within >= segment.memorySize)
      continue;
    mc::Instruction instruction;
    decoder.decode(image.slice(offset, segment.memorySize - within), instruction);
    std::unique_ptr<Page> &page = pages[offset / 4 / pageWords];
    if (!page)
      page = std::make_unique<Page>();
    return (*page)[offset / 4 % pageWords] = new (instructions.Allocate()) Decoded(instruction);
  }
  return nullptr;
}

Place Module::placeOf(uint64_t pc) {
  Place place{.offset = pc - base};
  if (auto after = functions.upper_bound(place.offset); after != functions.begin()) {
    place.function = std::prev(after)->second;
    place.offset -= std::prev(after)->first;
  }
  if (const Decoded *decoded = decodedAt(pc))
    place.instruction = decoder.text(decoded->operation.instruction);
  return place;
}

} // namespace restep::emulator
