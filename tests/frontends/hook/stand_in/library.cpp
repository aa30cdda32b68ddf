// The stand-in as libhsa-runtime64.so.1, for programs that open ROCr and dispatch kernels.
//
// It goes by the packet alone, as a GPU does: a kernel gets the scratch, LDS and arguments that its
// packet names. These variables describe the machine:
//
//   STAND_IN_GPU        its processor (default gfx1250); empty for none
//   STAND_IN_REVISION   the revision that it reports (default 0)
//   STAND_IN_STEPPING   a0 or b0: how it behaves (default: as it reports)
//   STAND_IN_ABORTS     if set, a fault ends the process whatever handlers there are

#include "checker/emulator/device.h"
#include "formats/elf/code_object.h"
#include "frontends/hook/stand_in/rocr.h"

#include <hsa/amd_hsa_queue.h>
#include <llvm/ADT/StringExtras.h>

#include <list>
#include <map>
#include <thread>

using namespace restep;
using namespace restep::testing;

namespace {

constexpr hsa_agent_t gpu = {2};
constexpr hsa_region_t localRegion = {1}, kernargRegion = {2};
constexpr uint64_t ticksPerStep = 10, ticksPerSecond = 100'000'000, mostSteps = 100'000;

struct Kernel {
  emulator::Module *module;
  std::string name;
  object::Descriptor descriptor;
};

struct Machine {
  Rocr rocr;
  emulator::Stepping stepping;
  emulator::Device device;
  std::map<uint64_t, Kernel> kernels; ///< By the address of the descriptor.
  std::map<const void *, ByteVector> hostMemory;
  std::list<hsa_signal_value_t> signals;

  amd_queue_t queue{};
  std::array<hsa_kernel_dispatch_packet_t, 4> packets{};
  void (*onQueueError)(hsa_status_t, hsa_queue_t *, void *) = nullptr;
  void *queueData = nullptr;
  uint64_t lastSteps = 0;
  bool lost = false;
};
Machine *machine = nullptr;

std::string setting(const char *name, const char *otherwise) {
  const char *value = std::getenv(name);
  return value ? value : otherwise;
}

template <typename T> hsa_status_t answer(void *to, T value) {
  *static_cast<T *>(to) = value;
  return HSA_STATUS_SUCCESS;
}

hsa_signal_value_t &valueOf(hsa_signal_t signal) {
  return *std::bit_cast<hsa_signal_value_t *>(signal.handle);
}

/// Device memory cannot be reached but by a copy.
uint8_t *resolve(const void *pointer) {
  emulator::MutableBytes onDevice = machine->device.bytesAt(std::bit_cast<uint64_t>(pointer));
  return onDevice.empty() ? static_cast<uint8_t *>(const_cast<void *>(pointer)) : onDevice.data();
}

emulator::Launch launchOf(const hsa_kernel_dispatch_packet_t &packet, const Kernel &kernel) {
  emulator::Launch launch{
      .machine = {machine->stepping},
      .block = {packet.workgroup_size_x, packet.workgroup_size_y, packet.workgroup_size_z},
      .dynamicLdsBytes = packet.group_segment_size - kernel.descriptor.ldsBytes,
      .stackBytes = packet.private_segment_size - kernel.descriptor.scratchBytes,
      .kernarg = machine->hostMemory.at(packet.kernarg_address),
      .maxSteps = mostSteps};
  if ((packet.header & 0xFF) == HSA_PACKET_TYPE_KERNEL_DISPATCH) {
    launch.grid = {packet.grid_size_x / launch.block[0], packet.grid_size_y / launch.block[1],
                   packet.grid_size_z / launch.block[2]};
  } else if ((packet.header & 0xFF) == HSA_PACKET_TYPE_VENDOR_SPECIFIC &&
             (packet.setup & 0xFF) == 3) {
    // AMD's extended packet, which is newer than Debian's headers.
    emulator::Extent size = {packet.grid_size_z & 0xFF, packet.grid_size_z >> 8 & 0xFF,
                             packet.grid_size_z >> 16 & 0xFF};
    launch.cluster = size;
    launch.grid = {packet.grid_size_x * size[0], (packet.grid_size_y & 0xFFFF) * size[1],
                   (packet.grid_size_y >> 16) * size[2]};
  } else {
    throw std::runtime_error("the packet is of no known type");
  }
  return launch;
}

void dispatch(const hsa_kernel_dispatch_packet_t &packet) {
  if (machine->lost)
    return;
  const Kernel &kernel = machine->kernels.at(packet.kernel_object);
  if (packet.private_segment_size < kernel.descriptor.scratchBytes ||
      packet.group_segment_size < kernel.descriptor.ldsBytes)
    throw std::runtime_error("the packet gives the kernel too little memory");
  // The emulator cannot reach the host's memory, so it gets copies of what the arguments point at.
  emulator::Launch launch = launchOf(packet, kernel);
  std::map<uint64_t, ByteVector *> lent;
  for (size_t at = 0; at < launch.kernarg->size(); at += sizeof(void *)) {
    uint8_t *word = &(*launch.kernarg)[at];
    if (auto found = machine->hostMemory.find(load<void *>(word));
        found != machine->hostMemory.end())
      store(word,
            lent.emplace(machine->device.allocate(found->second), &found->second).first->first);
  }
  emulator::RunResult result = must(machine->device.run(*kernel.module, kernel.name, launch));
  for (auto [address, bytes] : lent)
    llvm::copy(machine->device.bytesAt(address), bytes->begin());
  machine->lastSteps = result.steps;
  machine->lost = result.fault.has_value();
  if (!result.fault)
    --valueOf(packet.completion_signal);
  else if (std::getenv("STAND_IN_ABORTS"))
    _exit(134);
  else if (result.fault->kind != emulator::FaultKind::stepLimit)
    machine->onQueueError(HSA_STATUS_ERROR_EXCEPTION, &machine->queue.hsa_queue,
                          machine->queueData);
}

} // namespace

