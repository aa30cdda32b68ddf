#include "driver/device/board.h"

#include "checker/emulator/launch_plan.h"
#include "driver/device/rocr.h"
#include "formats/elf/code_object.h"

#include <llvm/ADT/ScopeExit.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/BuryPointer.h>
#include <llvm/Support/Format.h>

#include <atomic>
#include <mutex>

namespace restep::device {
namespace {

constexpr hsa::Status success = hsa::Status::success;

/// An answer from one of the `get_info` functions, or nothing if the runtime has none.
template <typename T, typename Handle>
std::optional<T> ask(hsa::Status (*getInfo)(Handle, uint32_t, void *), Handle handle,
                     uint32_t attribute) {
  T value{};
  return getInfo(handle, attribute, &value) == success ? std::optional(value) : std::nullopt;
}

hsa::Packet packetFor(const emulator::Launch &launch, const emulator::LaunchPlan &plan) {
  hsa::Packet packet{.header = hsa::standardHeader(plan.dimensions),
                     .scratchBytes = plan.scratchBytes,
                     .ldsBytes = static_cast<uint32_t>(plan.ldsBytes)};
  for (unsigned axis = 0; axis < 3; ++axis) {
    packet.block[axis] = launch.block[axis];
    packet.workItems[axis] = launch.grid[axis] * launch.block[axis];
  }
  if (plan.cluster) {
    const emulator::Extent &size = *plan.cluster;
    packet.header = hsa::extendedHeader(plan.dimensions);
    packet.clusters = {launch.grid[0] / size[0],
                       static_cast<uint16_t>(launch.grid[1] / size[1]),
                       static_cast<uint16_t>(launch.grid[2] / size[2]),
                       {uint8_t(size[0]), uint8_t(size[1]), uint8_t(size[2])}};
  }
  return packet;
}

} // namespace

struct Board::State {
  struct LoadedKernel {
    uint64_t descriptor = 0;
    emulator::Platform platform;
  };

  Error findAgent();
  Error findRegions();
  Error createQueue();

  Expected<LoadedKernel> load(Bytes object, const std::string &kernel);
  Expected<void *> upload(Bytes contents, bool toHost);
  Error copy(void *to, const void *from, size_t size, bool withinHost) const;
  bool holds(uint64_t address, Bytes expected) const;
  void submit(hsa::Packet packet);
  std::optional<Failure> await(Seconds timeLimit);
  std::optional<uint64_t> lastDuration() const;
  /// Called on the runtime's threads.
  void noteFault(std::string cause);
  void releaseJob();

  Rocr rocr;
  hsa::LoaderTable loader{};
  BoardInfo info;
  hsa::Agent agent{};
  hsa::Region hostRegion{}, localRegion{};
  hsa::Queue *queue = nullptr;
  hsa::Signal completion{};
  uint64_t ticksPerSecond = 0;

