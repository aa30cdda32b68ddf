// The system's HSA runtime, opened at run time so that restep starts without it.
#pragma once

#include "driver/device/hsa.h"
#include "support/bytes.h"
#include "support/error.h"

namespace restep::device {

class Rocr {
public:
  /// Refuses a library that cannot be loaded, or lacks a function. It is never closed.
  static Expected<Rocr> open(const std::string &path);

  /// Turns a failure into a refusal that starts with `what`.
  Error check(hsa::Status status, StringRef what) const;
  std::string describe(hsa::Status status) const;

  using Status = hsa::Status;
  using QueueCallback = void (*)(Status, hsa::Queue *, void *);

  Status (*init)();
  Status (*shutDown)();
  Status (*statusText)(Status, const char **);
  Status (*systemInfo)(uint32_t, void *);
  Status (*extensionTable)(uint16_t extension, uint16_t major, size_t, void *);
  Status (*onEvent)(Status (*)(const hsa::Event *, void *), void *);

  Status (*iterateAgents)(Status (*)(hsa::Agent, void *), void *);
  Status (*agentInfo)(hsa::Agent, uint32_t, void *);
  Status (*iterateRegions)(hsa::Agent, Status (*)(hsa::Region, void *), void *);
  Status (*regionInfo)(hsa::Region, uint32_t, void *);
  Status (*allocate)(hsa::Region, size_t, void **);
  Status (*free)(void *);
  Status (*copy)(void *, const void *, size_t);

  Status (*createReader)(const void *, size_t, hsa::Reader *);
  Status (*destroyReader)(hsa::Reader);
  Status (*createExecutable)(uint32_t profile, uint32_t rounding, const char *, hsa::Executable *);
  Status (*load)(hsa::Executable, hsa::Agent, hsa::Reader, const char *, hsa::LoadedObject *);
  Status (*freeze)(hsa::Executable, const char *);
  Status (*findSymbol)(hsa::Executable, const char *, const hsa::Agent *, hsa::Symbol *);
  Status (*symbolInfo)(hsa::Symbol, uint32_t, void *);
  Status (*destroyExecutable)(hsa::Executable);

  Status (*createQueue)(hsa::Agent, uint32_t size, uint32_t type, QueueCallback, void *,
                        uint32_t scratchBytes, uint32_t ldsBytes, hsa::Queue **);
  Status (*destroyQueue)(hsa::Queue *);
  uint64_t (*addWriteIndex)(const hsa::Queue *, uint64_t);
  Status (*enableProfiling)(hsa::Queue *, int);
  Status (*dispatchTime)(hsa::Agent, hsa::Signal, hsa::DispatchTime *);

  Status (*createSignal)(int64_t, uint32_t, const hsa::Agent *, hsa::Signal *);
  Status (*destroySignal)(hsa::Signal);
  void (*storeSignal)(hsa::Signal, int64_t);
  int64_t (*awaitSignal)(hsa::Signal, uint32_t condition, int64_t, uint64_t ticks, uint32_t how);
};

} // namespace restep::device
