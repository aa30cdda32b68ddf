#include "checker/emulator/device.h"

#include "checker/emulator/scheduler.h"

namespace restep::emulator {

Device::Device() : memory(std::make_unique<GlobalMemory>()) {}
Device::~Device() = default;

Expected<Module *> Device::load(Bytes file) {
  TRY_ASSIGN(std::unique_ptr<Module> module, Module::load(file, *memory));
  return modules.emplace_back(std::move(module)).get();
}

std::optional<uint64_t> Device::addressOf(const Module &module, StringRef symbol) const {
  return module.addressOf(symbol);
}

uint64_t Device::allocate(ByteVector contents) { return memory->add(std::move(contents)); }

MutableBytes Device::bytesAt(uint64_t address) { return memory->bytesAt(address); }

Expected<RunResult> Device::run(Module &module, StringRef kernel, const Launch &launch) {
  TRY_ASSIGN(const object::Kernel *found, module.kernelNamed(kernel));
  Dispatch dispatch(module, *found, launch, *memory);
  TRY(within(kernel, dispatch.prepare()));
  return runGrid(dispatch);
}

} // namespace restep::emulator
