// Checking a launch and laying out its arguments, which is the same for the emulator and a board.
#pragma once

#include "checker/emulator/device.h"
#include "formats/elf/kernel.h"

namespace restep::emulator {

constexpr uint64_t maxScratchBytes = 2 << 20;

constexpr uint64_t volume(const Extent &extent) {
  return uint64_t{extent[0]} * extent[1] * extent[2];
}

/// The one block size that a kernel accepts, if its metadata names one.
std::optional<Extent> requiredBlock(const object::Kernel &kernel);

/// What only the loader and the queue can tell.
struct Platform {
  uint32_t ldsBytes = 0, scratchBytes = 0; ///< Of the kernel as it was loaded.
  bool dynamicStack = false;
  uint32_t sharedApertureHigh = 0, privateApertureHigh = 0;
  uint64_t queue = 0;
};

struct LaunchPlan {
  /// Without clusters, each workgroup counts as one.
  Extent clusterSize() const { return cluster.value_or(Extent{1, 1, 1}); }

  std::optional<Extent> cluster;
  unsigned dimensions = 1;
  uint64_t ldsBytes = 0;
  uint32_t scratchBytes = 0; ///< For each lane.
  ByteVector kernarg;
};

Expected<LaunchPlan> planLaunch(const object::Kernel &kernel, const Launch &launch,
                                const Platform &platform);

} // namespace restep::emulator
