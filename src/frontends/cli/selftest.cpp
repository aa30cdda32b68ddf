#include "driver/device/selftest/selftest.h"
#include "frontends/cli/board_arguments.h"
#include "frontends/cli/commands.h"
#include "frontends/cli/e5m3_argument.h"
#include "frontends/hook/settings.h"
#include "frontends/hook/setup.h"

namespace restep::cli {
namespace {

namespace selftest = device::selftest;

class SelftestCommand : public Command {
  Help help() const override {
    return {"selftest", "Find which errata this GPU has, and whether each fix holds on it",
            "restep selftest --json > board.json"};
  }

  void declare(Arguments &arguments) override {
    arguments.option("PROBE", settings.only, "Run only the probes of these names or rules");
    arguments.option("--emulate", stepping, "Run on the emulator as this stepping, not on a GPU")
        .oneOf({"a0", "b0"});
    arguments.flag("--risky", settings.risky,
                   "Also run the originals that can hang or fault a GPU");
    arguments.option("--repeat", settings.repeats,
                     "Launches of each timing probe (default: what fits in a second, up to 32)");
    board.declare(arguments);
    e5m3.declare(arguments);
    arguments.flag("--json", asJson, "Print the results as JSON, for a bug report");
  }

  Expected<Status> run() override {
    settings.e5m3 = e5m3.reading();
    if (stepping.empty()) {
      TRY(prepareForBoard());
    } else {
      if (board.anyGiven())
        return badInput("--rocr and --timeout are for a GPU, not for --emulate");
      settings.emulated = stepping == "a0" ? emulator::Stepping::a0 : emulator::Stepping::b0;
    }
    TRY_ASSIGN(selftest::Report report, selftest::runSelftest(settings));
    if (asJson)
      selftest::writeReportJson(llvm::outs(), report, RESTEP_VERSION);
    else
      selftest::printReport(llvm::outs(), report);
    return report.status();
  }

  Error prepareForBoard() {
    TRY_ASSIGN(settings.timeLimit, board.timeLimit());
    settings.rocrPath = board.rocrPath();
    settings.announce = [](StringRef probe) {
      printWarning("running " + probe.str() + ", which can hang or fault the GPU");
    };
    // Each form has to reach the GPU as it is.
    hook::turnOffOtherTranslators();
    setenv(hook::switchVariable, "off", /*replace=*/1);
    return Error::success();
  }

  selftest::Settings settings;
  std::string stepping;
  BoardArguments board{"10"};
  E5m3Argument e5m3;
  bool asJson = false;
};

} // namespace

std::unique_ptr<Command> makeSelftestCommand() { return std::make_unique<SelftestCommand>(); }

} // namespace restep::cli
