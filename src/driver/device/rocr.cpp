#include "driver/device/rocr.h"

#include <dlfcn.h>

namespace restep::device {

Expected<Rocr> Rocr::open(const std::string &path) {
  // Tool libraries expect to find the runtime's functions in the global scope.
  void *library = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);
  if (!library)
    return refuse("ROCr cannot be loaded: {0}", dlerror());
  const char *missing = nullptr;
  auto bind = [&]<typename Function>(Function *&function, const char *name) {
    function = reinterpret_cast<Function *>(dlsym(library, name));
    if (!function && !missing)
      missing = name;
  };

  Rocr rocr{};
  bind(rocr.init, "hsa_init");
  bind(rocr.shutDown, "hsa_shut_down");
  bind(rocr.statusText, "hsa_status_string");
  bind(rocr.systemInfo, "hsa_system_get_info");
  bind(rocr.extensionTable, "hsa_system_get_major_extension_table");
  bind(rocr.onEvent, "hsa_amd_register_system_event_handler");
  bind(rocr.iterateAgents, "hsa_iterate_agents");
  bind(rocr.agentInfo, "hsa_agent_get_info");
  bind(rocr.iterateRegions, "hsa_agent_iterate_regions");
  bind(rocr.regionInfo, "hsa_region_get_info");
  bind(rocr.allocate, "hsa_memory_allocate");
  bind(rocr.free, "hsa_memory_free");
  bind(rocr.copy, "hsa_memory_copy");
  bind(rocr.createReader, "hsa_code_object_reader_create_from_memory");
  bind(rocr.destroyReader, "hsa_code_object_reader_destroy");
  bind(rocr.createExecutable, "hsa_executable_create_alt");
  bind(rocr.load, "hsa_executable_load_agent_code_object");
  bind(rocr.freeze, "hsa_executable_freeze");
  bind(rocr.findSymbol, "hsa_executable_get_symbol_by_name");
  bind(rocr.symbolInfo, "hsa_executable_symbol_get_info");
  bind(rocr.destroyExecutable, "hsa_executable_destroy");
  bind(rocr.createQueue, "hsa_queue_create");
  bind(rocr.destroyQueue, "hsa_queue_destroy");
  bind(rocr.addWriteIndex, "hsa_queue_add_write_index_relaxed");
  bind(rocr.enableProfiling, "hsa_amd_profiling_set_profiler_enabled");
  bind(rocr.dispatchTime, "hsa_amd_profiling_get_dispatch_time");
  bind(rocr.createSignal, "hsa_signal_create");
  bind(rocr.destroySignal, "hsa_signal_destroy");
  bind(rocr.storeSignal, "hsa_signal_store_screlease");
  bind(rocr.awaitSignal, "hsa_signal_wait_scacquire");
  if (missing)
    return refuse("{0} is no ROCr: it lacks {1}", path, missing);
  return rocr;
}

std::string Rocr::describe(hsa::Status status) const {
  const char *text = nullptr;
  // ROCr follows the status's name with a paragraph about it.
  if (statusText(status, &text) == hsa::Status::success && text)
    return StringRef(text).split(':').first.str();
  return llvm::formatv("HSA status {0:x}", static_cast<uint32_t>(status));
}

Error Rocr::check(hsa::Status status, StringRef what) const {
  return status == hsa::Status::success ? Error::success()
                                        : refuse("{0}: {1}", what, describe(status));
}

} // namespace restep::device
