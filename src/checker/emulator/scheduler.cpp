#include "checker/emulator/scheduler.h"

#include "checker/emulator/barriers.h"
#include "checker/emulator/trace.h"
#include "support/text.h"

#include <llvm/Support/MathExtras.h>

#include <deque>
#include <set>

namespace restep::emulator {
namespace {

/// How many instructions a wave runs before the next has its turn.
constexpr unsigned turnLength = 4096;
constexpr unsigned ldsGranule = 2048;
/// Read beyond a lane's last store, scratch gives this byte.
constexpr uint8_t undefinedByte = undefinedWord >> 24;

/// LDS out of range reads as zero and drops writes. Anything else out of range is a fault.
class WaveMemory final : public Memory {
public:
  WaveMemory(const Dispatch &dispatch, MutableBytes lds)
      : global(dispatch.memory), scratchBytes(dispatch.scratchBytes) {
    directLds = lds;
  }

  bool read(Space space, uint64_t address, MutableBytes bytes) override {
    if (space == Space::global)
      return global.read(address, bytes);
    MutableBytes source = onChip(space, address, bytes.size());
    std::fill(llvm::copy(source, bytes.begin()), bytes.end(), 0);
    return space == Space::lds || !source.empty();
  }

  bool write(Space space, uint64_t address, Bytes bytes) override {
    if (space == Space::global)
      return global.write(address, bytes);
    MutableBytes target = onChip(space, address, bytes.size());
    std::copy_n(bytes.begin(), target.size(), target.begin());
    return space == Space::lds || !target.empty();
  }

private:
  MutableBytes onChip(Space space, uint64_t address, size_t size) {
    if (space == Space::lds)
      return directLds.drop_front(std::min<uint64_t>(address, directLds.size())).take_front(size);
    auto offset = static_cast<uint32_t>(address);
    if (!fitsWithin(offset, size, scratchBytes))
      return {};
    // Scratch grows as it is used, since a dynamic stack is mostly left alone.
    ByteVector &ofLane = scratch[(address >> 32) % waveSize];
    if (ofLane.size() < offset + size)
      ofLane.resize(offset + size, undefinedByte);
    return {&ofLane[offset], size};
  }

  GlobalMemory &global;
  uint32_t scratchBytes;
  std::array<ByteVector, waveSize> scratch;
};

struct Workgroup {
  Extent id;
  ByteVector lds;
  WorkgroupBarriers barriers;
};

struct RunningWave {
  RunningWave(const Dispatch &dispatch, Workgroup &workgroup, unsigned index)
      : id{workgroup.id, index}, wave(dispatch.initialWave(id)), memory(dispatch, workgroup.lds),
        barriers(workgroup.barriers), hazards(dispatch.launch.machine.stepping, wave.vgprs.size()),
        lastPc(wave.pc) {}

  WaveId id;
  Wave wave;
  WaveMemory memory;
  Barriers barriers;
  HazardTracker hazards;
  uint64_t lastPc;
};

/// A kernel's loop is larger than the host's first cache, and what lies next most likely runs next.
void prefetchSuccessor(const Decoded *decoded) {
  const auto *next = reinterpret_cast<const char *>(decoded + 1);
  for (size_t line = 0; line < sizeof(Decoded); line += 64)
    __builtin_prefetch(next + line);
}

class Scheduler {
public:
  explicit Scheduler(const Dispatch &dispatch)
      : dispatch(dispatch), launch(dispatch.launch), module(dispatch.module) {}

  RunResult run() {
    Extent size = dispatch.clusterSize(), clusters;
    for (unsigned axis = 0; axis < 3; ++axis)
      clusters[axis] = launch.grid[axis] / size[axis];
    for (uint64_t number = 0; number < volume(clusters) && !result.fault; ++number)
      runCluster(pointIn(clusters, number));
    return std::move(result);
  }

private:
  void runCluster(const Extent &cluster) {
    Extent size = dispatch.clusterSize();
    Barrier clusterBarrier;
    clusterBarrier.members = volume(size);
    std::vector<Workgroup> workgroups(volume(size));
    std::deque<RunningWave> waves;
    for (auto [number, workgroup] : llvm::enumerate(workgroups)) {
      workgroup.id = pointIn(size, number);
      for (unsigned axis = 0; axis < 3; ++axis)
        workgroup.id[axis] += cluster[axis] * size[axis];
      workgroup.barriers.cluster = dispatch.cluster ? &clusterBarrier : nullptr;
      start(workgroup, waves);
    }
    takeTurns(waves);
    if (launch.onLdsEnd && !result.fault)
      for (Workgroup &workgroup : workgroups)
        launch.onLdsEnd(workgroup.id, declaredLds(workgroup));
  }

  MutableBytes declaredLds(Workgroup &workgroup) const {
    return {workgroup.lds.data(), dispatch.ldsBytes};
  }

