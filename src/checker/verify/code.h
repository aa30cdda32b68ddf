// The executable sections of one object, readable as instructions at any word.
#pragma once

#include "checker/verify/decoded.h"
#include "formats/elf/code_object.h"

namespace restep::verify {

/// Gives the sections of a relocatable `output` the addresses that they have in `input`.
void adoptAddresses(object::CodeObject &output, const object::CodeObject &input);

/// Where a descriptor holds the distance to its entry.
inline uint64_t entryFieldOf(const object::Kernel &kernel) {
  return kernel.descriptorAddress + offsetof(object::Descriptor, entryOffset);
}

bool usesGot(const object::Relocation &relocation);
/// Whether the relocation gives a distance from its own place, rather than an address.
bool isPcRelative(const object::Relocation &relocation);
/// The address that a relocation refers to, if it lies in this object.
std::optional<uint64_t> targetOf(const object::Relocation &relocation);

/// A jump that needs a register pair: s_get_pc_i64, constants added to it, s_set_pc_i64. Its parts
/// may be strung together by s_branch, as when many sites share one gateway.
struct FarJump {
  uint64_t target = 0;
  llvm::SmallVector<uint64_t, 4> parts; ///< The address of each instruction.
};

class Code {
public:
  /// The PC-relative relocations of a relocatable object are applied, as a linker would.
  Code(const object::CodeObject &object, DecodeCache &cache);

  /// The words of all sections are numbered in one sequence.
  std::optional<size_t> wordAt(uint64_t address) const;
  size_t wordCount() const { return decoded.size(); }
  bool contains(uint64_t address) const { return wordAt(address & ~uint64_t{3}).has_value(); }
  /// Outside the code there is padding.
  const Decoded &at(uint64_t address) const;
  std::optional<FarJump> farJumpAt(uint64_t address) const;

private:
  struct Part {
    uint64_t address = 0;
    Bytes bytes;
    size_t firstWord = 0;
  };
  const Part *partAt(uint64_t address) const;

  DecodeCache &cache;
  std::vector<Part> parts;
  std::deque<ByteVector> linked;
  mutable std::vector<const Decoded *> decoded;
};

} // namespace restep::verify
