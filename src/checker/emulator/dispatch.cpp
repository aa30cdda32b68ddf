#include "checker/emulator/dispatch.h"

#include "checker/emulator/semantics.h"

namespace restep::emulator {
namespace {

/// HSA's kernel dispatch packet, followed by a queue that reads as zeros.
struct Packet {
  uint16_t header, dimensions, block[3], reserved0;
  uint32_t workItems[3], scratchBytes, ldsBytes;
  uint64_t descriptor, kernarg, reserved1, signal;
  uint8_t queue[256];
};

} // namespace

Dispatch::~Dispatch() {
  for (uint64_t address : {packetAddress, kernargAddress})
    if (address)
      memory.remove(address);
}

Error Dispatch::prepare() {
  const object::Descriptor &descriptor = kernel.descriptor;
  Platform platform{.ldsBytes = descriptor.ldsBytes,
                    .scratchBytes = descriptor.scratchBytes,
                    .dynamicStack = descriptor.dynamicStack(),
                    .sharedApertureHigh = sharedAperture >> 32,
                    .privateApertureHigh = privateAperture >> 32};
  TRY_ASSIGN(static_cast<LaunchPlan &>(*this), planLaunch(kernel, launch, platform));
  if (!descriptor.scratchEnabled())
    scratchBytes = 0;
  kernargAddress = memory.add(kernarg);

  Packet packet{.dimensions = static_cast<uint16_t>(dimensions),
                .scratchBytes = scratchBytes,
                .ldsBytes = static_cast<uint32_t>(ldsBytes),
                .descriptor = module.address() + kernel.descriptorAddress,
                .kernarg = kernargAddress};
  for (unsigned axis = 0; axis < 3; ++axis) {
    packet.block[axis] = launch.block[axis];
    packet.workItems[axis] = launch.grid[axis] * launch.block[axis];
  }
  packetAddress = memory.add(Argument::of(packet).bytes);
  setUserSgprs();
  return Error::success();
}

void Dispatch::setUserSgprs() {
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
