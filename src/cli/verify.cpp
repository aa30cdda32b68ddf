#include "cli/commands.h"
#include "cli/e5m3_argument.h"
#include "cli/surveying.h"
#include "report/file_json.h"
#include "report/file_text.h"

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
    declareJson(arguments, json);
  }

  Expected<Status> run() override {
    TRY_ASSIGN(driver::Survey<driver::VerifiedFile> survey,
               driver::verifyPaths(input, output, {e5m3.reading(), tree.jobs()}, tree.options()));
    // A difference is a result, and so is in the report.
    for (const driver::VerifiedFile &file : survey.files)
      for (const Failure &failure : file.failures)
        if (failure.status != Status::finding)
          printFailure(failure);
    if (json)
      report::writeVerifyJson(llvm::outs(), survey.files);
    else
      report::printVerify(llvm::outs(), survey);
    return survey.status();
  }

  std::string input, output;
  bool json = false;
  E5m3Argument e5m3;
  TreeArguments tree;
};

} // namespace

std::unique_ptr<Command> makeVerifyCommand() { return std::make_unique<VerifyCommand>(); }

} // namespace restep::cli
