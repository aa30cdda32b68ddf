#include "driver/device/selftest/selftest.h"

#include "driver/device/selftest/trial.h"

namespace restep::device::selftest {
namespace {

using State = Run::State;
using Kind = Probe::Kind;

/// The emulator gives the same result every time, so it needs no load.
constexpr uint32_t emulatedWaves = 2;
constexpr uint64_t emulatedSteps = 1'000'000;

Expected<std::vector<Row>> chooseProbes(ArrayRef<std::string> only) {
  auto isNamed = [](const Probe &probe, StringRef name) {
    return name.equals_insensitive(probe.name) ||
           (probe.rule && name.equals_insensitive(rules::nameOf(*probe.rule)));
  };
  std::vector<Probe> probes = allProbes();
  for (const std::string &name : only)
    if (llvm::none_of(probes, [&](const Probe &probe) { return isNamed(probe, name); }))
      return badInput("there is no probe or rule named '{0}'; 'restep selftest --emulate b0' "
                      "shows them all",
                      name);
  std::vector<Row> rows;
  for (const Probe &probe : probes)
    if (only.empty() || llvm::any_of(only, [&](StringRef name) { return isNamed(probe, name); }))
      rows.push_back({probe});
  return rows;
}

Expected<ByteVector> objectFor(const Probe &probe, Form form, const Settings &settings) {
  ByteVector object = probe.object();
  if (form == original)
    return object;
  rewrite::Options options{.e5m3 = settings.e5m3, .cautious = form == cautious};
  if (probe.rule)
    options.rules.set(*probe.rule);
  TRY_ASSIGN(rewrite::Rewritten rewritten, settings.rewriter(object, options));
  return rewritten.output ? rewritten.output->toBytes() : object;
}

/// The likelier a trial is to take the board down, the later it comes.
std::vector<Trial> planTrials(std::vector<Row> &rows, const Settings &settings) {
  std::vector<Trial> trials, riskyTrials;
  for (Form form : {cautious, lean, original}) {
    for (Row &row : rows) {
      Run &run = row.runs[form];
      bool risky =
          !settings.emulated && row.probe.is(form == original ? Probe::risky : Probe::alwaysRisky);
      Expected<ByteVector> object = objectFor(row.probe, form, settings);
      if (!object)
        run = {.state = State::refused, .detail = takeFailure(object.takeError()).message()};
      else if (risky && !settings.risky)
        run.state = State::skipped;
      else
        (risky ? riskyTrials : trials).push_back({&row.probe, std::move(*object), risky, &run});
    }
  }
  llvm::append_range(trials, riskyTrials);
  return trials;
}

Error runOnEmulator(ArrayRef<Trial> trials, Settings settings) {
  settings.repeats = std::max<uint64_t>(settings.repeats, 1);
  auto launch = [&](Job &job) {
    job.launch.machine = {*settings.emulated, settings.e5m3};
    job.launch.maxSteps = emulatedSteps;
    return emulate(job);
  };
  for (const Trial &trial : trials) {
    Expected<Run> run = runTrial(trial, settings, emulatedWaves, launch);
    TRY(within(trial.probe->name, run.takeError()));
    *trial.run = std::move(*run);
  }
  return Error::success();
}

} // namespace

Row::Fix Row::fix() const {
  auto forms = ArrayRef(runs).drop_front();
  auto count = [&](State state) { return std::ranges::count(forms, state, &Run::state); };
  if (llvm::any_of(forms, std::mem_fn(&Run::failed)))
    return Fix::fails;
  if (probe.is(Probe::refused))
    return count(State::refused) == std::ssize(forms) ? Fix::refused : Fix::fails;
  if (count(State::refused))
    return Fix::fails;
  return count(State::passed) == std::ssize(forms) ? Fix::holds : Fix::untried;
}

std::optional<bool> Row::originalPassed() const {
  const Run &run = runs[original];
  return run.state >= State::passed ? std::optional(!run.failed()) : std::nullopt;
}

/// A real A0 may get through a probe by luck, so only the decisive ones must fail there.
Report::Behaviour Report::behaviour() const {
  unsigned decisive = 0, decisiveShown = 0, shown = 0;
  for (const Row &row : rows) {
    if (row.probe.kind != Kind::erratum || !row.originalPassed())
      continue;
    bool fails = row.originalPassed() == false;
    shown += fails;
    decisive += row.probe.is(Probe::decisive);
    decisiveShown += fails && row.probe.is(Probe::decisive);
  }
  if (decisive == 0)
    return Behaviour::unknown;
  if (decisiveShown == decisive)
    return Behaviour::a0;
  return shown ? Behaviour::neither : Behaviour::b0;
}

std::optional<bool> Report::answer(const Row &row) const {
  if (row.probe.kind == Kind::b0Question && row.originalPassed() == false &&
      behaviour() != Behaviour::b0)
    return std::nullopt;
  return row.originalPassed();
}

bool Report::isUnexpected(const Row &row) const {
  if (!emulated || (emulated == emulator::Stepping::a0 && row.probe.kind == Kind::question))
    return false;
  bool shouldPass = emulated == emulator::Stepping::b0 || row.probe.kind == Kind::precaution;
  return row.originalPassed() != shouldPass;
}

Status Report::status() const {
  if (llvm::any_of(
          rows, [&](const Row &row) { return row.fix() == Row::Fix::fails || isUnexpected(row); }))
    return Status::finding;
  return interruption.empty() ? Status::ok : Status::refused;
}

Expected<Report> runSelftest(const Settings &settings) {
  Report report{.emulated = settings.emulated, .e5m3 = settings.e5m3, .risky = settings.risky};
  TRY_ASSIGN(report.rows, chooseProbes(settings.only));
  std::vector<Trial> trials = planTrials(report.rows, settings);
  TRY(settings.emulated ? runOnEmulator(trials, settings) : runOnBoard(trials, settings, report));
  return report;
}

} // namespace restep::device::selftest
