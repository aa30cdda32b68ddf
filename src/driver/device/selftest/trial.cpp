#include "driver/device/selftest/trial.h"

namespace restep::device::selftest {
namespace {

using namespace std::chrono_literals;

constexpr uint64_t mostLaunches = 32;
/// More than this would wait for the host's memory, instead of crowding each other.
constexpr uint32_t mostWavesOnHost = 8;
constexpr auto turn = 1s;

/// The first result that differs, or nothing.
std::string firstDifference(Bytes got, const Case &expected) {
  for (size_t index = 0; index < got.size() / sizeof(uint32_t); ++index) {
    size_t result = index % resultsPerLane, lane = index / resultsPerLane % lanes;
    auto value = load<uint32_t>(&got[index * sizeof(uint32_t)]);
    if (uint32_t wanted = expected.results[lane][result]; value != wanted)
      return llvm::formatv("wave {0}, lane {1}, result {2}: got {3:x8}, expected {4:x8}",
                           index / resultsPerLane / lanes, lane, result, value, wanted);
  }
  return "";
}

} // namespace

Expected<Run> runTrial(const Trial &trial, const Settings &settings, uint32_t mostWaves,
                       llvm::function_ref<Expected<Outcome>(Job &)> launch) {
  const Probe &probe = *trial.probe;
  auto deadline = std::chrono::steady_clock::now() + turn;
  auto hasHadItsTurn = [&](uint64_t launches) {
    if (!probe.is(Probe::timing))
      return true;
    return settings.repeats
               ? launches >= settings.repeats
               : launches >= mostLaunches || std::chrono::steady_clock::now() > deadline;
  };

  // Every form sees the same inputs, on every machine.
  Random random; // NOLINT(bugprone-random-generator-seed)
  Run run{.state = Run::State::passed};
  // The load grows by steps, so that a slow simulator stays within the turn too.
  for (uint32_t waves = 2;; waves = std::min(4 * waves, mostWaves)) {
    Case given = probe.reference(random, settings.e5m3);
    Job job{.object = trial.object,
            .kernel = "probe",
            .launch = {.grid = {waves, 1, 1}},
            .arguments = {Argument::pointerTo(0), Argument::pointerTo(1)},
            .buffers = {emulator::Argument::of(given.inputs).bytes,
                        ByteVector(waves * sizeof given.results)},
            .inHostMemory = waves <= mostWavesOnHost};
    if (probe.is(Probe::inPairs))
      job.launch.cluster = {2, 1, 1};
    TRY_ASSIGN(Outcome outcome, launch(job));
    ++run.launches;
    run.waves += waves;

    if (outcome.failure) {
      run.state =
          outcome.failure->status == Status::finding ? Run::State::faulted : Run::State::hung;
      run.detail = outcome.failure->message();
      return run;
    }
    run.detail = firstDifference(job.buffers[1], given);
    if (!run.detail.empty())
      run.state = Run::State::wrong;
    if (run.failed() || hasHadItsTurn(run.launches))
      return run;
  }
}

} // namespace restep::device::selftest
