// Where the lanes of a memory instruction point, for each way of forming an address.
#pragma once

#include "emulator/semantics.h"

namespace restep::emulator {

struct Location {
  uint64_t address;
  Space space;
  /// How many bytes a buffer descriptor allows. The rest read as zero and drop writes.
  uint32_t room = UINT32_MAX;

  Location operator+(uint32_t offset) const {
    return {address + offset, space, room - std::min(room, offset)};
  }
};

/// The prefixes of the mnemonics that share their loads, stores and atomics.
constexpr const char *vectorMemoryPrefixes[] = {"flat_", "global_", "scratch_", "buffer_"};

/// The addresses of a DS, flat, global, scratch or buffer instruction that moves `size` bytes.
class Addresses {
public:
  Addresses(const Context &context, unsigned size);
  Location operator[](unsigned lane) const;

private:
  uint64_t flatAddress(unsigned lane) const;
  Location inBuffer(unsigned lane) const;

  const Context &context;
  const Lanes *vector = nullptr;
  bool vectorIsPointer = false;
  uint64_t base;
  int64_t scale = 1;
  unsigned size;
};

struct BufferDescriptor {
  explicit BufferDescriptor(const Context &context);
  uint64_t base, size, stride;
  bool swizzled, checksStride;
};

inline Location inLds(uint32_t address) { return {address, Space::lds}; }

/// These fault if the memory is not mapped.
void read(Context &context, const Location &from, void *bytes, unsigned size);
void write(Context &context, const Location &to, const void *bytes, unsigned size);

/// Between one lane of consecutive registers and consecutive dwords.
void readRegisters(const Lanes *registers, unsigned lane, uint32_t *words, unsigned count);
void writeRegisters(Lanes *registers, unsigned lane, const uint32_t *words, unsigned count);

/// Counts `arrivals` at the barrier kept in the 8 bytes at `barrier`, and returns what they held.
uint64_t arriveAtLdsBarrier(Context &context, const Location &barrier, uint32_t arrivals);

} // namespace restep::emulator
