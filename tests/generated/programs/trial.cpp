#include "trial.h"

#include "checker/solver/z3_solver.h"
#include "checker/verify/verify.h"
#include "formats/elf/code_object.h"
#include "generated/kernel_generator.h"
#include "generator.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/BinaryFormat/ELF.h>
#include <llvm/Support/xxhash.h>

#include <filesystem>

namespace restep::testing {
namespace {

using emulator::Stepping;
using Command = std::vector<std::string>;

Command operator+(Command first, const Command &second) {
  llvm::append_range(first, second);
  return first;
}

/// The line of a tool's output that says most, without the folder that it worked in.
std::string causeIn(const Outcome &outcome, StringRef folder) {
  std::string text = outcome.err + outcome.out;
  for (size_t at; (at = text.find(folder)) != std::string::npos;)
    text.erase(at, folder.size());
  for (StringRef line : llvm::split(text, '\n'))
    if (line.contains("error") || line.contains("+0x"))
      return line.trim().str();
  return StringRef(text).split('\n').first.str();
}

class Trial {
public:
  Trial(unsigned seed, const TrialSettings &settings)
      : seed(seed), settings(settings), program(generateProgram(seed)),
        e5m3(seed % 5 == 4 ? E5m3Reading::clamp : E5m3Reading::magnitude) {}

  std::vector<Incident> run() {
    if (std::string problem = prepare(); !problem.empty()) {
      incidents.push_back({Incident::unusable, problem});
    } else {
      std::string relocate = rewrite("relocate"), preserve = rewrite("preserve");
      if (!relocate.empty())
        incidents.push_back(
            {preserve.empty() ? Incident::lostRelocate : Incident::refused, relocate});
      else if (!preserve.empty())
        incidents.push_back({Incident::lostPreserve, preserve});
    }
    if (!incidents.empty())
      keepFiles();
    return incidents;
  }

private:
  Outcome execute(const Command &command) {
    for (StringRef word : command) {
      word.consume_front(folder.path());
      log += word.str() + " ";
    }
    log += "\n";
    Outcome outcome = testing::run(command);
    if (outcome.status != 0)
      log += outcome.out + outcome.err;
    return outcome;
  }

  std::string causeOf(const Outcome &outcome) const { return causeIn(outcome, folder.path()); }

  std::string sourceName() const { return program.isHip ? "k.hip" : "k.cl"; }

  Outcome compile(int64_t bias) {
    Command language =
        program.isHip ? Command{"-xhip",     "--offload-arch=gfx1250", "--offload-device-only",
                                "-nogpuinc", "--no-gpu-bundle-output", "-fhip-emit-relocatable",
                                "-fno-rtti"}
                      : Command{"--target=amdgcn-amd-amdhsa", "-mcpu=gfx1250", "-cl-std=CL2.0",
                                "-cl-no-stdinc"};
    return execute(Command{llvmTool("clang"), "-nogpulib", "-w"} + language + program.compileFlags +
                   Command{"-DBIAS=" + std::to_string(bias), "-c", folder.path(sourceName()), "-o",
                           folder.path("in.o")});
  }

  Outcome link(const std::string &name, const Command &flags) {
    return execute(Command{llvmTool("ld.lld"), "-shared", folder.path(name + ".o"), "-o",
                           folder.path(name + ".co")} +
                   flags);
  }

  /// The bias that makes `words - BIAS` the entry of some function.
  int64_t biasToFunction() {
    Command flags = program.linkFlags;
    std::erase(flags, "--strip-all");
    link("in", flags);
    ByteVector file = readFile(folder.path("in.co"));
    int64_t words = 0;
    std::vector<int64_t> entries;
    for (object::CodeObject object = must(object::CodeObject::parse(file));
         const object::Symbol &symbol : object.symbols) {
      if (symbol.name == "words")
        words = symbol.address;
      if (symbol.type == llvm::ELF::STT_FUNC)
        entries.push_back(symbol.address);
    }
    return (words - entries[seed % entries.size()]) / 4;
  }

  /// Makes in.o and in.co. Returns LLVM's complaint, if it has one.
  std::string build() {
    folder.write(sourceName(), program.source);
    std::string recipe = llvm::join(program.compileFlags + program.linkFlags, " ");
    log = "# " + recipe + "\n";
    std::string cached =
        llvm::formatv("{0}/{1:x-}", settings.cache, llvm::xxh3_64bits(recipe + program.source));
    if (!settings.cache.empty() && std::filesystem::exists(cached + "/in.co")) {
      std::filesystem::copy(cached, folder.path());
      return "";
    }
    // The first bias takes as many bytes to encode as the true one.
    Outcome built = compile(1000);
    if (built.status == 0 && program.usesBias)
      built = compile(biasToFunction());
    if (built.status == 0)
      built = link("in", program.linkFlags);
    if (built.status != 0)
      return causeOf(built);
    if (!settings.cache.empty()) {
      std::filesystem::create_directories(cached);
      for (const char *name : {"in.o", "in.co"})
        std::filesystem::copy(folder.path(name), cached,
                              std::filesystem::copy_options::overwrite_existing);
    }
    return "";
  }

  /// Builds the input and runs it on B0. Returns what is wrong with it.
  std::string prepare() {
    if (std::string complaint = build(); !complaint.empty())
      return complaint;
    Random random(seed);
    data.resize(size_t{program.block} * SourceProgram::wordsPerItem * 4);
    std::ranges::generate(data, [&] { return random.below(256); });
    expected = launch("in.co", Stepping::b0);
    // LLVM 22 leaves out some waits of expert scheduling: before a call, and before a load that
    // overwrites a VALU source. The emulator gives the intended result all the same.
    if (expected.run.fault && expected.run.fault->kind == emulator::FaultKind::expertWait) {
      inputHasHazards = true;
      expected = launch("in.co", Stepping::b0);
    }
    return expected.problem;
  }

