#include "checker/emulator/launch_plan.h"
#include "driver/device/data/arguments.h"
#include "driver/device/data/expectation.h"
#include "driver/device/data/npy.h"
#include "driver/device/find_kernel.h"
#include "driver/report/table.h"
#include "frontends/cli/board_arguments.h"
#include "frontends/cli/commands.h"
#include "frontends/cli/e5m3_argument.h"
#include "rewriter/rewrite.h"
#include "support/input_file.h"
#include "support/text.h"

namespace restep::cli {
namespace {

using device::Output;

Expected<emulator::Extent> parseExtent(StringRef option, StringRef text) {
  llvm::SmallVector<StringRef> parts;
  text.split(parts, ',');
  emulator::Extent extent = {1, 1, 1};
  for (auto [axis, part] : llvm::enumerate(parts))
    if (axis >= extent.size() || part.getAsInteger(10, extent[axis]) || !extent[axis])
      return badInput("{0} takes X[,Y,Z], each at least 1, but got '{1}'", option, text);
  return extent;
}

struct Check {
  std::string argument, path;
  size_t buffer;
  device::Expectation expectation;
};

/// `text` is ARG:PATH, where ARG is an output's number, name or file. Leaves PATH in it.
Expected<Output *> takeOutput(StringRef &text, std::vector<Output> &outputs,
                              ArrayRef<object::KernelArgument> parameters) {
  auto nameOf = [&](const Output &output) {
    size_t number = 0;
    bool named =
        !StringRef(output.argument).getAsInteger(10, number) && number <= parameters.size();
    return named ? parameters[number - 1].name.str() : "";
  };
  const std::function<std::string(const Output &)> spellings[] = {&Output::argument, nameOf,
                                                                  &Output::path};
  for (const auto &spelling : spellings)
    for (Output &output : outputs)
      if (std::string start = spelling(output); !start.empty() && text.consume_front(start + ":"))
        return &output;

  std::vector<std::string> known;
  known.reserve(outputs.size());
  for (const Output &output : outputs)
    known.push_back(output.argument + " (" + output.path + ")");
  return badInput("expected ARG:PATH, where ARG is an output's number from 1, its name or its "
                  "file; the outputs are {0}",
                  known.empty() ? "none" : llvm::join(known, ", "));
}

/// Prints the first differences of each output.
Status compare(ArrayRef<Check> checks, const device::Job &job) {
  Status status = Status::ok;
  for (const Check &check : checks) {
    device::Differences found = check.expectation.compare(job.buffers[check.buffer]);
    std::string path = printable(check.path), all = report::counted(found.elements, "element");
    if (found.count == 0) {
      llvm::errs() << llvm::formatv("argument {0} matches {1} in {2}\n", check.argument, path, all);
      continue;
    }
    status = Status::finding;
    llvm::outs() << llvm::formatv("argument {0} differs from {1} in {2} of {3}\n", check.argument,
                                  path, report::number(found.count), all);
    for (const std::string &line : found.first)
      llvm::outs() << "  " << line << "\n";
  }
  return status;
}

bool needsRewriting(Bytes object) {
  std::optional<rewrite::Findings> findings =
      llvm::expectedToOptional(rewrite::checkObject(object, {}));
  return findings && !findings->safe();
}

class RunCommand : public Command {
  Help help() const override {
    return {"run", "Run a kernel on the gfx1250 emulator, or on a GPU",
            "restep run add.co add --grid 4 --block 64 in:a.npy out:sum.npy:256xf32 u32:256"};
  }

  void declare(Arguments &arguments) override {
    arguments.option("FILE", file, "A linked gfx1250 code object, or a bundle or library with one")
        .required();
    arguments.option("KERNEL", kernel, "The kernel's symbol or C++ name").required();
    arguments.option("ARG", values,
                     "Its next argument: in:PATH, out:PATH:BYTES, out:PATH:16x64xf32 or inout:PATH "
                     "for a buffer (.npy is NumPy's format); i32:, u32:, i64:, u64: or f32: and a "
                     "number (also i8, u8, i16, u16, f16, bf16, f64); or bytes:PATH or "
                     "struct:ARG,ARG,... for a structure");
    arguments.option("--grid", grid, "Workgroups (default 1)").valueName("X[,Y,Z]");
    arguments.option("--block", block, "Work-items in a workgroup (default 32)")
        .valueName("X[,Y,Z]");
    arguments.option("--cluster", cluster, "Workgroups in a cluster (default: as the kernel says)")
        .valueName("X[,Y,Z]");
    arguments.option("--lds", ldsBytes, "Dynamic LDS, beyond what the kernel declares")
        .valueName("BYTES");
    arguments.option("--stack", stackBytes, "For each lane of a dynamic stack (default 65536)")
        .valueName("BYTES");
    arguments.option("--object", choice, "Which object, if several in FILE have the kernel");
    arguments
        .option("--expect", expected,
                "Compare the output ARG (its number from 1, its name or its file) with PATH")
        .valueName("ARG:PATH");
    arguments
        .option("--tolerance", tolerance,
                "Let a result be off by T, or a float above 1 by T times what is expected")
        .valueName("T");

    Argument device = arguments.flag("--device", onDevice, "Run on this machine's first gfx1250");
    board.declare(arguments);
    arguments.option("--stepping", stepping, "The stepping to emulate (default b0)")
        .oneOf({"a0", "b0"})
        .excludes(device);
    arguments.option("--max-steps", maxSteps, "Stop after N wave instructions (default 10^9)")
        .valueName("N")
        .excludes(device);
    arguments.option("--hazards", hazards, "Whether a hazard ends the run (default fault)")
        .oneOf({"fault", "warn"})
        .excludes(device);
    e5m3.declare(arguments);
    arguments.flag("--trace", trace, "Print each instruction with what it wrote").excludes(device);
  }

