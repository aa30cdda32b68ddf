#include "driver/report/table.h"
#include "frontends/cli/commands.h"
#include "frontends/hook/child.h"
#include "frontends/hook/journal.h"
#include "frontends/hook/settings.h"
#include "frontends/hook/setup.h"
#include "support/input_file.h"

#include <llvm/Support/Errno.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/FileUtilities.h>

#include <fcntl.h>

namespace restep::cli {
namespace {

namespace fs = llvm::sys::fs;
using hook::Outcome;

/// Empties the file, and tells the hook where it is from any working directory.
Error startJournal(const char *variable, StringRef path) {
  llvm::SmallString<128> absolute = path;
  TRY(llvm::errorCodeToError(fs::make_absolute(absolute)));
  // It stays open until we exit, or the reader of a named pipe would see its end too soon.
  if (open(absolute.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666) < 0)
    return systemError(path, "write");
  setenv(variable, absolute.c_str(), /*replace=*/1);
  return Error::success();
}

Error setUpHook(const hook::Settings &settings) {
  if (!settings.errors.empty())
    return badInput("{0}", settings.errors.front());
  TRY_ASSIGN(std::string library, hook::findLibrary());
  TRY_ASSIGN(auto variables, hook::environmentFor(library));
  for (const auto &[name, value] : variables)
    setenv(name.c_str(), value.c_str(), /*replace=*/1);
  return Error::success();
}

std::string summaryOf(const hook::Tally &tally, const hook::Settings &settings) {
  if (tally.processes == 0)
    return !settings.disabledBy.empty()
               ? "the hook never ran: " + settings.disabledBy + " turns it off"
           : !tally.gaps.empty()
               ? "the hook never ran: " + tally.gaps.front()
               : "the hook never ran: no process started ROCr, or ROCr did not load it; "
                 "see 'restep exec -- restep doctor'";
  std::string text = report::counted(tally.count(Outcome::rewritten), "object") + " rewritten";
  auto add = [&](uint64_t count, const char *what) {
    text += count ? ", " + report::number(count) + what : "";
  };
  add(tally.count(Outcome::safe), " already safe");
  add(tally.count(Outcome::refused), " refused");
  add(tally.count(Outcome::forwarded), " not for an A0");
  add(tally.failedLoads, " rejected by ROCr");
  return llvm::formatv("{0} ({1} in {2} process{3})", text, report::counted(tally.loads, "load"),
                       report::number(tally.processes), tally.processes == 1 ? "" : "es");
}

Status judgeStrictly(const hook::Tally &tally) {
  constexpr size_t mostShown = 10;
  auto say = [](const std::string &text) { printFailure({.cause = text, .context = "--strict"}); };
  llvm::for_each(ArrayRef(tally.gaps).take_front(mostShown), say);
  if (tally.gaps.size() > mostShown)
    say("and " + report::number(tally.gaps.size() - mostShown) + " more; see --report");
  if (tally.loads == 0)
    say("no load went through the hook");
  if (!tally.gaps.empty() || tally.loads == 0)
    return Status::finding;
  say("no gap was seen; a process that drops HSA_TOOLS_LIB or RESTEP_EXEC_TALLY, runs in another "
      "container or host, or outlives the program cannot be seen");
  return Status::ok;
}

class ExecCommand : public Command {
  Help help() const override {
    return {"exec", "Run a program, and rewrite its GPU code as it is loaded",
            "restep exec --require-hook -- python3 train.py"};
  }

  void declare(Arguments &arguments) override {
    arguments.flag("--require-hook", requireHook,
                   "Exit with 1 if the program succeeds but no load went through the hook");
    arguments.flag("--strict", strict,
                   "Like --require-hook, but also if a load was refused, RESTEP_STEPPING overrode "
                   "an A0, or a process is seen to have turned the hook off");
    arguments.flag("--only-restep", onlyRestep, "Keep ROCr from running AMD's translator as well");
    arguments.option("--report", reportPath, "Log each load as a line of JSON, as it happens")
        .valueName("FILE");
    arguments.verbatim("COMMAND", command, "The program and its arguments, after --");
  }

  Expected<Status> run() override {
    if (command.empty())
      return badInput("no program to run; use 'restep exec -- COMMAND...'");
    if (onlyRestep) {
      hook::turnOffOtherTranslators();
      setenv(hook::switchVariable, "on", /*replace=*/1);
    }
    hook::Settings settings = hook::Settings::fromEnvironment();
    TRY(setUpHook(settings));
    if (!reportPath.empty())
      TRY(startJournal(hook::reportVariable, reportPath));

    hook::Tally tally;
    TRY_ASSIGN(hook::Ending ending, runCounting(tally));
    if (ending.startError) {
      printFailure({.cause = "cannot run: " + llvm::sys::StrError(ending.startError),
                    .context = command[0]});
      return static_cast<Status>(ending.startError == ENOENT ? 127 : 126); // As a shell does.
    }
    printFailure({.cause = summaryOf(tally, settings)});
    if (ending.signal)
      hook::dieBy(ending.signal);
    Status coverage = strict ? judgeStrictly(tally) : Status::ok;
    if (ending.status == 0 && requireHook && !strict && tally.loads == 0)
      return makeError({Status::finding, "--require-hook: no load went through the hook"});
    return ending.status ? static_cast<Status>(ending.status) : coverage;
  }

  /// The count has a file of its own, since the user's report may be a pipe or a terminal.
  Expected<hook::Ending> runCounting(hook::Tally &tally) {
    llvm::SmallString<128> path;
    if (std::error_code error = fs::createTemporaryFile("restep-exec", "jsonl", path))
      return badInput("cannot create a temporary file: {0}; set TMPDIR", error.message());
    llvm::FileRemover remover(path);
    TRY(startJournal(hook::tallyVariable, path));
    hook::Ending ending = hook::runChild(command);
    if (Expected<InputFile> journal = InputFile::open(path))
      tally = hook::Tally::of(asText(journal->bytes()));
    else
      printWarning("the loads cannot be counted: " + takeFailure(journal.takeError()).message());
    return ending;
  }

  bool requireHook = false, strict = false, onlyRestep = false;
  std::string reportPath;
  std::vector<std::string> command;
};

} // namespace

std::unique_ptr<Command> makeExecCommand() { return std::make_unique<ExecCommand>(); }

} // namespace restep::cli
