#include "checker/emulator/device.h"
#include "frontends/cli/commands.h"
#include "frontends/cli/e5m3_argument.h"
#include "support/input_file.h"
#include "support/limits.h"
#include "support/output_file.h"

#include <llvm/ADT/StringExtras.h>

namespace restep::cli {
namespace {

/// A decimal or hexadecimal integer that fits `T`.
template <typename T> Expected<emulator::Argument> parseInteger(StringRef text) {
  T value;
  if (text.getAsInteger(text.contains_insensitive("0x") ? 0 : 10, value))
    return badInput("expected an integer from {0} to {1}", +std::numeric_limits<T>::min(),
                    +std::numeric_limits<T>::max());
  return emulator::Argument::of(value);
}

template <typename T> Expected<emulator::Argument> parseReal(StringRef text) {
  T value;
  if (text.empty() || !llvm::to_float(text, value))
    return badInput("expected a number");
  return emulator::Argument::of(value);
}

constexpr std::pair<StringRef, Expected<emulator::Argument> (*)(StringRef)> scalarKinds[] = {
    {"i8", parseInteger<int8_t>},   {"u8", parseInteger<uint8_t>},
    {"i16", parseInteger<int16_t>}, {"u16", parseInteger<uint16_t>},
    {"i32", parseInteger<int32_t>}, {"u32", parseInteger<uint32_t>},
    {"i64", parseInteger<int64_t>}, {"u64", parseInteger<uint64_t>},
    {"f32", parseReal<float>},      {"f64", parseReal<double>},
};

Expected<emulator::Extent> parseExtent(StringRef option, StringRef text) {
  llvm::SmallVector<StringRef> parts;
  text.split(parts, ',');
  emulator::Extent extent = {1, 1, 1};
  for (auto [axis, part] : llvm::enumerate(parts))
    if (axis >= extent.size() || part.getAsInteger(10, extent[axis]) || !extent[axis])
      return badInput("{0} takes X[,Y,Z], each at least 1, but got '{1}'", option, text);
  return extent;
}

Expected<ByteVector> contentsOf(StringRef path) {
  TRY_ASSIGN(InputFile input, InputFile::open(path));
  return input.bytes().vec();
}

class RunCommand : public Command {
  Help help() const override {
    return {"run", "Run a kernel on the gfx1250 emulator",
            "restep run add.co add --grid 4 --block 64 in:a.bin out:sum.bin:1024 u32:256"};
  }

  void declare(Arguments &arguments) override {
    arguments.option("FILE", file, "A linked gfx1250 code object").required();
    arguments.option("KERNEL", kernel, "The kernel's symbol").required();
    arguments.option("ARG", values,
                     "Its next argument: in:PATH, out:PATH:BYTES or inout:PATH for a buffer, "
                     "i32:, u32:, i64:, u64: or f32: and a number (also i8, u8, i16, u16, f64), "
                     "or bytes:PATH for a structure");
    arguments.option("--stepping", stepping, "The stepping to emulate (default b0)")
        .oneOf({"a0", "b0"});
    arguments.option("--grid", grid, "Workgroups (default 1)").valueName("X[,Y,Z]");
    arguments.option("--block", block, "Work-items in a workgroup (default 32)")
        .valueName("X[,Y,Z]");
    arguments.option("--cluster", cluster, "Workgroups in a cluster (default: as the kernel says)")
        .valueName("X[,Y,Z]");
    arguments.option("--lds", ldsBytes, "Dynamic LDS, beyond what the kernel declares")
        .valueName("BYTES");
    arguments.option("--max-steps", maxSteps, "Stop after N wave instructions (default 10^9)")
        .valueName("N");
    arguments.option("--hazards", hazards, "Whether a hazard ends the run (default fault)")
        .oneOf({"fault", "warn"});
    e5m3.declare(arguments);
    arguments.flag("--trace", trace, "Print each instruction with what it wrote");
  }

  Expected<Status> run() override {
    TRY_ASSIGN(emulator::Launch launch, describeLaunch());
    TRY_ASSIGN(InputFile input, InputFile::open(file));
    Expected<emulator::Module *> module = device.load(input.bytes());
    TRY(within(file, module.takeError()));
    for (const std::string &value : values) {
      Expected<emulator::Argument> argument = parseArgument(value);
      TRY(within("argument '" + value + "'", argument.takeError()));
      launch.arguments.push_back(std::move(*argument));
    }

    Expected<emulator::RunResult> result = device.run(**module, kernel, launch);
    TRY(within(file, result.takeError()));
    llvm::outs().flush();
    for (const emulator::Fault &warning : result->warnings)
      printWarning(file + ": " + warning.failure().forPeople());
    if (result->fault)
      return within(file, makeError(result->fault->failure()));

    TRY(writeOutputs());
    // Standard output may hold a buffer or the trace.
    llvm::errs() << llvm::formatv("ran {0} wave instructions on {1}\n", result->steps,
                                  StringRef(stepping).upper());
    return Status::ok;
  }

  /// No file is replaced until all are written, so a failure leaves each `inout` as it was.
  Error writeOutputs() {
    std::vector<OutputFile> files;
    for (const auto &[path, address] : outputs) {
      TRY_ASSIGN(OutputFile output, OutputFile::create(path));
      TRY(output.write(Image::viewOf(device.bytesAt(address))));
      files.push_back(std::move(output));
    }
    for (OutputFile &output : files)
      TRY(output.commit());
    return Error::success();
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
    launch.maxSteps = maxSteps;
    launch.hazardsAreFaults = hazards == "fault";
    launch.trace = trace ? &llvm::outs() : nullptr;
    return launch;
  }

  Expected<emulator::Argument> parseArgument(StringRef text) {
    auto [kind, rest] = text.split(':');
    for (auto [name, parse] : scalarKinds)
      if (kind == name)
        return parse(rest);

    ByteVector bytes;
    if (kind == "out") {
      auto [path, sizeText] = rest.rsplit(':');
      uint64_t size = 0;
      if (path.empty() || sizeText.getAsInteger(10, size) || size > limits::bufferBytes)
        return badInput("expected out:PATH:BYTES, with at most {0} bytes", limits::bufferBytes);
      bytes.resize(size);
      rest = path;
    } else if (kind == "in" || kind == "inout" || kind == "bytes") {
      TRY_ASSIGN(bytes, contentsOf(rest));
    } else {
      return badInput("expected in:, out:, inout:, bytes:, or a type such as i32: or f32:");
    }
    if (kind == "bytes")
      return emulator::Argument{std::move(bytes)};
    uint64_t address = device.allocate(std::move(bytes));
    if (kind != "in")
      outputs.emplace_back(rest.str(), address);
    return emulator::Argument::of(address);
  }

  std::string file, kernel, grid = "1", block = "32", cluster;
  std::string stepping = "b0", hazards = "fault";
  E5m3Argument e5m3;
  std::vector<std::string> values;
  uint64_t ldsBytes = 0, maxSteps = emulator::defaultMaxSteps;
  bool trace = false;

  emulator::Device device;
  /// Each buffer's file and address.
  std::vector<std::pair<std::string, uint64_t>> outputs;
};

} // namespace

std::unique_ptr<Command> makeRunCommand() { return std::make_unique<RunCommand>(); }

} // namespace restep::cli
