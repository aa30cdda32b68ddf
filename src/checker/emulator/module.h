// A code object in the device's memory, and its instructions, each decoded when first reached.
#pragma once

#include "checker/decode/decoder.h"
#include "checker/emulator/global_memory.h"
#include "checker/emulator/hazards.h"
#include "formats/elf/code_object.h"

#include <llvm/Support/Allocator.h>

namespace restep::emulator {

struct Decoded {
  explicit Decoded(const mc::Instruction &instruction)
      : operation(instruction), footprint(instruction) {}
  Operation operation;
  Footprint footprint;
};

class Module {
public:
  /// Does what ROCr's loader does: maps the segments and applies the dynamic relocations.
  static Expected<std::unique_ptr<Module>> load(Bytes file, GlobalMemory &memory);

  uint64_t address() const { return base; }
  std::optional<uint64_t> addressOf(StringRef symbol) const;
  Expected<const object::Kernel *> kernelNamed(StringRef name) const;

  /// Null unless `pc` is a word of an executable segment.
  const Decoded *decodedAt(uint64_t pc) {
    uint64_t word = (pc - base) / 4;
    if (pc % 4 == 0 && word / pageWords < pages.size())
      if (const auto &page = pages[word / pageWords]; page && (*page)[word % pageWords])
        return (*page)[word % pageWords];
    return decode(pc);
  }
  /// The function, offset and text of the instruction at `pc`.
  Place placeOf(uint64_t pc);

private:
  static constexpr unsigned pageWords = 1024;
  using Page = std::array<const Decoded *, pageWords>;

  Error map(GlobalMemory &memory);
  Error relocate(const object::Relocation &relocation);
  const Decoded *decode(uint64_t pc);

  ByteVector file;
  object::CodeObject object;
  uint64_t base = 0;
  MutableBytes image;
  /// The name of each function, by its address in the file.
  std::map<uint64_t, StringRef> functions;
  mc::Decoder decoder;
  std::vector<std::unique_ptr<Page>> pages;
  /// They lie in the order that they first ran, which the host's prefetcher can follow.
  llvm::SpecificBumpPtrAllocator<Decoded> instructions;
};

} // namespace restep::emulator
