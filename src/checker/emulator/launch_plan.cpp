#include "checker/emulator/launch_plan.h"

#include <llvm/BinaryFormat/MsgPackDocument.h>

namespace restep::emulator {
namespace {

constexpr unsigned maxWorkgroupSize = 1024, maxClusterSize = 16, simdsPerWorkgroup = 4;
constexpr unsigned vgprsPerSimd = 1024, maxKernargBytes = 1 << 20;

std::optional<Extent> extentInMetadata(const object::Kernel &kernel, StringRef key) {
  llvm::msgpack::Document document;
  if (!kernel.metadata || !asText(kernel.metadata->encoded).contains(key) ||
      !document.readFromBlob(asText(kernel.metadata->encoded), false) ||
      !document.getRoot().isMap())
    return std::nullopt;
  llvm::msgpack::DocNode list = document.getRoot().getMap()[key];
  if (list.isEmpty() || !list.isArray() || list.getArray().size() != 3)
    return std::nullopt;
  Extent extent;
  for (unsigned axis = 0; axis < 3; ++axis) {
    llvm::msgpack::DocNode size = list.getArray()[axis];
    if (size.getKind() != llvm::msgpack::Type::UInt)
      return std::nullopt;
    extent[axis] = size.getUInt();
  }
  return volume(extent) ? std::optional(extent) : std::nullopt;
}

std::string text(const Extent &extent) {
  return llvm::formatv("{0},{1},{2}", extent[0], extent[1], extent[2]);
}

bool fits(const Extent &extent, uint64_t limit) {
  return llvm::max_element(extent)[0] <= limit && volume(extent) <= limit;
}

unsigned dimensionsOf(const Launch &launch) {
  auto used = [&](unsigned axis) { return launch.grid[axis] > 1 || launch.block[axis] > 1; };
  return used(2) ? 3 : used(1) ? 2 : 1;
}

bool isHidden(const object::KernelArgument &argument) {
  return argument.valueKind.starts_with("hidden_");
}

/// For a kernel whose metadata lists no arguments.
ByteVector layOutNaturally(const std::vector<Argument> &arguments) {
  ByteVector kernarg;
  for (const Argument &argument : arguments) {
    size_t alignment = size_t{1} << std::countr_zero(argument.bytes.size() | 8);
    kernarg.resize(llvm::alignTo(kernarg.size(), alignment));
    llvm::append_range(kernarg, argument.bytes);
  }
  return kernarg;
}

/// The explicit arguments, to follow a message.
std::string listOf(ArrayRef<object::KernelArgument> declared) {
  std::string list;
  unsigned number = 0;
  for (const object::KernelArgument &argument : declared)
    if (!isHidden(argument))
      list += llvm::formatv("{0} {1}. {2}{3}({4}, {5} bytes)", list.empty() ? "; it takes" : ",",
                            ++number, argument.name, argument.name.empty() ? "" : " ",
                            argument.valueKind, argument.size);
  return list;
}

struct Planner : LaunchPlan {
  Error checkShape() const;
  Error layOutArguments();
  Error placeExplicit(const object::KernelArgument &declared, Bytes given, uint8_t *at);
  uint64_t hiddenValue(StringRef kind) const;

