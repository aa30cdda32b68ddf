// What a wave's loads and stores reach.
#pragma once

#include "support/bytes.h"

#include <map>

namespace restep::emulator {

using MutableBytes = llvm::MutableArrayRef<uint8_t>;

enum class Space : uint8_t { global, lds, scratch };

constexpr uint32_t maxLdsBytes = 320 << 10;

/// Each lane has scratch of its own.
constexpr uint64_t scratchAddress(unsigned lane, uint32_t offset) {
  return uint64_t{lane} << 32 | offset;
}

class Memory {
public:
  virtual ~Memory() = default;
  /// These return false if the address is not mapped, which is a fault.
  virtual bool read(Space space, uint64_t address, MutableBytes bytes) = 0;
  virtual bool write(Space space, uint64_t address, Bytes bytes) = 0;

  /// Optional: LDS as plain bytes. Accesses that lie within it bypass read() and write().
  MutableBytes directLds;
};

/// A memory in which every address is mapped and holds a value made from the seed. It costs nothing
/// to set up, and remembers what was stored.
class SeededMemory final : public Memory {
public:
  using Address = std::pair<Space, uint64_t>;

  explicit SeededMemory(uint64_t seed) : seed(seed) {}
  bool read(Space space, uint64_t address, MutableBytes bytes) override;
  bool write(Space space, uint64_t address, Bytes bytes) override;

  /// The last value written to each byte, in order of address.
  std::vector<std::pair<Address, uint8_t>> stores() const;

private:
  struct Block {
    uint64_t bytes = 0;
    uint8_t written = 0;
  };
  uint64_t initial(Address block) const;

  uint64_t seed;
  std::map<Address, Block> blocks; ///< By address / 8.
};

} // namespace restep::emulator
