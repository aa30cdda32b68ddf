#include "checker/solver/z3_solver.h"
#include "driver/cost/report.h"
#include "driver/cost/samples.h"
#include "driver/files/paths.h"
#include "driver/report/file_json.h"
#include "driver/report/file_text.h"
#include "frontends/cli/commands.h"
#include "frontends/cli/e5m3_argument.h"
#include "frontends/cli/shared_flags.h"
#include "frontends/cli/side_file.h"
#include "frontends/cli/stage_flags.h"

namespace restep::cli {
namespace {

using Reports = driver::Reports<driver::FileReport>;

class RewriteCommand : public Command {
  Help help() const override {
    return {"rewrite", "Make a file or a whole tree safe on A0",
            "restep rewrite kernels.hsaco -o kernels.a0.hsaco\n"
            "  restep rewrite /opt/rocm --in-place --keep-originals /var/backups/rocm"};
  }

  void declare(Arguments &arguments) override {
    arguments.option("INPUT", request.input, "A file or directory; - is standard input").required();
    Argument to = arguments.option("-o,--output", output, "Where to write; - is standard output")
                      .valueName("OUTPUT");
    arguments.flag("--in-place", view.inPlace, "Replace the files that need fixing").excludes(to);
    arguments.option("--backup", request.backupSuffix, "Keep each original, with this suffix")
        .valueName("SUFFIX")
        .excludes(to);
    arguments
        .option("--keep-originals", request.originalsFolder,
                "Store each original in this folder, for 'restep undo'")
        .valueName("DIR")
        .excludes(to);
    arguments.flag("--delete", request.deleteExtra,
                   "Remove from OUTPUT all that INPUT lacks, even if restep did not put it there");
    Argument fully = arguments.flag("--verify", proves,
                                    "Also use the solver, and write nothing that stays undecided");
    arguments.flag("--no-verify", noVerify, "Do not check the output").excludes(fully);
    arguments
        .option("--layout", layout,
                "relocate puts fixes inline, preserve moves no code, auto (default) tries both")
        .oneOf({"auto", "relocate", "preserve"});
    e5m3.declare(arguments);
    ruleArguments.declare(arguments);
    tree.declare(arguments);
    tree.declareStrict(arguments);
    arguments.option("--address-map", addressMap, "Write old and new code addresses as JSON")
        .valueName("FILE");
    arguments.flag("--all-kernels", view.allKernels, "List the cost of every kernel in every file");
    stages.declare(arguments);
    declareJson(arguments, json);
  }

  Expected<Status> run() override {
    TRY(checkUsage());
    if (!view.inPlace)
      request.output = output;
    if (proves)
      request.solver = &verify::z3Solver();
    TRY_ASSIGN(driver::Options options, chooseOptions());
    TRY_ASSIGN(std::optional<OutputFile> mapFile,
               createSideFile("--address-map", addressMap, {request.input, output}));

    TRY_ASSIGN(Reports reports, driver::rewritePath(request, options, tree.options(json)));
    printDiagnostics(reports.files);
    printReport(reports);
    stages.printTimes();
    if (mapFile && (!reports.isOneFile || reports.status() == Status::ok))
      TRY(writeText(*mapFile,
                    [&](llvm::raw_ostream &out) { report::writeAddressMap(out, reports.files); }));
    return conclude(reports);
  }

  Error checkUsage() const {
    if (output.empty() && !view.inPlace)
      return badInput("say where the result goes, with -o OUTPUT or --in-place");
    if (request.deleteExtra && view.inPlace)
      return badInput("--delete is for a copy of a tree, with -o");
    if (StringRef(request.backupSuffix).contains('/'))
      return badInput("--backup takes a suffix, such as .orig, and not a path");
    return Error::success();
  }

  Expected<driver::Options> chooseOptions() {
    driver::Options options{.rewrite = {.e5m3 = e5m3.reading(), .jobs = tree.jobs()},
                            .verifies = !noVerify,
                            .keepAddresses = !addressMap.empty()};
    options.rewrite.observer = stages.observer();
    TRY(ruleArguments.applyTo(options.rewrite));
    if (!json)
      options.sampleLoops = cost::sampleLoops;
    if (layout != "auto")
      options.rewrite.layout =
          layout == "relocate" ? rewrite::Layout::relocate : rewrite::Layout::preserve;
    return options;
  }

  void printReport(const Reports &reports) const {
    bool stdoutIsTaken = isStandardOutput(output) || isStandardOutput(addressMap);
    llvm::raw_ostream &out = stdoutIsTaken ? llvm::errs() : llvm::outs();
    out.SetBuffered();
    if (json) {
      report::writeRewriteJson(out, reports.files, reports.coverage);
    } else {
      report::printRewrite(out, reports, view);
      cost::printCostSummary(out, reports);
    }
    out.SetUnbuffered();
  }

  driver::RewriteRequest request;
  report::RewriteView view;
  std::string output, addressMap, layout = "auto";
  bool json = false, proves = false, noVerify = false;
  E5m3Argument e5m3;
  RuleArguments ruleArguments;
  TreeArguments tree;
  StageArguments stages;
};

} // namespace

std::unique_ptr<Command> makeRewriteCommand() { return std::make_unique<RewriteCommand>(); }

} // namespace restep::cli