  /// What undoes each step of the current job.
  std::vector<std::function<void()>> undo;
  bool unusable = false;
  std::mutex mutex;
  std::string fault;
};

Error Board::State::findAgent() {
  std::vector<hsa::Agent> agents;
  TRY(rocr.check(rocr.iterateAgents(hsa::collect<decltype(agents)>, &agents),
                 "ROCr cannot list its agents"));
  std::vector<std::string> others;
  for (hsa::Agent each : agents) {
    if (ask<uint32_t>(rocr.agentInfo, each, hsa::agentDevice) != hsa::gpuDevice)
      continue;
    char name[65] = {};
    rocr.agentInfo(each, hsa::agentName, name);
    if (!StringRef(name).starts_with("gfx1250")) {
      others.emplace_back(name);
      continue;
    }
    agent = each;
    info.processor = name;
    info.node = ask<uint32_t>(rocr.agentInfo, agent, hsa::agentNode).value_or(0);
    info.computeUnits = ask<uint32_t>(rocr.agentInfo, agent, hsa::agentComputeUnits).value_or(1);
    info.revision = ask<uint32_t>(rocr.agentInfo, agent, hsa::agentAsicRevision);
    return Error::success();
  }
  return refuse("there is no gfx1250: {0} lists {1}", info.rocrPath,
                others.empty() ? "no GPU" : llvm::join(others, ", "));
}

/// ROCr lists the GPU's own memory before any other that the GPU can reach.
Error Board::State::findRegions() {
  std::vector<hsa::Region> regions;
  TRY(rocr.check(rocr.iterateRegions(agent, hsa::collect<decltype(regions)>, &regions),
                 "ROCr cannot list the GPU's memory"));
  auto firstWith = [&](uint32_t flag) {
    return llvm::find_if(regions, [&](hsa::Region region) {
      return ask<uint32_t>(rocr.regionInfo, region, hsa::regionSegment) == hsa::globalSegment &&
             ask<bool>(rocr.regionInfo, region, hsa::regionAllocationAllowed) == true &&
             (ask<uint32_t>(rocr.regionInfo, region, hsa::regionFlags).value_or(0) & flag);
    });
  };
  auto kernarg = firstWith(hsa::kernargFlag), local = firstWith(hsa::coarseGrainedFlag);
  if (kernarg == regions.end() || local == regions.end())
    return refuse("ROCr offers the GPU no memory for arguments or for buffers");
  hostRegion = *kernarg;
  localRegion = *local;
  return Error::success();
}

Error Board::State::createQueue() {
  // Without these two, ROCr aborts the process on a fault.
  auto onQueueError = [](hsa::Status status, hsa::Queue *, void *self) {
    auto *state = static_cast<State *>(self);
    state->noteFault(state->rocr.describe(status));
  };
  auto onEvent = [](const hsa::Event *event, void *self) {
    static_cast<State *>(self)->noteFault(
        event->type == hsa::memoryFaultEvent
            ? llvm::formatv("a memory access fault at {0:x}", event->address).str()
            : llvm::formatv("ROCr's event {0}", event->type).str());
    return success;
  };
  TRY(rocr.check(rocr.onEvent(onEvent, this), "cannot watch for faults"));
  uint32_t size = ask<uint32_t>(rocr.agentInfo, agent, hsa::agentQueueMinSize).value_or(64);
  TRY(rocr.check(rocr.createQueue(agent, size, hsa::singleProducer, onQueueError, this, UINT32_MAX,
                                  UINT32_MAX, &queue),
                 "cannot create a queue"));
  TRY(rocr.check(rocr.enableProfiling(queue, 1), "cannot time kernels"));
  TRY(rocr.check(rocr.systemInfo(hsa::systemTimestampFrequency, &ticksPerSecond),
                 "cannot time kernels"));
  return rocr.check(rocr.createSignal(1, 0, nullptr, &completion), "cannot create a signal");
}

Expected<Board::State::LoadedKernel> Board::State::load(Bytes object, const std::string &kernel) {
  constexpr StringRef failed = "ROCr does not load the object";
  hsa::Reader reader{};
  TRY(rocr.check(rocr.createReader(object.data(), object.size(), &reader), failed));
  undo.emplace_back([=, this] { rocr.destroyReader(reader); });
  hsa::Executable executable{};
  TRY(rocr.check(
      rocr.createExecutable(hsa::baseProfile, hsa::defaultRounding, nullptr, &executable), failed));
  undo.emplace_back([=, this] { rocr.destroyExecutable(executable); });
  TRY(rocr.check(rocr.load(executable, agent, reader, nullptr, nullptr), failed));
  TRY(rocr.check(rocr.freeze(executable, nullptr), failed));

  constexpr StringRef unknown = "ROCr does not know the kernel";
  hsa::Symbol symbol{};
  TRY(rocr.check(rocr.findSymbol(executable, (kernel + ".kd").c_str(), &agent, &symbol), unknown));
  LoadedKernel loaded{.platform = {.sharedApertureHigh = queue->sharedApertureHigh,
                                   .privateApertureHigh = queue->privateApertureHigh,
                                   .queue = reinterpret_cast<uint64_t>(queue)}};
  const std::pair<uint32_t, void *> questions[] = {
      {hsa::kernelDescriptor, &loaded.descriptor},
      {hsa::kernelLdsBytes, &loaded.platform.ldsBytes},
      {hsa::kernelScratchBytes, &loaded.platform.scratchBytes},
      {hsa::kernelDynamicStack, &loaded.platform.dynamicStack}};
  for (auto [attribute, answer] : questions)
    TRY(rocr.check(rocr.symbolInfo(symbol, attribute, answer), unknown));
  return loaded;
}

Expected<void *> Board::State::upload(Bytes contents, bool toHost) {
  void *memory = nullptr;
  TRY(rocr.check(rocr.allocate(toHost ? hostRegion : localRegion,
                               std::max<size_t>(contents.size(), 1), &memory),
                 llvm::formatv("cannot allocate {0} bytes for the GPU", contents.size()).str()));
  undo.emplace_back([=, this] { rocr.free(memory); });
  TRY(copy(memory, contents.data(), contents.size(), toHost));
  return memory;
}

Error Board::State::copy(void *to, const void *from, size_t size, bool withinHost) const {
  if (size && !withinHost)
    return rocr.check(rocr.copy(to, from, size), "cannot copy to or from the GPU");
  std::copy_n(static_cast<const uint8_t *>(from), size, static_cast<uint8_t *>(to));
  return Error::success();
}

/// Whether the loader put these bytes there, by the copy that it keeps on the host.
bool Board::State::holds(uint64_t address, Bytes expected) const {
  const uint8_t *first = nullptr, *last = nullptr;
  return loader.hostAddressOf(address, &first) == success &&
         loader.hostAddressOf(address + expected.size() - 1, &last) == success &&
         last == first + expected.size() - 1 && Bytes(first, expected.size()) == expected;
}

void Board::State::submit(hsa::Packet packet) {
  rocr.storeSignal(completion, 1);
  packet.completion = completion;
  uint64_t index = rocr.addWriteIndex(queue, 1);
  auto &slot = reinterpret_cast<hsa::Packet *>(queue->packets)[index % queue->size];
  uint32_t header = std::exchange(packet.header, slot.header);
  slot = packet;
  std::atomic_ref(slot.header).store(header, std::memory_order_release);
  rocr.storeSignal(queue->doorbell, static_cast<int64_t>(index));
}

/// A kernel that faults never signals, so this waits in short spans.
std::optional<Failure> Board::State::await(Seconds timeLimit) {
  auto start = std::chrono::steady_clock::now();
  while (true) {
    bool ended =
        rocr.awaitSignal(completion, hsa::equalTo, 0, ticksPerSecond / 50, hsa::waitBlocked) == 0;
    std::scoped_lock lock(mutex);
    if (!fault.empty())
      return Failure{Status::finding, "the GPU reported " + fault};
    if (ended)
      return std::nullopt;
    if (std::chrono::steady_clock::now() - start > timeLimit)
      return Failure{Status::refused,
                     llvm::formatv("the kernel did not end within {0}", timeText(timeLimit))};
  }
}

std::optional<uint64_t> Board::State::lastDuration() const {
  hsa::DispatchTime time{};
  if (rocr.dispatchTime(agent, completion, &time) != success || time.end < time.start)
    return std::nullopt;
  return static_cast<uint64_t>(static_cast<double>(time.end - time.start) * 1e9 /
                               static_cast<double>(ticksPerSecond));
}

void Board::State::noteFault(std::string cause) {
  std::scoped_lock lock(mutex);
  if (fault.empty())
    fault = std::move(cause);
}

void Board::State::releaseJob() {
  for (; !unusable && !undo.empty(); undo.pop_back())
    undo.back()();
}

std::string timeText(Seconds time) {
  auto [scale, unit] = time.count() >= 1      ? std::pair{1e0, "s"}
                       : time.count() >= 1e-3 ? std::pair{1e3, "ms"}
                                              : std::pair{1e6, "us"};
  std::string text;
  llvm::raw_string_ostream(text) << llvm::format("%.4g %s", time.count() * scale, unit);
  return text;
}

std::string BoardInfo::describe() const {
  return llvm::formatv(
      "{0} at node {1}, {2}", processor, node,
      !revision
          ? "revision not reported"
          : llvm::formatv("revision {0} ({1})", *revision, *revision ? "B0 or later" : "A0").str());
}

Board::Board(std::unique_ptr<State> state) : state(std::move(state)) {}
Board::Board(Board &&) noexcept = default;

Board::~Board() {
  if (!state)
    return;
  if (state->unusable) {
    // The runtime's threads may still report to it.
    llvm::BuryPointer(std::move(state));
    return;
  }
  if (state->completion != hsa::Signal{})
    state->rocr.destroySignal(state->completion);
  if (state->queue)
    state->rocr.destroyQueue(state->queue);
  state->rocr.shutDown();
}

const BoardInfo &Board::info() const { return state->info; }

Expected<Board> Board::open(const std::string &rocrPath) {
  auto opened = std::make_unique<State>();
  TRY_ASSIGN(opened->rocr, Rocr::open(rocrPath));
  TRY(opened->rocr.check(opened->rocr.init(),
                         "there is no usable GPU: " + rocrPath + " does not start"));
  Board board(std::move(opened));
  State &state = *board.state;
  state.info.rocrPath = rocrPath;
  if (const char *version = nullptr;
      state.rocr.systemInfo(hsa::systemBuildVersion, static_cast<void *>(&version)) == success &&
      version)
    state.info.rocrVersion = StringRef(version).trim('"');
  TRY(state.findAgent());
  TRY(state.rocr.check(state.rocr.extensionTable(hsa::loaderExtension, hsa::loaderExtensionMajor,
                                                 sizeof state.loader, &state.loader),
                       "ROCr lacks its loader extension"));
  TRY(state.findRegions());
  TRY(state.createQueue());
  return board;
}

Expected<Outcome> Board::run(Job &job, Seconds timeLimit) {
  if (state->unusable)
    return refuse("an earlier kernel faulted or hung");
  TRY_ASSIGN(object::CodeObject object, object::CodeObject::parse(job.object));
  auto kernel = std::ranges::find(object.kernels, StringRef(job.kernel), &object::Kernel::name);
  if (kernel == object.kernels.end())
    return badInput("there is no kernel named {0}", job.kernel);

  llvm::scope_exit release([&] { state->releaseJob(); });
  TRY_ASSIGN(State::LoadedKernel loaded, state->load(job.object, job.kernel));
  // A load-time translator, AMD's or ours, leaves no other trace.
  const object::Section &code = *object.sectionAt(kernel->entry);
  bool sameCode =
      state->holds(loaded.descriptor, emulator::Argument::of(kernel->descriptor).bytes) &&
      state->holds(loaded.descriptor - kernel->descriptorAddress + code.address, code.bytes);

  std::vector<uint64_t> addresses;
  for (const ByteVector &buffer : job.buffers) {
    TRY_ASSIGN(void *memory, state->upload(buffer, job.inHostMemory));
    addresses.push_back(std::bit_cast<uint64_t>(memory));
  }
  Expected<emulator::LaunchPlan> plan =
      emulator::planLaunch(*kernel, job.launchAt(addresses), loaded.platform);
  TRY(within(job.kernel, plan.takeError()));

  hsa::Packet packet = packetFor(job.launch, *plan);
  packet.descriptor = loaded.descriptor;
  TRY_ASSIGN(packet.kernarg, state->upload(plan->kernarg, /*toHost=*/true));

  state->submit(packet);
  Outcome outcome{.failure = state->await(timeLimit), .translated = !sameCode};
  state->unusable = outcome.failure.has_value();
  if (outcome.failure)
    return outcome;
  outcome.nanoseconds = state->lastDuration();
  for (auto [buffer, address] : llvm::zip(job.buffers, addresses))
    TRY(state->copy(buffer.data(), std::bit_cast<void *>(address), buffer.size(),
                    job.inHostMemory));
  return outcome;
}

} // namespace restep::device
