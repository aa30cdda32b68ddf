// A stand-in for ROCr, built on its real headers, whose GPUs are the emulator.
//
// It loads tools and answers their queries as ROCr does, and shares its habits: a reader only
// points at its bytes, an executable keeps that pointer, and handles are reused.
#pragma once

#include "harness/process.h"

#define AMD_INTERNAL_BUILD // Makes the headers include each other by bare name.
#include <hsa/hsa_api_trace.h>
#include <hsa/hsa_ven_amd_loader.h>

namespace restep::testing {

struct FakeAgent {
  std::string isa;                  ///< Empty for a CPU.
  std::optional<uint32_t> revision; ///< Unset: asking for it fails.
};
inline const FakeAgent cpuAgent = {"", 0};
inline const FakeAgent a0Agent = {"amdgcn-amd-amdhsa--gfx1250:sramecc+:xnack-", 0};
inline const FakeAgent b0Agent = {"amdgcn-amd-amdhsa--gfx1250", 1};

/// One at a time, from hsa_init to hsa_shut_down. Its calls are thread-safe.
class Rocr {
public:
  struct Loaded {
    Bytes bytes; ///< The reader's own, not a copy.
    bool fromFile = false;
    hsa_agent_t agent{};
  };

  /// Agent handles count from 1.
  explicit Rocr(std::vector<FakeAgent> agents);
  ~Rocr();

  /// Opens the library and calls its OnLoad, as ROCr does for each name in HSA_TOOLS_LIB.
  bool loadTool(const std::string &name);
  void unloadTools();

  hsa_executable_t newExecutable();
  /// Makes a reader, loads it and destroys it, as HIP does.
  hsa_status_t load(hsa_executable_t executable, hsa_agent_t agent, Bytes object);
  std::vector<Loaded> loadedInto(hsa_executable_t executable) const;
  size_t liveReaders() const;
  /// Runs the kernel `k` of the first object on its agent's stepping, and returns its one buffer.
  /// Throws if it faults.
  std::vector<uint32_t> run(hsa_executable_t executable) const;

  /// An application's calls go through `core`.
  HsaApiTableContainer tables;
  CoreApiTable &core = tables.core;

private:
  std::vector<void *> tools;
};

} // namespace restep::testing
