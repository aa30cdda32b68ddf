// The part of ROCr's binary interface that restep uses.
//
// It is spelled out here so that restep builds without ROCm. The tests go through a stand-in that
// is built from ROCr's own headers, which holds the numbers below to them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace restep::hsa {

enum class Status : uint32_t {
  success = 0,
  infoBreak = 1,
  error = 0x1000,
  invalidAgent = 0x1004,
  outOfResources = 0x1008,
  incompatibleArguments = 0x100d,
  invalidCodeObject = 0x1010,
  invalidExecutable = 0x1011,
  invalidReader = 0x1021,
};

// Each handle is a structure of one 64-bit integer, and is passed like the integer.
enum class Agent : uint64_t {};
enum class Isa : uint64_t {};
enum class Executable : uint64_t {};
enum class Reader : uint64_t {};
enum class CodeObject : uint64_t {};
enum class LoadedObject : uint64_t {};
enum class Symbol : uint64_t {};
enum class Region : uint64_t {};
enum class Signal : uint64_t {};

// What the `get_info` functions can be asked.
constexpr uint32_t systemTimestampFrequency = 3, systemBuildVersion = 0x200;
constexpr uint32_t agentName = 0, agentQueueMinSize = 13, agentNode = 16, agentDevice = 17;
constexpr uint32_t agentComputeUnits = 0xa002, agentUuid = 0xa011, agentAsicRevision = 0xa012;
constexpr uint32_t isaNameLength = 0, isaName = 1;
constexpr uint32_t regionSegment = 0, regionFlags = 1, regionAllocationAllowed = 5;
constexpr uint32_t kernelLdsBytes = 13, kernelScratchBytes = 14, kernelDynamicStack = 15;
constexpr uint32_t kernelDescriptor = 22;

constexpr uint32_t gpuDevice = 1, globalSegment = 0, kernargFlag = 1, coarseGrainedFlag = 4;
constexpr uint32_t baseProfile = 0, defaultRounding = 0, singleProducer = 1;
constexpr uint32_t equalTo = 0, waitBlocked = 0;

constexpr uint16_t loaderExtension = 0x201, loaderExtensionMajor = 1;
/// The start of that extension's table.
struct LoaderTable {
  Status (*hostAddressOf)(uint64_t deviceAddress, const uint8_t **);
};

/// The start of `amd_queue_t`.
struct Queue {
  uint32_t type, features;
  uint8_t *packets;
  Signal doorbell;
  uint32_t size, reserved0;
  uint64_t id, reserved1[2], writeIndex;
  uint32_t sharedApertureHigh, privateApertureHigh;
};

/// The standard kernel dispatch packet, or AMD's extended one, which alone can launch clusters.
struct Packet { // NOLINT(bugprone-tagged-union-member-count)
  struct Clusters {
    uint32_t countX;
    uint16_t countY, countZ;
    uint8_t size[3], hint;
  };

  /// The packet's type and fences, then its dimensions. Writing this hands it to the GPU.
  uint32_t header;
  uint16_t block[3], reserved0;
  union {
    uint32_t workItems[3];
    Clusters clusters;
  };
  uint32_t scratchBytes, ldsBytes;
  uint64_t descriptor;
  void *kernarg;
  uint64_t reserved1;
  Signal completion;
};
static_assert(sizeof(Packet) == 64);

/// A barrier, with acquire and release at system scope.
constexpr uint32_t fences = 1 << 8 | 2 << 9 | 2 << 11;
constexpr uint32_t standardHeader(unsigned dimensions) { return fences | 2 | dimensions << 16; }
constexpr uint32_t extendedHeader(unsigned dimensions) {
  return fences | 3 << 16 | dimensions << 24;
}

/// The start of `hsa_amd_event_t`. Only a memory fault has an address.
struct Event {
  uint32_t type;
  Agent agent;
  uint64_t address;
};
constexpr uint32_t memoryFaultEvent = 0;

struct DispatchTime {
  uint64_t start, end;
};

/// A callback for the runtime's loops, which appends each item to a `std::vector`.
template <typename Items> Status collect(typename Items::value_type item, void *items) noexcept {
  try {
    static_cast<Items *>(items)->push_back(item);
    return Status::success;
  } catch (...) {
    return Status::outOfResources;
  }
}

} // namespace restep::hsa
