#include "driver/cost/report.h"
#include "frontends/cli/commands.h"
#include "frontends/cli/shared_flags.h"
#include "support/memory_gate.h"

namespace restep::cli {
namespace {

using cost::FileLoops;
using cost::ObjectLoops;

class CostCommand : public Command {
  Help help() const override {
    return {"cost", "List what a rewrite costs each loop, in modelled cycles",
            "restep cost kernels.hsaco\n"
            "  restep cost lib lib.a0 --json"};
  }

  void declare(Arguments &arguments) override {
    arguments.option("INPUT", input, "The original file or directory").required();
    arguments.option("OUTPUT", output, "The rewritten one (default: rewrite INPUT in memory)");
    arguments.flag("--all", all, "List every loop, and not just the worst");
    tree.declare(arguments);
    declareJson(arguments, json);
  }

  Expected<Status> run() override {
    MemoryGate gate;
    auto model = [&](const driver::Input &before, Bytes after, unsigned jobs) {
      FileLoops file;
      file.objects = driver::compareObjects<ObjectLoops>(
          file, before, after, {jobs, &gate},
          [](const containers::FoundObject &object, Bytes rewritten) -> Expected<ObjectLoops> {
            TRY_ASSIGN(driver::Comparison comparison, driver::compareObject(object, rewritten, {}));
            return cost::modelLoops(comparison);
          });
      return file;
    };
    auto rewriteAndModel = [&](const driver::Input &before, Bytes, unsigned jobs) {
      driver::RewrittenFile file = driver::rewriteBytes(
          before, {.rewrite = {.jobs = jobs}, .verifies = false, .gate = &gate});
      if (!file.report.failures.empty())
        return FileLoops{file.report};
      return file.output ? model(before, file.output->toBytes(jobs), jobs)
                         : model(before, before.bytes, jobs);
    };
    TRY_ASSIGN(driver::Reports<FileLoops> reports,
               output.empty() ? driver::compareFiles<FileLoops>(input, input, tree.jobs(),
                                                                tree.options(), rewriteAndModel)
                              : driver::compareFiles<FileLoops>(input, output, tree.jobs(),
                                                                tree.options(), model));
    for (const FileLoops &file : reports.files)
      llvm::for_each(file.failures, printFailure);
    if (json)
      cost::writeLoopsJson(llvm::outs(), reports);
    else
      cost::printLoops(llvm::outs(), reports, all);
    return reports.status();
  }

  std::string input, output;
  bool all = false, json = false;
  TreeArguments tree;
};

} // namespace

std::unique_ptr<Command> makeCostCommand() { return std::make_unique<CostCommand>(); }

} // namespace restep::cli
