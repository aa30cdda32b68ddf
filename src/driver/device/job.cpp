#include "driver/device/job.h"

namespace restep::device {

emulator::Launch Job::launchAt(ArrayRef<uint64_t> addresses) const {
  emulator::Launch placed = launch;
  for (const Argument &argument : arguments) {
    ByteVector &bytes = placed.arguments.emplace_back(emulator::Argument{argument.bytes}).bytes;
    for (Argument::Pointer pointer : argument.pointers)
      store(&bytes[pointer.offset], addresses[pointer.buffer]);
  }
  return placed;
}

Expected<Outcome> emulate(Job &job) {
  emulator::Device device;
  TRY_ASSIGN(emulator::Module * module, device.load(job.object));
  std::vector<uint64_t> addresses;
  addresses.reserve(job.buffers.size());
  for (ByteVector &buffer : job.buffers)
    addresses.push_back(device.allocate(std::move(buffer)));
  TRY_ASSIGN(emulator::RunResult result, device.run(*module, job.kernel, job.launchAt(addresses)));
  for (auto [buffer, address] : llvm::zip(job.buffers, addresses))
    buffer = device.bytesAt(address).vec();

  Outcome outcome{.steps = result.steps};
  if (result.fault)
    outcome.failure = result.fault->failure();
  for (const emulator::Fault &warning : result.warnings)
    outcome.warnings.push_back(warning.failure());
  return outcome;
}

} // namespace restep::device
