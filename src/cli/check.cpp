#include "cli/commands.h"
#include "cli/surveying.h"
#include "driver/paths.h"
#include "report/file_json.h"
#include "report/file_text.h"
#include "report/listing.h"

namespace restep::cli {
namespace {

class CheckCommand : public Command {
  Help help() const override {
    return {"check", "Say whether files or whole trees are safe on A0, and if not, why",
            "restep check /opt/rocm --exclude '*.orig'"};
  }

  void declare(Arguments &arguments) override {
    arguments.option("PATH", paths, "Files or directories; - is standard input").required();
    arguments.flag("--sites", sites, "List every instruction that needs a fix");
    ruleArguments.declare(arguments);
    tree.declare(arguments);
    declareJson(arguments, json);
  }

  Expected<Status> run() override {
    driver::Options options{.rewrite = {.jobs = tree.jobs(), .listSites = sites}};
    TRY_ASSIGN(options.rewrite.rules, ruleArguments.rules());
    options.describeSites = report::describeSites;

    driver::Survey<driver::FileReport> survey = driver::checkPaths(paths, options, tree.options());
    printDiagnostics(survey.files);
    if (json)
      report::writeCheckJson(llvm::outs(), survey.files);
    else
      report::printCheck(llvm::outs(), survey);
    return survey.status();
  }

  std::vector<std::string> paths;
  bool sites = false, json = false;
  RuleArguments ruleArguments;
  TreeArguments tree;
};

} // namespace

std::unique_ptr<Command> makeCheckCommand() { return std::make_unique<CheckCommand>(); }

} // namespace restep::cli