  const object::Kernel &kernel;
  const Launch &launch;
  const Platform &platform;
};

Error Planner::checkShape() const {
  for (const Extent &extent : {launch.grid, launch.block, clusterSize()})
    if (llvm::is_contained(extent, 0))
      return badInput("the size {0} is empty", text(extent));
  unsigned limit = maxWorkgroupSize;
  if (kernel.metadata && kernel.metadata->maxWorkgroupSize)
    limit = std::min(limit, kernel.metadata->maxWorkgroupSize);
  if (!fits(launch.block, limit))
    return badInput("the block {0} exceeds the kernel's limit of {1} work-items",
                    text(launch.block), limit);
  if (auto required = requiredBlock(kernel); required && *required != launch.block)
    return badInput("the kernel needs the block {0}, not {1}", text(*required), text(launch.block));
  uint64_t waves = llvm::divideCeil(volume(launch.block), waveSize);
  if (llvm::divideCeil(waves, simdsPerWorkgroup) * kernel.descriptor.vgprs() > vgprsPerSimd)
    return badInput("{0} waves of {1} VGPRs do not fit on one workgroup processor", waves,
                    kernel.descriptor.vgprs());
  if (!fits(clusterSize(), maxClusterSize))
    return badInput("the cluster {0} exceeds the limit of {1} workgroups", text(clusterSize()),
                    maxClusterSize);
  for (unsigned axis = 0; axis < 3; ++axis) {
    if (launch.grid[axis] % clusterSize()[axis])
      return badInput("the grid {0} is not made of whole clusters of {1}", text(launch.grid),
                      text(clusterSize()));
    if (launch.grid[axis] > (axis ? UINT16_MAX : UINT32_MAX / launch.block[axis]))
      return badInput("the grid {0} is too large to launch", text(launch.grid));
  }
  return Error::success();
}

Error Planner::layOutArguments() {
  std::vector<object::KernelArgument> declared;
  if (kernel.metadata) {
    TRY_ASSIGN(declared, object::argumentsOf(*kernel.metadata));
  }
  uint64_t size = kernel.descriptor.kernargBytes;
  for (const object::KernelArgument &argument : declared)
    size = std::max(size, uint64_t{argument.offset} + argument.size);
  if (size > maxKernargBytes)
    return badInput("{0} bytes of arguments exceed the limit of {1}", size, maxKernargBytes);

  bool byMetadata = !launch.kernarg && (!declared.empty() || (kernel.metadata && !size));
  kernarg = byMetadata ? ByteVector() : launch.kernarg.value_or(layOutNaturally(launch.arguments));
  kernarg.resize(std::max<uint64_t>(kernarg.size(), size));
  if (byMetadata) {
    size_t count = declared.size() - llvm::count_if(declared, isHidden), next = 0;
    if (count != launch.arguments.size())
      return badInput("the kernel takes {0} argument(s), but got {1}{2}", count,
                      launch.arguments.size(), listOf(declared));
    for (const object::KernelArgument &argument : declared)
      if (!isHidden(argument)) {
        Bytes given = launch.arguments[next++].bytes;
        TRY(within("argument " + std::to_string(next),
                   placeExplicit(argument, given, kernarg.data() + argument.offset)));
      }
  }
  for (const object::KernelArgument &argument : declared) {
    if (!isHidden(argument) || (launch.kernarg && argument.offset < launch.kernarg->size()))
      continue;
    uint64_t value = hiddenValue(argument.valueKind);
    std::memcpy(kernarg.data() + argument.offset, &value, std::min(argument.size, 8u));
  }
  return Error::success();
}

Error Planner::placeExplicit(const object::KernelArgument &declared, Bytes given, uint8_t *at) {
  if (given.size() != declared.size)
    return badInput("the kernel takes {0} bytes ({1}), but got {2}", declared.size,
                    declared.valueKind, given.size());
  llvm::copy(given, at);
  if (declared.valueKind == "dynamic_shared_pointer" && declared.size == 4) {
    ldsBytes = llvm::alignTo(ldsBytes, std::max(declared.pointeeAlignment, 1u));
    store<uint32_t>(at, ldsBytes);
    ldsBytes += load<uint32_t>(given.data());
  }
  return Error::success();
}

uint64_t Planner::hiddenValue(StringRef kind) const {
  kind.consume_front("hidden_");
  for (auto [stem, extent] :
       {std::pair{"block_count_", launch.grid}, {"group_size_", launch.block}})
    for (unsigned axis = 0; axis < 3; ++axis)
      if (kind == std::string(stem) + "xyz"[axis])
        return extent[axis];
  if (kind == "grid_dims")
    return dimensions;
  if (kind == "dynamic_lds_size")
    return ldsBytes - platform.ldsBytes;
  if (kind == "shared_base" || kind == "private_base")
    return kind == "shared_base" ? platform.sharedApertureHigh : platform.privateApertureHigh;
  if (kind == "queue_ptr")
    return platform.queue;
  return 0; // Offsets, remainders, and the services of a runtime.
}

} // namespace

std::optional<Extent> requiredBlock(const object::Kernel &kernel) {
  return extentInMetadata(kernel, ".reqd_workgroup_size");
}

Expected<LaunchPlan> planLaunch(const object::Kernel &kernel, const Launch &launch,
                                const Platform &platform) {
  Planner plan{
      {.cluster = launch.cluster ? launch.cluster : extentInMetadata(kernel, ".cluster_dims"),
       .dimensions = dimensionsOf(launch),
       .ldsBytes = uint64_t{platform.ldsBytes} + launch.dynamicLdsBytes},
      kernel,
      launch,
      platform};
  TRY(plan.checkShape());
  uint64_t scratchBytes =
      uint64_t{platform.scratchBytes} + (platform.dynamicStack ? launch.stackBytes : 0);
  if (scratchBytes > maxScratchBytes)
    return badInput("{0} bytes of scratch a lane exceed the limit of {1}", scratchBytes,
                    maxScratchBytes);
  plan.scratchBytes = scratchBytes;

  TRY(plan.layOutArguments());
  if (plan.ldsBytes > maxLdsBytes)
    return badInput("{0} bytes of LDS exceed the limit of {1}", plan.ldsBytes, maxLdsBytes);
  // Compilers round their loads of arguments up, and the runtime leaves room for that.
  plan.kernarg.resize(llvm::alignTo(plan.kernarg.size(), 64) + 64);
  return static_cast<LaunchPlan &&>(plan);
}

} // namespace restep::emulator