// The headers have declared these as C functions.
#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

hsa_status_t hsa_init() {
  std::string processor = setting("STAND_IN_GPU", "gfx1250");
  uint32_t revision = std::stoi(setting("STAND_IN_REVISION", "0"));
  std::vector<FakeAgent> agents = {cpuAgent};
  if (!processor.empty())
    agents.push_back({"amdgcn-amd-amdhsa--" + processor, revision});
  bool isA0 = setting("STAND_IN_STEPPING", revision ? "b0" : "a0") == "a0";
  machine = new Machine{Rocr(agents), isA0 ? emulator::Stepping::a0 : emulator::Stepping::b0};
  std::string tools = setting("HSA_TOOLS_LIB", "");
  for (StringRef name : llvm::split(tools, ' '))
    if (!name.empty())
      machine->rocr.loadTool(name.str());
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_shut_down() {
  delete std::exchange(machine, nullptr);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_status_string(hsa_status_t status, const char **text) {
  return status == HSA_STATUS_ERROR_EXCEPTION
             ? answer(static_cast<void *>(text), "HSA_STATUS_ERROR_EXCEPTION: A kernel faulted.")
             : HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

hsa_status_t hsa_system_get_info(hsa_system_info_t attribute, void *value) {
  if (attribute == HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY)
    return answer(value, ticksPerSecond);
  return attribute == HSA_AMD_SYSTEM_INFO_BUILD_VERSION ? answer(value, "stand-in")
                                                        : HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

hsa_status_t hsa_amd_register_system_event_handler(hsa_amd_system_event_callback_t, void *) {
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_iterate_agents(hsa_status_t (*visit)(hsa_agent_t, void *), void *data) {
  return machine->rocr.core.hsa_iterate_agents_fn(visit, data);
}

hsa_status_t hsa_agent_get_info(hsa_agent_t agent, hsa_agent_info_t attribute, void *value) {
  return machine->rocr.core.hsa_agent_get_info_fn(agent, attribute, value);
}

hsa_status_t hsa_agent_iterate_regions(hsa_agent_t, hsa_status_t (*visit)(hsa_region_t, void *),
                                       void *data) {
  hsa_status_t status = visit(localRegion, data);
  return status ? status : visit(kernargRegion, data);
}

hsa_status_t hsa_region_get_info(hsa_region_t region, hsa_region_info_t attribute, void *value) {
  switch (attribute) {
  case HSA_REGION_INFO_SEGMENT: return answer(value, HSA_REGION_SEGMENT_GLOBAL);
  case HSA_REGION_INFO_RUNTIME_ALLOC_ALLOWED: return answer(value, true);
  case HSA_REGION_INFO_GLOBAL_FLAGS:
    return answer(value, region.handle == localRegion.handle ? HSA_REGION_GLOBAL_FLAG_COARSE_GRAINED
                                                             : HSA_REGION_GLOBAL_FLAG_KERNARG);
  default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  }
}

hsa_status_t hsa_memory_allocate(hsa_region_t region, size_t size, void **pointer) {
  ByteVector bytes(size, 0xA5);
  if (region.handle == localRegion.handle) {
    *pointer = std::bit_cast<void *>(machine->device.allocate(std::move(bytes)));
  } else {
    *pointer = bytes.data();
    machine->hostMemory.emplace(*pointer, std::move(bytes));
  }
  return size ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

hsa_status_t hsa_memory_free(void *pointer) {
  machine->hostMemory.erase(pointer);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_memory_copy(void *to, const void *from, size_t size) {
  std::memcpy(resolve(to), resolve(from), size);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_system_get_major_extension_table(uint16_t extension, uint16_t major, size_t bytes,
                                                  void *table) {
  hsa_status_t status =
      machine->rocr.core.hsa_system_get_major_extension_table_fn(extension, major, bytes, table);
  if (!status)
    static_cast<hsa_ven_amd_loader_1_00_pfn_t *>(table)->hsa_ven_amd_loader_query_host_address =
        [](const void *address, const void **onHost) {
          *onHost = resolve(address);
          return *onHost == address ? HSA_STATUS_ERROR_INVALID_ARGUMENT : HSA_STATUS_SUCCESS;
        };
  return status;
}

hsa_status_t hsa_code_object_reader_create_from_memory(const void *data, size_t size,
                                                       hsa_code_object_reader_t *reader) {
  return machine->rocr.core.hsa_code_object_reader_create_from_memory_fn(data, size, reader);
}

hsa_status_t hsa_code_object_reader_destroy(hsa_code_object_reader_t reader) {
  return machine->rocr.core.hsa_code_object_reader_destroy_fn(reader);
}

hsa_status_t hsa_executable_create_alt(hsa_profile_t profile, hsa_default_float_rounding_mode_t,
                                       const char *, hsa_executable_t *executable) {
  return profile == HSA_PROFILE_BASE ? answer(executable, machine->rocr.newExecutable())
                                     : HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

hsa_status_t hsa_executable_load_agent_code_object(hsa_executable_t executable, hsa_agent_t agent,
                                                   hsa_code_object_reader_t reader,
                                                   const char *options,
                                                   hsa_loaded_code_object_t *loaded) {
  return machine->rocr.core.hsa_executable_load_agent_code_object_fn(executable, agent, reader,
                                                                     options, loaded);
}

hsa_status_t hsa_executable_freeze(hsa_executable_t, const char *) { return HSA_STATUS_SUCCESS; }

/// A symbol's handle is its address.
hsa_status_t hsa_executable_get_symbol_by_name(hsa_executable_t executable, const char *name,
                                               const hsa_agent_t *,
                                               hsa_executable_symbol_t *symbol) {
  emulator::Module *module =
      must(machine->device.load(machine->rocr.loadedInto(executable).at(0).bytes));
  std::optional<uint64_t> address = machine->device.addressOf(*module, name);
  StringRef kernel = name;
  if (!address || !kernel.consume_back(".kd"))
    return HSA_STATUS_ERROR_INVALID_SYMBOL_NAME;
  machine->kernels[*address] = {module, kernel.str(),
                                load<object::Descriptor>(machine->device.bytesAt(*address).data())};
  return answer(&symbol->handle, *address);
}

hsa_status_t hsa_executable_symbol_get_info(hsa_executable_symbol_t symbol,
                                            hsa_executable_symbol_info_t attribute, void *value) {
  const object::Descriptor &descriptor = machine->kernels.at(symbol.handle).descriptor;
  switch (attribute) {
  case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT: return answer(value, symbol.handle);
  case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_GROUP_SEGMENT_SIZE:
    return answer(value, descriptor.ldsBytes);
  case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_PRIVATE_SEGMENT_SIZE:
    return answer(value, descriptor.scratchBytes);
  case HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_DYNAMIC_CALLSTACK:
    return answer(value, descriptor.dynamicStack());
  default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  }
}

hsa_status_t hsa_executable_destroy(hsa_executable_t executable) {
  return machine->rocr.core.hsa_executable_destroy_fn(executable);
}

hsa_status_t hsa_queue_create(hsa_agent_t agent, uint32_t, hsa_queue_type32_t,
                              void (*onError)(hsa_status_t, hsa_queue_t *, void *), void *data,
                              uint32_t, uint32_t, hsa_queue_t **queue) {
  if (agent.handle != gpu.handle)
    return HSA_STATUS_ERROR_INVALID_AGENT;
  machine->onQueueError = onError;
  machine->queueData = data;
  machine->queue.group_segment_aperture_base_hi = emulator::sharedAperture >> 32;
  machine->queue.private_segment_aperture_base_hi = emulator::privateAperture >> 32;
  *queue = &machine->queue.hsa_queue;
  (*queue)->base_address = machine->packets.data();
  (*queue)->size = machine->packets.size();
  return hsa_signal_create(0, 0, nullptr, &(*queue)->doorbell_signal);
}

hsa_status_t hsa_queue_destroy(hsa_queue_t *) { return HSA_STATUS_SUCCESS; }

uint64_t hsa_queue_add_write_index_relaxed(const hsa_queue_t *, uint64_t count) {
  uint64_t index = machine->queue.write_dispatch_id;
  machine->queue.write_dispatch_id = index + count;
  return index;
}

hsa_status_t hsa_amd_profiling_set_profiler_enabled(hsa_queue_t *, int) {
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_amd_profiling_get_dispatch_time(hsa_agent_t, hsa_signal_t,
                                                 hsa_amd_profiling_dispatch_time_t *time) {
  return answer(time, hsa_amd_profiling_dispatch_time_t{7, 7 + ticksPerStep * machine->lastSteps});
}

hsa_status_t hsa_signal_create(hsa_signal_value_t value, uint32_t, const hsa_agent_t *,
                               hsa_signal_t *signal) {
  return answer(&signal->handle, std::bit_cast<uint64_t>(&machine->signals.emplace_back(value)));
}

hsa_status_t hsa_signal_destroy(hsa_signal_t) { return HSA_STATUS_SUCCESS; }

void hsa_signal_store_screlease(hsa_signal_t signal, hsa_signal_value_t value) {
  valueOf(signal) = value;
  if (signal.handle == machine->queue.hsa_queue.doorbell_signal.handle)
    dispatch(machine->packets[value % machine->packets.size()]);
}

hsa_signal_value_t hsa_signal_wait_scacquire(hsa_signal_t signal, hsa_signal_condition_t,
                                             hsa_signal_value_t awaited, uint64_t,
                                             hsa_wait_state_t) {
  if (valueOf(signal) != awaited)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  return valueOf(signal);
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility pop