  void start(Workgroup &workgroup, std::deque<RunningWave> &waves) {
    workgroup.lds.resize(llvm::alignTo(dispatch.ldsBytes, ldsGranule));
    for (size_t at = 0; at < workgroup.lds.size(); at += 4)
      store(&workgroup.lds[at], undefinedWord);
    if (launch.onLdsStart)
      launch.onLdsStart(workgroup.id, declaredLds(workgroup));

    WorkgroupBarriers &barriers = workgroup.barriers;
    barriers.waves = barriers.whole.members = dispatch.wavesPerWorkgroup();
    barriers.namedCount =
        std::min<size_t>(4 * object::fieldOf(dispatch.kernel.descriptor.rsrc3,
                                             llvm::amdhsa::COMPUTE_PGM_RSRC3_GFX125_NAMED_BAR_CNT),
                         barriers.named.size());
    for (unsigned index = 0; index < barriers.waves; ++index) {
      RunningWave &running = waves.emplace_back(dispatch, workgroup, index);
      if (launch.onWaveStart)
        launch.onWaveStart(running.id, running.wave);
    }
  }

  void takeTurns(std::deque<RunningWave> &waves) {
    for (;;) {
      uint64_t stepsBefore = result.steps;
      for (RunningWave &running : waves)
        if (!running.wave.ended && !result.fault)
          takeTurn(running);
      auto waiting = llvm::find_if(waves, [](const RunningWave &each) { return !each.wave.ended; });
      if (result.fault || waiting == waves.end())
        return;
      if (result.steps == stepsBefore)
        return stop(waiting->wave.pc, {FaultKind::deadlock, "deadlock: every wave that has not "
                                                            "ended is waiting at a barrier"});
    }
  }

  void takeTurn(RunningWave &running) {
    Wave &wave = running.wave;
    for (unsigned count = 0; count < turnLength && !wave.ended; ++count)
      if (!advance(running))
        return;
    if (!wave.ended)
      return;
    running.barriers.endWave();
    if (launch.onWaveEnd)
      launch.onWaveEnd(running.id, wave);
  }

  /// Executes one instruction, unless the wave faults or has to wait.
  bool advance(RunningWave &running) {
    Wave &wave = running.wave;
    uint64_t pc = wave.pc;
    unsigned banks = wave.banks();
    const Decoded *decoded = module.decodedAt(pc);
    if (!decoded) {
      stop(running.lastPc,
           {FaultKind::badAddress, llvm::formatv("goes on to {0:x}, where there is no code", pc)});
      return false;
    }
    if (result.steps == launch.maxSteps) {
      stop(pc, {FaultKind::stepLimit,
                llvm::formatv("still running after {0} steps; --max-steps allows more",
                              launch.maxSteps)});
      return false;
    }

    prefetchSuccessor(decoded);
    std::optional<Hazard> hazard = running.hazards.issue(decoded->footprint, wave);
    if (hazard && !tolerate(pc, std::move(*hazard)))
      return false;
    if (std::optional<Fault> fault =
            step(decoded->operation, wave, running.memory, launch.machine, &running.barriers)) {
      stop(pc, std::move(*fault));
      return false;
    }
    if (running.barriers.blocked)
      return false;
    ++result.steps;
    running.lastPc = pc;
    if (launch.trace)
      printStep(*launch.trace, running.id, module.placeOf(pc), decoded->operation.instruction, wave,
                banks);
    return true;
  }

  /// Records a hazard as the fault or as a warning, and returns whether the wave goes on.
  bool tolerate(uint64_t pc, Hazard hazard) {
    bool fatal = launch.hazardsAreFaults && !hazard.disputed;
    if (!fatal && !warned.emplace(pc, hazard.fault.kind).second)
      return true;
    if (hazard.earlierPc) {
      Place earlier = module.placeOf(*hazard.earlierPc);
      hazard.fault.cause += llvm::formatv(" ({0}+{1:x}: {2})", displayName(earlier.function),
                                          earlier.offset, earlier.instruction);
    }
    if (fatal)
      stop(pc, std::move(hazard.fault));
    else
      result.warnings.push_back(placed(pc, std::move(hazard.fault)));
    return !fatal;
  }

  Fault placed(uint64_t pc, Fault fault) {
    std::string rule = std::move(fault.place.rule);
    fault.place = module.placeOf(pc);
    fault.place.rule = std::move(rule);
    return fault;
  }

  void stop(uint64_t pc, Fault fault) { result.fault = placed(pc, std::move(fault)); }

  const Dispatch &dispatch;
  const Launch &launch;
  Module &module;
  RunResult result;
  std::set<std::pair<uint64_t, FaultKind>> warned;
};

} // namespace

RunResult runGrid(const Dispatch &dispatch) { return Scheduler(dispatch).run(); }

} // namespace restep::emulator
