#include "checker/emulator/dispatch.h"

#include "checker/emulator/semantics.h"

#include <llvm/BinaryFormat/MsgPackDocument.h>

namespace restep::emulator {
namespace {

constexpr unsigned maxWorkgroupSize = 1024, maxClusterSize = 16, simdsPerWorkgroup = 4;
constexpr unsigned vgprsPerSimd = 1024, maxKernargBytes = 1 << 20;
/// What a kernel with a dynamic stack gets beyond its fixed size, and the most that any may have.
constexpr uint64_t dynamicStackBytes = 64 << 10, maxScratchBytes = 2 << 20;

/// HSA's kernel dispatch packet, followed by a queue that reads as zeros.
struct Packet {
  uint16_t header, dimensions, block[3], reserved0;
  uint32_t workItems[3], scratchBytes, ldsBytes;
  uint64_t descriptor, kernarg, reserved1, signal;
  uint8_t queue[256];
};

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

} // namespace

std::optional<Extent> requiredBlock(const object::Kernel &kernel) {
  return extentInMetadata(kernel, ".reqd_workgroup_size");
}

Dispatch::~Dispatch() {
  for (uint64_t address : {packetAddress, kernargAddress})
    if (address)
      memory.remove(address);
}

Error Dispatch::prepare() {
  const object::Descriptor &descriptor = kernel.descriptor;
  cluster = launch.cluster ? launch.cluster : extentInMetadata(kernel, ".cluster_dims");
  TRY(checkShape());
  if (descriptor.scratchBytes > maxScratchBytes)
    return badInput("{0} bytes of scratch a lane exceed the limit of {1}", descriptor.scratchBytes,
                    maxScratchBytes);
  if (descriptor.scratchEnabled())
    scratchBytes = descriptor.scratchBytes + (descriptor.dynamicStack() ? dynamicStackBytes : 0);

  ldsBytes = uint64_t{descriptor.ldsBytes} + launch.dynamicLdsBytes;
  TRY_ASSIGN(ByteVector kernarg, layOutArguments());
  if (ldsBytes > maxLdsBytes)
    return badInput("{0} bytes of LDS exceed the limit of {1}", ldsBytes, maxLdsBytes);
  // Compilers round their loads of arguments up, and the runtime leaves room for that.
  kernarg.resize(llvm::alignTo(kernarg.size(), 64) + 64);
  kernargAddress = memory.add(kernarg);

  Packet packet{.dimensions = static_cast<uint16_t>(dimensionsOf(launch)),
                .scratchBytes = scratchBytes,
                .ldsBytes = static_cast<uint32_t>(ldsBytes),
                .descriptor = module.address() + kernel.descriptorAddress,
                .kernarg = kernargAddress};
  for (unsigned axis = 0; axis < 3; ++axis) {
    packet.block[axis] = launch.block[axis];
    packet.workItems[axis] = launch.grid[axis] * launch.block[axis];
  }
  packetAddress = memory.add(Argument::of(packet).bytes);
  setUserSgprs(kernarg);
  return Error::success();
}

Error Dispatch::checkShape() const {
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
  if (llvm::divideCeil(wavesPerWorkgroup(), simdsPerWorkgroup) * kernel.descriptor.vgprs() >
      vgprsPerSimd)
    return badInput("{0} waves of {1} VGPRs do not fit on one workgroup processor",
                    wavesPerWorkgroup(), kernel.descriptor.vgprs());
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

Expected<ByteVector> Dispatch::layOutArguments() {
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
  ByteVector kernarg =
      byMetadata ? ByteVector() : launch.kernarg.value_or(layOutNaturally(launch.arguments));
  kernarg.resize(std::max<uint64_t>(kernarg.size(), size));
  if (byMetadata) {
    size_t count = declared.size() - llvm::count_if(declared, isHidden), next = 0;
    if (count != launch.arguments.size())
      return badInput("the kernel takes {0} argument(s), but got {1}", count,
                      launch.arguments.size());
    for (const object::KernelArgument &argument : declared)
      if (!isHidden(argument)) {
        Bytes given = launch.arguments[next++].bytes;
        TRY(within("argument " + std::to_string(next),
                   placeExplicit(argument, given, kernarg.data() + argument.offset)));
      }
  }
  for (const object::KernelArgument &argument : llvm::make_filter_range(declared, isHidden)) {
    uint64_t value = hiddenValue(argument.valueKind);
    std::memcpy(kernarg.data() + argument.offset, &value, std::min(argument.size, 8u));
  }
  return kernarg;
}

Error Dispatch::placeExplicit(const object::KernelArgument &declared, Bytes given, uint8_t *at) {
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

uint64_t Dispatch::hiddenValue(StringRef kind) const {
  kind.consume_front("hidden_");
  for (auto [stem, extent] :
       {std::pair{"block_count_", launch.grid}, {"group_size_", launch.block}})
    for (unsigned axis = 0; axis < 3; ++axis)
      if (kind == std::string(stem) + "xyz"[axis])
        return extent[axis];
  if (kind == "grid_dims")
    return dimensionsOf(launch);
  if (kind == "dynamic_lds_size")
    return ldsBytes - kernel.descriptor.ldsBytes;
  if (kind == "shared_base" || kind == "private_base")
    return (kind == "shared_base" ? sharedAperture : privateAperture) >> 32;
  return 0; // Offsets, remainders, and the services of a runtime.
}

void Dispatch::setUserSgprs(const ByteVector &kernarg) {
  const object::Descriptor &descriptor = kernel.descriptor;
  constexpr uint64_t dispatchId = 0;
  unsigned bit = 1;
  for (uint64_t value :
       {packetAddress, packetAddress + offsetof(Packet, queue), kernargAddress, dispatchId})
    if (descriptor.properties >> bit++ & 1)
      userSgprs.insert(userSgprs.end(), {uint32_t(value), uint32_t(value >> 32)});
  if (descriptor.properties >> 6 & 1)
    userSgprs.push_back(scratchBytes);
  unsigned first = descriptor.kernargPreload >> 7, count = descriptor.kernargPreload & 0x7F;
  for (unsigned word = first; word < first + count; ++word)
    userSgprs.push_back(4 * word < kernarg.size() ? load<uint32_t>(&kernarg[4 * word]) : 0);
  userSgprs.resize(std::min<size_t>(userSgprs.size(), descriptor.userSgprs()));
}

Wave Dispatch::initialWave(const WaveId &id) const {
  const object::Descriptor &descriptor = kernel.descriptor;
  Wave wave{.pc = module.address() + kernel.entry};
  wave.mode =
      (descriptor.rsrc1 >> 12 & 0xFF) | (descriptor.rsrc1 >> 26 & 1 ? mode::fp16Overflow : 0);
  std::fill_n(wave.sgprs.begin(), mc::code::ttmp0, undefinedWord);
  llvm::copy(userSgprs, wave.sgprs.begin());
  wave.m0() = undefinedWord;
  wave.exec() = lowBits(std::min<uint64_t>(volume(launch.block) - id.wave * waveSize, waveSize));

  Lanes undefined;
  undefined.fill(undefinedWord);
  wave.vgprs.assign(descriptor.vgprs(), undefined);
  uint32_t enabledAxes = lowBits(10 * ((descriptor.rsrc2 >> 11 & 3) + 1));
  for (unsigned lane = 0; lane < waveSize; ++lane) {
    Extent item = pointIn(launch.block, id.wave * waveSize + lane);
    wave.vgprs[0][lane] = (item[0] | item[1] << 10 | item[2] << 20) & enabledAxes;
  }

  uint32_t *ttmp = &wave.sgprs[mc::code::ttmp0];
  Extent size = clusterSize();
  ttmp[9] = id.workgroup[0] / size[0];
  ttmp[7] = id.workgroup[1] / size[1] | id.workgroup[2] / size[2] << 16;
  ttmp[8] = id.wave << 25 | 1 << 30;
  if (cluster) {
    unsigned number = 0;
    for (unsigned axis : {2, 1, 0}) {
      unsigned within = id.workgroup[axis] % size[axis];
      ttmp[6] |= (within | (size[axis] - 1) << 12) << 4 * axis;
      number = number * size[axis] + within;
    }
    ttmp[6] |= (volume(size) - 1) << 24;
    wave.clusterStatus = 1 << 6 | number << 21;
  }
  return wave;
}

} // namespace restep::emulator
