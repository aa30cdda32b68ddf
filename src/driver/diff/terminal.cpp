#include "driver/diff/diff.h"
#include "driver/report/summary.h"
#include "driver/report/table.h"
#include "support/text.h"

namespace restep::report {
namespace {

constexpr StringRef plain = "", bold = "1", red = "31", green = "32", cyan = "36";

class Printer {
public:
  Printer(llvm::raw_ostream &out, bool colour) : out(out), colour(colour) {}

  void print(StringRef path, const ObjectDiff &object) {
    if (!object.functions.empty())
      line(bold, "==== " + placeOf(path, object.location));
    for (const FunctionDiff &function : object.functions) {
      line(bold, functionName(function.name, function.address));
      line(plain, "  " + costOf(function.cost));
      for (const Hunk &hunk : function.hunks)
        print(function, hunk);
      out << '\n';
      changes += function.hunks.size();
      ++functions;
      sites += totalOf(function.counts);
      instructions += function.cost.instructions;
    }
  }

  size_t changes = 0, functions = 0, sites = 0;
  int64_t instructions = 0;

private:
  static std::string costOf(const rewrite::FunctionCost &cost) {
    std::string text =
        signedNumber(cost.instructions) + " instructions, " + signedNumber(cost.bytes) + " bytes";
    for (auto [name, change] : {std::pair("VGPRs", cost.vgprs),
                                {"SGPRs", cost.sgprs},
                                {"scratch bytes", cost.scratchBytes},
                                {"waves per SIMD", cost.waves}})
      if (change.before != change.after)
        text += llvm::formatv(", {0} {1} -> {2}", name, change.before, change.after);
    return text;
  }

  void print(const FunctionDiff &function, const Hunk &hunk) {
    line(cyan, llvm::formatv("@@ +{0:x} {1}{2}{3}", hunk.address - function.address,
                             hunk.rule.empty() ? "wait or jump" : hunk.rule,
                             hunk.source.empty() ? "" : " at ", printable(hunk.source))
                   .str());
    print(plain, ' ', hunk.leading);
    print(red, '-', hunk.removed);
    print(green, '+', hunk.added);
    print(plain, ' ', hunk.trailing);
  }

  void print(StringRef style, char mark, ArrayRef<Line> lines) {
    for (const Line &each : lines)
      line(style, llvm::formatv("{0} {1,8:x-}  {2}", mark, each.address, each.text).str());
  }

  void line(StringRef style, StringRef text) {
    if (colour && !style.empty())
      out << "\033[" << style << 'm' << text << "\033[0m\n";
    else
      out << text << '\n';
  }

  llvm::raw_ostream &out;
  bool colour;
};

} // namespace

void printDiff(llvm::raw_ostream &out, const driver::Reports<FileDiff> &reports, bool colour) {
  Printer printer(out, colour);
  for (const FileDiff &file : reports.files)
    for (const ObjectDiff &object : file.objects)
      printer.print(file.path, object);
  if (printer.functions)
    out << counted(printer.sites, "site") << " fixed; these functions have "
        << signedNumber(printer.instructions) << " instructions\n"
        << counted(printer.changes, "change") << " in " << counted(printer.functions, "function")
        << '\n';
  else if (reports.status() == Status::ok)
    out << "no changes to show\n";
}

} // namespace restep::report
