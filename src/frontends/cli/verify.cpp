#include "checker/solver/z3_solver.h"
#include "driver/report/file_json.h"
#include "driver/report/file_text.h"
#include "frontends/cli/commands.h"
#include "frontends/cli/e5m3_argument.h"
#include "frontends/cli/shared_flags.h"

namespace restep::cli {
namespace {

class VerifyCommand : public Command {
  Help help() const override {
    return {"verify", "Check that OUTPUT does on A0 what INPUT does on B0",
            "restep verify kernels.hsaco kernels.a0.hsaco"};
  }

  void declare(Arguments &arguments) override {
    arguments.option("INPUT", input, "The original file or directory").required();
    arguments.option("OUTPUT", output, "The rewritten one").required();
    e5m3.declare(arguments);
    tree.declare(arguments);
    tree.declareStrict(arguments);
    declareJson(arguments, json);
  }

  Expected<Status> run() override {
    TRY_ASSIGN(driver::Reports<driver::VerifiedFile> reports,
               driver::verifyPaths(input, output,
                                   {e5m3.reading(), tree.jobs(), &verify::z3Solver()},
                                   tree.options(json)));
    // A difference is a result, and so is in the report.
    for (const driver::VerifiedFile &file : reports.files)
      for (const Failure &failure : file.failures)
        if (failure.status != Status::finding)
          printFailure(failure);
    if (json)
      report::writeVerifyJson(llvm::outs(), reports.files, reports.coverage);
    else
      report::printVerify(llvm::outs(), reports);
    return conclude(reports);
  }

  std::string input, output;
  bool json = false;
  E5m3Argument e5m3;
  TreeArguments tree;
};

} // namespace

std::unique_ptr<Command> makeVerifyCommand() { return std::make_unique<VerifyCommand>(); }

} // namespace restep::cli
