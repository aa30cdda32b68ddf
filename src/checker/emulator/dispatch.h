// What the runtime and the command processor set up before a kernel's first instruction.
#pragma once

#include "checker/emulator/launch_plan.h"
#include "checker/emulator/module.h"

namespace restep::emulator {

/// Registers and LDS start with this, so that a use of what was never written shows in the result.
constexpr uint32_t undefinedWord = 0xBAAD'F00D;

/// The point with this number, counting x fastest.
constexpr Extent pointIn(const Extent &extent, uint64_t number) {
  return {static_cast<uint32_t>(number % extent[0]),
          static_cast<uint32_t>(number / extent[0] % extent[1]),
          static_cast<uint32_t>(number / extent[0] / extent[1])};
}

/// A launch that has been checked. Its packet and arguments stay in memory while it lives.
class Dispatch : public LaunchPlan {
public:
  Dispatch(Module &module, const object::Kernel &kernel, const Launch &launch, GlobalMemory &memory)
      : module(module), kernel(kernel), launch(launch), memory(memory) {}
  ~Dispatch();
  Dispatch(const Dispatch &) = delete;
  Dispatch &operator=(const Dispatch &) = delete;

  Error prepare();

  unsigned wavesPerWorkgroup() const { return (volume(launch.block) + waveSize - 1) / waveSize; }
  Wave initialWave(const WaveId &id) const;

  Module &module;
  const object::Kernel &kernel;
  const Launch &launch;
  GlobalMemory &memory;

private:
  void setUserSgprs();

  uint64_t packetAddress = 0, kernargAddress = 0;
  std::vector<uint32_t> userSgprs;
};

} // namespace restep::emulator
