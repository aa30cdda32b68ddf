// What the runtime and the command processor set up before a kernel's first instruction.
#pragma once

#include "checker/emulator/device.h"
#include "checker/emulator/module.h"

namespace restep::emulator {

/// Registers and LDS start with this, so that a use of what was never written shows in the result.
constexpr uint32_t undefinedWord = 0xBAAD'F00D;

constexpr uint64_t volume(const Extent &extent) {
  return uint64_t{extent[0]} * extent[1] * extent[2];
}

/// The point with this number, counting x fastest.
constexpr Extent pointIn(const Extent &extent, uint64_t number) {
  return {static_cast<uint32_t>(number % extent[0]),
          static_cast<uint32_t>(number / extent[0] % extent[1]),
          static_cast<uint32_t>(number / extent[0] / extent[1])};
}

/// The one block size that a kernel accepts, if its metadata names one.
std::optional<Extent> requiredBlock(const object::Kernel &kernel);

/// A launch that has been checked. Its packet and arguments stay in memory while it lives.
class Dispatch {
public:
  Dispatch(Module &module, const object::Kernel &kernel, const Launch &launch, GlobalMemory &memory)
      : module(module), kernel(kernel), launch(launch), memory(memory) {}
  ~Dispatch();
  Dispatch(const Dispatch &) = delete;
  Dispatch &operator=(const Dispatch &) = delete;

  Error prepare();

  unsigned wavesPerWorkgroup() const { return (volume(launch.block) + waveSize - 1) / waveSize; }
  /// Without clusters, each workgroup counts as one.
  Extent clusterSize() const { return cluster.value_or(Extent{1, 1, 1}); }
  Wave initialWave(const WaveId &id) const;

  Module &module;
  const object::Kernel &kernel;
  const Launch &launch;
  GlobalMemory &memory;
  std::optional<Extent> cluster;
  uint64_t ldsBytes = 0;
  uint32_t scratchBytes = 0; ///< For each lane.

private:
  Error checkShape() const;
  Expected<ByteVector> layOutArguments();
  Error placeExplicit(const object::KernelArgument &declared, Bytes given, uint8_t *at);
  uint64_t hiddenValue(StringRef kind) const;
  void setUserSgprs(const ByteVector &kernarg);

  uint64_t packetAddress = 0, kernargAddress = 0;
  std::vector<uint32_t> userSgprs;
};

} // namespace restep::emulator
