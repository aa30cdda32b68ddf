#include "compile/toolchain/build.h"
#include "driver/checked/checked.h"
#include "driver/report/kernels.h"
#include "frontends/cli/commands.h"
#include "support/output_file.h"
#include "support/text.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>

namespace restep::cli {
namespace {

/// Prints what a tool said, which quotes the source.
void printLines(llvm::raw_ostream &out, std::string text) {
  std::ranges::replace(text, '\t', ' ');
  if (!text.empty())
    for (StringRef line : llvm::split(StringRef(text).rtrim('\n'), '\n'))
      out << printable(line) + "\n";
}

class BuildCommand : public Command {
  Help help() const override {
    return {"build", "Compile LLVM IR, assembly, OpenCL C or HIP",
            "restep build kernel.cl --gpu gfx1250 --stepping a0 --explain -o kernel.co"};
  }

  void declare(Arguments &arguments) override {
    arguments.option("SOURCE", request.path, "A .ll, .bc, .s, .cl or .hip file").required();
    arguments.verbatim("FLAGS", request.clangFlags, "More flags for clang, after --");
    arguments.option("-o,--output", output, "Where to write").valueName("FILE").required();
    arguments.option("--gpu", gpu, "From gfx600 to gfx1251, or a target ID such as gfx90a:xnack+")
        .valueName("NAME")
        .required();
    arguments.option("--triple", triple, "Default: the IR's own, or amdgcn-amd-amdhsa")
        .valueName("TRIPLE");
    arguments.option("--stepping", stepping, "With a0, end with the rewrite").oneOf({"a0", "b0"});
    arguments.option("--emit", emit, "Default: exe, a linked code object")
        .oneOf({"exe", "obj", "asm", "llvm"});
    arguments.option("--private", request.place, "Where private arrays go")
        .oneOf({"auto", "lds", "scratch"});
    arguments.option("--mattr", features, "Target features, as in +cumode,-xnack")
        .valueName("LIST");
    arguments.option("-O", request.level, "Optimisation level, 0 to 3 (default 2)");
    arguments.option("-I", request.includeFolders, "Look for included files here").valueName("DIR");
    arguments.option("-D", request.macros, "Define a macro").valueName("NAME[=VALUE]");
    arguments.option("-x,--language", request.language, "Default: by the suffix")
        .oneOf(toolchain::languages);
    arguments.flag("--explain", request.explain,
                   "Say where each array went and why, and each function's bounds");
    arguments.flag("--compare-stock", compareStock,
                   "Show each kernel's resources beside stock LLVM's");
  }

  Expected<Status> run() override {
    TRY_ASSIGN(request.target, toolchain::parseTarget(gpu, triple, features));
    TRY(checkOptions());
    std::string messages;
    toolchain::Build build(request, messages);
    Expected<std::string> product = make(build);
    printLines(llvm::errs(), messages);
    if (!product)
      return product.takeError();

    llvm::raw_ostream &out = isStandardOutput(output) ? llvm::errs() : llvm::outs();
    if (request.explain)
      printLines(out, build.remarks());
    if (compareStock)
      TRY(compare(build, *product, out));
    TRY_ASSIGN(Image image, forStepping(asBytes(*product)));
    TRY(writeFile(output, image));
    return Status::ok;
  }

  /// The image refers to `product`.
  Expected<Image> forStepping(Bytes product) const {
    Image unchanged = Image::viewOf(product);
    if (stepping != "a0")
      return unchanged;
    Expected<driver::Checked> rewritten = driver::rewriteChecked(product, {});
    if (!rewritten)
      return within(request.path, rewritten.takeError());
    for (const std::string &warning : rewritten->findings.warnings)
      printWarning(request.path + ": " + warning);
    return std::move(rewritten->output).value_or(std::move(unchanged));
  }

  bool emitsText() const { return emit == "asm" || emit == "llvm"; }

  Error checkOptions() const {
    if (request.level > 3)
      return badInput("-O takes 0, 1, 2 or 3");
    if (stepping == "a0" && request.target.processor != "gfx1250")
      return badInput("--stepping a0 is for gfx1250, not {0}", request.target.processor);
    if (stepping == "a0" && emitsText())
      return badInput("--stepping a0 rewrites machine code, so it needs --emit exe or obj");
    if (llvm::sys::fs::equivalent(request.path, output))
      return badInput("{0}: the output would overwrite the source", output);
    return Error::success();
  }

  Expected<std::string> make(toolchain::Build &build) const {
    TRY(build.prepare());
    TRY_ASSIGN(std::string compiled, build.compile(emit));
    return emit == "exe" ? build.link(compiled) : compiled;
  }

  Error compare(toolchain::Build &build, std::string object, llvm::raw_ostream &out) const {
    if (emitsText()) {
      TRY_ASSIGN(object, build.compile("obj"));
    }
    TRY_ASSIGN(inspect::ObjectSummary ours, inspect::summarise(asBytes(object)));
    inspect::ObjectSummary stock;
    if (Expected<std::string> theirs = build.compileStock()) {
      TRY_ASSIGN(stock, inspect::summarise(asBytes(*theirs)));
    } else {
      out << "stock LLVM fails: " << printable(takeFailure(theirs.takeError()).message()) << "\n";
    }
    report::printBesideStock(out, ours, stock);
    return Error::success();
  }

  toolchain::Request request;
  std::string output, gpu, triple, features, stepping = "b0", emit = "exe";
  bool compareStock = false;
};

} // namespace

std::unique_ptr<Command> makeBuildCommand() { return std::make_unique<BuildCommand>(); }

} // namespace restep::cli
