#include "driver/diff/diff.h"

#include "frontends/cli/commands.h"
#include "frontends/cli/e5m3_argument.h"
#include "frontends/cli/shared_flags.h"
#include "frontends/cli/side_file.h"
#include "support/memory_gate.h"
#include "support/text.h"

namespace restep::cli {
namespace {

using report::FileDiff;
using report::ObjectDiff;
using Reports = driver::Reports<FileDiff>;

bool wantsColour() {
  const char *noColour = getenv("NO_COLOR"), *terminal = getenv("TERM");
  return llvm::outs().is_displayed() && (!noColour || !*noColour) &&
         (!terminal || StringRef(terminal) != "dumb");
}

class DiffCommand : public Command {
  Help help() const override {
    return {"diff", "Show what a rewrite changed, as old and new disassembly",
            "restep diff kernels.hsaco kernels.a0.hsaco --rule ds-2addr\n"
            "  restep diff lib lib.a0 --html report.html"};
  }

  void declare(Arguments &arguments) override {
    arguments.option("INPUT", input, "The original file or directory").required();
    arguments.option("OUTPUT", output, "The rewritten one").required();
    arguments.option("--kernel", filter.kernel, "Only this function: a symbol, C++ name or pattern")
        .valueName("NAME");
    arguments.option("--rule", rule, "Only the changes of this rule").valueName("RULE");
    arguments.option("--html", page, "Write one self-contained page, with the verifier's verdict")
        .valueName("FILE");
    arguments.flag("--no-verify", noVerify, "Leave the verdict out of the page, which is quicker");
    e5m3.declare(arguments);
    tree.declare(arguments);
  }

  Expected<Status> run() override {
    if (!rule.empty()) {
      TRY_ASSIGN(filter.rule, parseRule(rule));
    }
    TRY_ASSIGN(std::optional<OutputFile> pageFile, createSideFile("--html", page, {input, output}));

    filter.loops = pageFile.has_value();
    TRY_ASSIGN(Reports reports, compare());
    for (const FileDiff &file : reports.files)
      llvm::for_each(file.failures, printFailure);
    if (reports.isOneFile && reports.status() != Status::ok)
      return reports.status();
    TRY(checkKernelExists(reports));
    warnOfVerdict(reports);

    if (!pageFile) {
      report::printDiff(llvm::outs(), reports, wantsColour());
      return reports.status();
    }
    TRY(writeText(*pageFile, [&](llvm::raw_ostream &out) {
      report::writeDiffPage(out, reports, input, output);
    }));
    if (!isStandardOutput(page))
      llvm::outs() << "wrote " << printable(page) << '\n';
    return reports.status();
  }

  /// The exit status says only whether the files could be compared.
  static void warnOfVerdict(const Reports &reports) {
    auto any = [&](verify::Verdict verdict) {
      return llvm::any_of(reports.files, [&](const FileDiff &file) {
        return llvm::any_of(file.objects, [&](const ObjectDiff &object) {
          return object.verified && object.verified->verdict == verdict;
        });
      });
    };
    if (any(verify::Verdict::differs))
      printWarning("the verifier found a difference; 'restep verify' says where");
    else if (any(verify::Verdict::undecided))
      printWarning("the verifier could not decide; 'restep verify' says where");
  }

  Expected<Reports> compare() {
    std::optional<E5m3Reading> verifyAs;
    if (!page.empty() && !noVerify)
      verifyAs = e5m3.reading();
    auto describe = [&](const containers::FoundObject &object,
                        Bytes after) -> Expected<ObjectDiff> {
      TRY_ASSIGN(driver::Comparison comparison, driver::compareObject(object, after, verifyAs));
      return report::describeChanges(std::move(comparison), filter);
    };
    MemoryGate gate;
    return driver::compareFiles<FileDiff>(
        input, output, tree.jobs(), tree.options(),
        [&](const driver::Input &before, Bytes after, unsigned jobs) {
          FileDiff file;
          file.objects =
              driver::compareObjects<ObjectDiff>(file, before, after, {jobs, &gate}, describe);
          return file;
        });
  }

  Error checkKernelExists(const Reports &reports) const {
    for (const FileDiff &file : reports.files)
      if (llvm::any_of(file.objects, [](const ObjectDiff &object) { return object.hasKernel; }))
        return Error::success();
    if (filter.kernel.empty())
      return Error::success();
    return within(input,
                  badInput("there is no kernel '{0}'; 'restep inspect' lists them", filter.kernel));
  }

  std::string input, output, rule, page;
  report::DiffFilter filter;
  bool noVerify = false;
  E5m3Argument e5m3;
  TreeArguments tree;
};

} // namespace

std::unique_ptr<Command> makeDiffCommand() { return std::make_unique<DiffCommand>(); }

} // namespace restep::cli
