#include "frontends/hook/stand_in/rocr.h"

#include "harness/emulate.h"

#include <dlfcn.h>
#include <map>
#include <mutex>
#include <unistd.h>

namespace restep::testing {
namespace {

constexpr unsigned asicRevisionAttribute = 0xa012; // Newer than Debian's headers.

struct Reader {
  Bytes bytes;
  std::shared_ptr<ByteVector> fileContents;
};

struct Executable {
  std::vector<Rocr::Loaded> loaded;
  std::vector<Reader> readers;
};

struct State {
  std::vector<FakeAgent> agents;
  std::mutex mutex;
  std::map<uint64_t, Reader> readers;
  std::map<uint64_t, Executable> executables;
};
std::unique_ptr<State> state;

template <typename T> uint64_t addUnderLowestHandle(std::map<uint64_t, T> &items, T item) {
  std::scoped_lock lock(state->mutex);
  uint64_t handle = 1;
  while (items.contains(handle))
    ++handle;
  items.emplace(handle, std::move(item));
  return handle;
}

const FakeAgent *agentOf(uint64_t handle) {
  return handle - 1 < state->agents.size() ? &state->agents[handle - 1] : nullptr;
}

hsa_status_t iterateAgents(hsa_status_t (*visit)(hsa_agent_t, void *), void *data) {
  for (uint64_t handle = 1; agentOf(handle); ++handle)
    if (hsa_status_t status = visit({handle}, data))
      return status;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t getAgentInfo(hsa_agent_t agent, hsa_agent_info_t attribute, void *value) {
  const FakeAgent *found = agentOf(agent.handle);
  auto answer = [&](std::optional<uint32_t> number) {
    if (number)
      *static_cast<uint32_t *>(value) = *number;
    return number ? HSA_STATUS_SUCCESS : HSA_STATUS_ERROR_INVALID_ARGUMENT;
  };
  if (!found)
    return HSA_STATUS_ERROR_INVALID_AGENT;
  switch (std::bit_cast<unsigned>(attribute)) {
  case asicRevisionAttribute: return answer(found->revision);
  case HSA_AGENT_INFO_NODE: return answer(agent.handle - 1);
  case HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT: return answer(1);
  case HSA_AGENT_INFO_DEVICE:
    return answer(found->isa.empty() ? HSA_DEVICE_TYPE_CPU : HSA_DEVICE_TYPE_GPU);
  case HSA_AGENT_INFO_NAME:
    StringRef(found->isa)
        .split("--")
        .second.split(':')
        .first.str()
        .copy(static_cast<char *>(value), 63);
    return HSA_STATUS_SUCCESS;
  default: return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  }
}

hsa_status_t iterateIsas(hsa_agent_t agent, hsa_status_t (*visit)(hsa_isa_t, void *), void *data) {
  const FakeAgent *found = agentOf(agent.handle);
  if (!found)
    return HSA_STATUS_ERROR_INVALID_AGENT;
  return found->isa.empty() ? HSA_STATUS_SUCCESS : visit({agent.handle}, data);
}

hsa_status_t getIsaInfo(hsa_isa_t isa, hsa_isa_info_t attribute, void *value) {
  const std::string &name = agentOf(isa.handle)->isa;
  if (attribute == HSA_ISA_INFO_NAME_LENGTH)
    *static_cast<uint32_t *>(value) = name.size();
  else if (attribute == HSA_ISA_INFO_NAME)
    name.copy(static_cast<char *>(value), name.size());
  else
    return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t readMemory(const void *data, size_t size, hsa_code_object_reader_t *reader) {
  if (!data || !size || !reader)
    return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  reader->handle =
      addUnderLowestHandle(state->readers, {{static_cast<const uint8_t *>(data), size}});
  return HSA_STATUS_SUCCESS;
}

hsa_status_t readFileSlice(hsa_file_t file, size_t offset, size_t size,
                           hsa_code_object_reader_t *reader) {
  auto contents = std::make_shared<ByteVector>(size);
  if (pread(file, contents->data(), size, static_cast<off_t>(offset)) != static_cast<ssize_t>(size))
    return HSA_STATUS_ERROR_INVALID_FILE;
  reader->handle = addUnderLowestHandle(state->readers, {*contents, contents});
  return HSA_STATUS_SUCCESS;
}

hsa_status_t readFile(hsa_file_t file, hsa_code_object_reader_t *reader) {
  off_t size = lseek(file, 0, SEEK_END);
  return size < 0 ? HSA_STATUS_ERROR_INVALID_FILE : readFileSlice(file, 0, size, reader);
}

hsa_status_t destroyReader(hsa_code_object_reader_t reader) {
  std::scoped_lock lock(state->mutex);
  return state->readers.erase(reader.handle) ? HSA_STATUS_SUCCESS
                                             : HSA_STATUS_ERROR_INVALID_CODE_OBJECT_READER;
}

hsa_status_t loadForAgent(hsa_executable_t executable, hsa_agent_t agent,
                          hsa_code_object_reader_t handle, const char *,
                          hsa_loaded_code_object_t *) {
  std::scoped_lock lock(state->mutex);
  if (!state->executables.contains(executable.handle))
    return HSA_STATUS_ERROR_INVALID_EXECUTABLE;
  if (!state->readers.contains(handle.handle))
    return HSA_STATUS_ERROR_INVALID_CODE_OBJECT_READER;
  const Reader &reader = state->readers[handle.handle];
  Executable &target = state->executables[executable.handle];
  target.loaded.push_back({reader.bytes, reader.fileContents != nullptr, agent});
  target.readers.push_back(reader);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t loadForProgram(hsa_executable_t executable, hsa_code_object_reader_t reader,
                            const char *options, hsa_loaded_code_object_t *loaded) {
  return loadForAgent(executable, {0}, reader, options, loaded);
}

hsa_status_t loadCodeObject(hsa_executable_t, hsa_agent_t, hsa_code_object_t, const char *) {
  return HSA_STATUS_SUCCESS;
}

hsa_status_t destroyExecutable(hsa_executable_t executable) {
  std::scoped_lock lock(state->mutex);
  return state->executables.erase(executable.handle) ? HSA_STATUS_SUCCESS
                                                     : HSA_STATUS_ERROR_INVALID_EXECUTABLE;
}

hsa_status_t getExtensionTable(uint16_t extension, uint16_t major, size_t bytes, void *table) {
  if (extension != HSA_EXTENSION_AMD_LOADER || major != 1)
    return HSA_STATUS_ERROR_INVALID_ARGUMENT;
  hsa_ven_amd_loader_1_03_pfn_t whole{};
  whole.hsa_ven_amd_loader_code_object_reader_create_from_file_with_offset_size = readFileSlice;
  std::memcpy(table, &whole, std::min(bytes, sizeof whole));
  return HSA_STATUS_SUCCESS;
}

/// As in ROCr, this does not go through the table that tools wrap.
hsa_status_t getVersionedTable(uint16_t extension, uint16_t major, uint16_t minor, void *table) {
  constexpr size_t sizes[] = {
      sizeof(hsa_ven_amd_loader_1_00_pfn_t), sizeof(hsa_ven_amd_loader_1_01_pfn_t),
      sizeof(hsa_ven_amd_loader_1_02_pfn_t), sizeof(hsa_ven_amd_loader_1_03_pfn_t)};
  return minor < std::size(sizes) ? getExtensionTable(extension, major, sizes[minor], table)
                                  : HSA_STATUS_ERROR_INVALID_ARGUMENT;
}

} // namespace

Rocr::Rocr(std::vector<FakeAgent> agents) {
  state = std::make_unique<State>();
  state->agents = std::move(agents);
  core = {.version = core.version};
  core.hsa_iterate_agents_fn = iterateAgents;
  core.hsa_agent_get_info_fn = getAgentInfo;
  core.hsa_agent_iterate_isas_fn = iterateIsas;
  core.hsa_isa_get_info_alt_fn = getIsaInfo;
  core.hsa_code_object_reader_create_from_memory_fn = readMemory;
  core.hsa_code_object_reader_create_from_file_fn = readFile;
  core.hsa_code_object_reader_destroy_fn = destroyReader;
  core.hsa_executable_load_agent_code_object_fn = loadForAgent;
  core.hsa_executable_load_program_code_object_fn = loadForProgram;
  core.hsa_executable_load_code_object_fn = loadCodeObject;
  core.hsa_executable_destroy_fn = destroyExecutable;
  core.hsa_system_get_major_extension_table_fn = getExtensionTable;
  core.hsa_system_get_extension_table_fn = getVersionedTable;
}

Rocr::~Rocr() {
  unloadTools();
  state.reset();
}

bool Rocr::loadTool(const std::string &name) {
  void *library = dlopen(name.c_str(), RTLD_NOW);
  if (!library)
    throw std::runtime_error(dlerror());
  using OnLoad = bool(HsaApiTable *, uint64_t, uint64_t, const char *const *);
  auto *onLoad = reinterpret_cast<OnLoad *>(dlsym(library, "OnLoad"));
  if (onLoad && onLoad(&tables.root, tables.root.version.major_id, 0, nullptr)) {
    tools.push_back(library);
    return true;
  }
  dlclose(library);
  return false;
}

void Rocr::unloadTools() {
  for (; !tools.empty(); tools.pop_back()) {
    reinterpret_cast<void (*)()>(dlsym(tools.back(), "OnUnload"))();
    dlclose(tools.back());
  }
}

hsa_executable_t Rocr::newExecutable() { return {addUnderLowestHandle(state->executables, {})}; }

hsa_status_t Rocr::load(hsa_executable_t executable, hsa_agent_t agent, Bytes object) {
  hsa_code_object_reader_t reader;
  if (hsa_status_t status =
          core.hsa_code_object_reader_create_from_memory_fn(object.data(), object.size(), &reader))
    return status;
  hsa_status_t status =
      core.hsa_executable_load_agent_code_object_fn(executable, agent, reader, nullptr, nullptr);
  core.hsa_code_object_reader_destroy_fn(reader);
  return status;
}

std::vector<Rocr::Loaded> Rocr::loadedInto(hsa_executable_t executable) const {
  std::scoped_lock lock(state->mutex);
  return state->executables.at(executable.handle).loaded;
}

size_t Rocr::liveReaders() const {
  std::scoped_lock lock(state->mutex);
  return state->readers.size();
}

std::vector<uint32_t> Rocr::run(hsa_executable_t executable) const {
  Loaded object = loadedInto(executable).at(0);
  emulator::Launch launch;
  if (agentOf(object.agent.handle)->revision == 0)
    launch.machine.stepping = emulator::Stepping::a0;
  Emulation result = emulate(object.bytes, {ByteVector(32 * sizeof(uint32_t))}, launch);
  if (result.fault)
    throw std::runtime_error(result.error());
  return valuesOf<uint32_t>(result.buffers[0]);
}

} // namespace restep::testing