  struct Result {
    std::string problem;
    ByteVector stored;
    emulator::RunResult run;
  };

  /// The first hazard that is A0's own, or of a kind that the input does not have.
  std::string newHazardIn(const emulator::RunResult &run) const {
    for (const emulator::Fault &hazard : run.warnings)
      if (!hazard.place.rule.empty() ||
          std::ranges::count(expected.run.warnings, hazard.kind, &emulator::Fault::kind) == 0)
        return hazard.failure().message();
    return "";
  }

  /// `garbage` fills the registers that a kernel finds undefined.
  Result launch(const std::string &name, Stepping stepping, uint32_t garbage = 0) const {
    emulator::Launch launch{.machine = {stepping, e5m3},
                            .block = {program.block, 1, 1},
                            .maxSteps =
                                stepping == Stepping::a0 ? 30 * expected.run.steps : 10'000'000,
                            .hazardsAreFaults = !inputHasHazards};
    launch.onLdsStart = [](const emulator::Extent &, emulator::MutableBytes lds) {
      for (uint32_t offset = 0; offset < lds.size(); offset += 4)
        store(&lds[offset], offset * 0x9e3779b9U);
    };
    if (garbage)
      launch.onWaveStart = [&](const emulator::WaveId &, emulator::Wave &wave) {
        for (emulator::Lanes &lanes : llvm::drop_begin(wave.vgprs))
          lanes.fill(garbage);
      };
    try {
      Emulation result = emulate(readFile(folder.path(name)), {data}, launch);
      // Past the program's own array, LLVM may keep function pointers, which a later link moves.
      constexpr size_t ownBytesPerItem = 64;
      result.lds.resize(std::min(result.lds.size(), ownBytesPerItem * program.block));
      llvm::append_range(result.lds, result.buffers[0]);
      return {result.error(), result.lds, result};
    } catch (const std::runtime_error &refusal) {
      return {refusal.what()};
    }
  }

  /// Rewrites in one layout and checks the output. Returns the cause of a refusal.
  std::string rewrite(const std::string &layout) {
    std::string suffix = program.rewriteBeforeLinking ? ".o" : ".co";
    std::string input = folder.path("in" + suffix), output = folder.path(layout + suffix);
    Command shared = {"-j1", "--e5m3", e5m3 == E5m3Reading::clamp ? "clamp" : "magnitude"};
    Command command =
        Command{settings.restep, "rewrite", input, "-o", output, "--layout", layout} + shared;
    // The verifier must not hide the rewriter's faults: each is counted on its own.
    for (const char *flag : {"--no-verify", seed % 4 == 3 ? "--cautious" : nullptr})
      if (flag && StringRef(settings.help).contains(flag))
        command.push_back(flag);
    Outcome rewritten = execute(command);
    if (rewritten.status == static_cast<int>(Status::refused))
      return causeOf(rewritten);
    if (rewritten.status == 0 && program.rewriteBeforeLinking)
      rewritten = link(layout, program.linkFlags);

    Result found = rewritten.status == 0 ? launch(layout + ".co", Stepping::a0)
                                         : Result{"failed: " + causeOf(rewritten)};
    if (found.problem.empty())
      found.problem = newHazardIn(found.run);
    if (found.problem.empty() && found.stored != expected.stored)
      found.problem = "it stores other values";
    // In this process, so that the solver meets each shape once.
    verify::Result verified;
    if (rewritten.status == 0)
      verified = must(verify::verifyObject(readFile(input), readFile(output),
                                           {.e5m3 = e5m3, .solver = &verify::z3Solver()}));
    if (!found.problem.empty() &&
        launch("in.co", Stepping::b0, 0x12345678).stored != expected.stored)
      incidents.push_back({Incident::unusable, "its result depends on undefined registers"});
    else if (!found.problem.empty())
      incidents.push_back(
          {Incident::wrongOutput, llvm::formatv("{0}: {1} (verify says {2})", layout, found.problem,
                                                nameOf(verified.verdict))});
    else if (verified.verdict != verify::Verdict::same)
      incidents.push_back({verified.verdict == verify::Verdict::undecided ? Incident::undecided
                                                                          : Incident::falseDiffers,
                           layout + ": " + verified.findings.front().message()});
    return "";
  }

  void keepFiles() {
    for (const Incident &incident : incidents)
      log += "# " + incident.cause + "\n";
    log += llvm::formatv("restep run in.co k --block {0} inout:data\n", program.block);
    folder.write("data", data);
    folder.write("log", log);
    std::string kept = settings.keepIn + "/" + std::to_string(seed);
    std::filesystem::remove_all(kept);
    std::filesystem::create_directories(kept);
    std::filesystem::copy(folder.path(), kept);
  }

  unsigned seed;
  const TrialSettings &settings;
  SourceProgram program;
  E5m3Reading e5m3;
  TempDir folder;
  std::string log;
  ByteVector data;
  Result expected;
  bool inputHasHazards = false;
  std::vector<Incident> incidents;
};

} // namespace

std::vector<Incident> tryProgram(unsigned seed, const TrialSettings &settings) {
  return Trial(seed, settings).run();
}

} // namespace restep::testing