  Expected<Status> run() override {
    if (board.anyGiven() && !onDevice)
      return badInput("--rocr and --timeout need --device; the emulator has --max-steps");
    device::Job job;
    TRY_ASSIGN(job.launch, describeLaunch());
    TRY_ASSIGN(InputFile input, InputFile::open(file));
    Expected<device::FoundKernel> found =
        device::findKernel(input.bytes(), kernel, choice ? std::optional(choice) : std::nullopt);
    TRY(within(file, found.takeError()));
    job.object = found->object;
    job.kernel = found->symbol;
    TRY_ASSIGN(std::vector<Output> outputs, device::parseArguments(values, job));
    TRY_ASSIGN(std::vector<Check> checks, readChecks(outputs, job, found->parameters));

    TRY_ASSIGN(std::string summary, onDevice ? runOnBoard(job) : runOnEmulator(job));
    Status status = compare(checks, job);
    if (status == Status::ok)
      TRY(device::writeOutputs(outputs, job));
    // Standard output may hold a buffer or the trace.
    llvm::outs().flush();
    llvm::errs() << printable(summary) << "\n";
    return status;
  }

  Expected<std::string> runOnEmulator(device::Job &job) const {
    Expected<device::Outcome> outcome = device::emulate(job);
    TRY(within(file, outcome.takeError()));
    llvm::outs().flush();
    for (const Failure &warning : outcome->warnings)
      printWarning(file + ": " + warning.forPeople());
    if (outcome->failure)
      return within(file, makeError(*outcome->failure));
    return llvm::formatv("ran {0} wave instructions on {1}", outcome->steps,
                         StringRef(stepping).upper());
  }

  Expected<std::string> runOnBoard(device::Job &job) const {
    TRY_ASSIGN(device::Seconds timeLimit, board.timeLimit());
    TRY_ASSIGN(device::Board gpu, device::Board::open(board.rocrPath()));
    Expected<device::Outcome> outcome = gpu.run(job, timeLimit);
    TRY(within(file, outcome.takeError()));
    if (gpu.info().revision == 0 && !outcome->translated && needsRewriting(job.object))
      printWarning(file + " is not safe on A0, and ran as it is; see 'restep check'");
    if (outcome->failure)
      return within(file + ": " + displayName(job.kernel), makeError(*outcome->failure));
    std::string time;
    if (outcome->nanoseconds)
      time = " in " + device::timeText(std::chrono::nanoseconds(*outcome->nanoseconds));
    return llvm::formatv("ran{0} on {1}{2}", time, gpu.info().describe(),
                         outcome->translated ? "; the code was translated as it was loaded" : "");
  }

  /// An output of plain bytes takes the layout of what it is compared with.
  Expected<std::vector<Check>> readChecks(std::vector<Output> &outputs, const device::Job &job,
                                          ArrayRef<object::KernelArgument> parameters) const {
    std::optional<double> allowed;
    if (!tolerance.empty()) {
      if (expected.empty())
        return badInput("--tolerance needs --expect");
      TRY_ASSIGN(allowed, parseAmount("--tolerance", tolerance));
    }
    std::vector<Check> checks;
    auto add = [&](StringRef text) -> Error {
      TRY_ASSIGN(Output * output, takeOutput(text, outputs, parameters));
      TRY_ASSIGN(device::Array array, device::readArray(text));
      TRY_ASSIGN(device::Expectation expectation,
                 device::Expectation::create(std::move(array), job.buffers[output->buffer].size(),
                                             output->layout, allowed));
      output->layout = expectation.output;
      checks.push_back({output->argument, text.str(), output->buffer, std::move(expectation)});
      return Error::success();
    };
    for (const std::string &text : expected)
      TRY(within("--expect '" + text + "'", add(text)));
    return checks;
  }

  Expected<emulator::Launch> describeLaunch() const {
    emulator::Launch launch;
    launch.machine = {stepping == "a0" ? emulator::Stepping::a0 : emulator::Stepping::b0,
                      e5m3.reading()};
    TRY_ASSIGN(launch.grid, parseExtent("--grid", grid));
    TRY_ASSIGN(launch.block, parseExtent("--block", block));
    if (!cluster.empty()) {
      TRY_ASSIGN(launch.cluster, parseExtent("--cluster", cluster));
    }
    if (ldsBytes > emulator::maxLdsBytes)
      return badInput("--lds {0} exceeds the limit of {1}", ldsBytes, emulator::maxLdsBytes);
    launch.dynamicLdsBytes = ldsBytes;
    if (stackBytes > emulator::maxScratchBytes)
      return badInput("--stack {0} exceeds the limit of {1}", stackBytes,
                      emulator::maxScratchBytes);
    launch.stackBytes = stackBytes;
    launch.maxSteps = maxSteps;
    launch.hazardsAreFaults = hazards == "fault";
    launch.trace = trace ? &llvm::outs() : nullptr;
    return launch;
  }

  std::string file, kernel, grid = "1", block = "32", cluster, tolerance;
  std::string stepping = "b0", hazards = "fault";
  E5m3Argument e5m3;
  BoardArguments board{"60"};
  std::vector<std::string> values, expected;
  uint64_t ldsBytes = 0, stackBytes = emulator::defaultStackBytes, choice = 0;
  uint64_t maxSteps = emulator::defaultMaxSteps;
  bool onDevice = false, trace = false;
};

} // namespace

std::unique_ptr<Command> makeRunCommand() { return std::make_unique<RunCommand>(); }

} // namespace restep::cli
