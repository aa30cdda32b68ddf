// Where the lanes of a memory instruction point, for each way of forming an address.
#pragma once

#include "checker/emulator/semantics.h"

namespace restep::emulator {

struct Location {
  uint64_t address;
  Space space;
  /// How many bytes a buffer descriptor allows. The rest read as zero and drop writes.
  uint32_t room;
};

using Locations = std::array<Location, waveSize>;

/// The prefixes of the mnemonics that share their loads, stores and atomics.
constexpr const char *vectorMemoryPrefixes[] = {"flat_", "global_", "scratch_", "buffer_"};

/// Where each lane of a DS, flat, global, scratch or buffer instruction moves its `size` bytes.
Locations locate(const Context &context, unsigned size);

struct BufferDescriptor {
  explicit BufferDescriptor(const Context &context);
  uint64_t base, size, stride;
  bool swizzled, checksStride;
};

inline Location inLds(uint32_t address) { return {address, Space::lds, UINT32_MAX}; }
inline Location inGlobal(uint64_t address) { return {address, Space::global, UINT32_MAX}; }

/// These fault if the memory is not mapped.
void read(Context &context, const Location &from, void *bytes, unsigned size);
void write(Context &context, const Location &to, const void *bytes, unsigned size);

/// Between each enabled lane's location and consecutive registers. A short load is zero-extended.
void loadLanes(Context &context, const Locations &from, unsigned size, Lanes *registers);
void storeLanes(Context &context, const Locations &to, unsigned size, const Lanes *registers);

/// Sets one lane of consecutive registers.
void writeRegisters(Lanes *registers, unsigned lane, const uint32_t *words, unsigned count);

/// Counts `arrivals` at the barrier kept in the 8 bytes at `barrier`, and returns what they held.
uint64_t arriveAtLdsBarrier(Context &context, const Location &barrier, uint32_t arrivals);

} // namespace restep::emulator
