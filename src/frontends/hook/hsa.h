// The tables of functions that ROCr hands to a tool library.
#pragma once

#include "driver/device/hsa.h"

namespace restep::hsa {

struct TableVersion {
  uint32_t major, bytes, step, reserved;
};

struct ApiTable {
  TableVersion version;
  TableVersion *core; ///< The version, then pointers to functions.
};

/// A function of type `Signature` whose pointer lies `Offset` bytes into the core table.
template <size_t Offset, typename Signature> struct Entry {
  using Function = Signature;
  static constexpr size_t offset = Offset;
};

using GetVersionedTable = Entry<48, Status(uint16_t, uint16_t, uint16_t, void *)>;
using IterateAgents = Entry<56, Status(Status (*)(Agent, void *), void *)>;
using GetAgentInfo = Entry<64, Status(Agent, uint32_t, void *)>;
using DestroyExecutable = Entry<688, Status(Executable)>;
using LoadCodeObject = Entry<696, Status(Executable, Agent, CodeObject, const char *)>;
using GetExtensionTable = Entry<800, Status(uint16_t, uint16_t, size_t, void *)>;
using IterateIsas = Entry<880, Status(Agent, Status (*)(Isa, void *), void *)>;
using GetIsaInfo = Entry<888, Status(Isa, uint32_t, void *)>;
using ReadFile = Entry<936, Status(int, Reader *)>;
using ReadMemory = Entry<944, Status(const void *, size_t, Reader *)>;
using DestroyReader = Entry<952, Status(Reader)>;
using LoadForProgram = Entry<968, Status(Executable, Reader, const char *, LoadedObject *)>;
using LoadForAgent = Entry<976, Status(Executable, Agent, Reader, const char *, LoadedObject *)>;

/// The place of the pointer that lies `offset` bytes into `table`.
inline void *&slotOf(void *table, size_t offset) {
  return static_cast<void **>(table)[offset / sizeof(void *)];
}

/// The core table must be this long to hold all of the above.
constexpr size_t coreTableBytes = LoadForAgent::offset + sizeof(void *);

/// AMD's loader extension has a table of its own, with one more way to make a reader.
constexpr uint16_t firstMinorWithFileSlices = 2;
using ReadFileSlice = Entry<40, Status(int, size_t, size_t, Reader *)>;

} // namespace restep::hsa
