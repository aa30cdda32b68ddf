#include "compile/toolchain/assemble.h"
#include "driver/files/paths.h"
#include "driver/report/file_json.h"
#include "driver/report/file_text.h"
#include "driver/report/listing.h"
#include "frontends/cli/commands.h"
#include "frontends/cli/shared_flags.h"

namespace restep::cli {
namespace {

class CheckCommand : public Command {
  Help help() const override {
    return {"check", "Say whether files or whole trees are safe on A0, and if not, why",
            "restep check /opt/rocm --strict"};
  }

  void declare(Arguments &arguments) override {
    arguments.option("PATH", paths, "Files, also of assembly, or directories; - is standard input")
        .required();
    arguments.flag("--sites", sites,
                   "List every instruction that needs a fix, with its source line");
    ruleArguments.declare(arguments);
    tree.declare(arguments);
    tree.declareStrict(arguments);
    declareJson(arguments, json);
  }

  Expected<Status> run() override {
    driver::Options options{.rewrite = {.jobs = tree.jobs(), .listSites = sites}};
    TRY(ruleArguments.applyTo(options.rewrite));
    options.describeSites = report::describeSites;
    options.assemble = toolchain::assembleWithLines;

    driver::Reports<driver::FileReport> reports =
        driver::checkPaths(paths, options, tree.options(json));
    printDiagnostics(reports.files);
    if (json)
      report::writeCheckJson(llvm::outs(), reports.files, reports.coverage);
    else
      report::printCheck(llvm::outs(), reports);
    return conclude(reports);
  }

  std::vector<std::string> paths;
  bool sites = false, json = false;
  RuleArguments ruleArguments;
  TreeArguments tree;
};

} // namespace

std::unique_ptr<Command> makeCheckCommand() { return std::make_unique<CheckCommand>(); }

} // namespace restep::cli
