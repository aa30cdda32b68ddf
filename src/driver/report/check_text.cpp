#include "driver/report/file_text.h"
#include "driver/report/summary.h"
#include "driver/report/table.h"
#include "support/text.h"

#include <llvm/ADT/MapVector.h>

namespace restep::report {
namespace {

using driver::FileReport;
using driver::ObjectReport;
using rules::Consequence;
using enum Table::Align;

std::string inWords(StringRef name) {
  std::string words = name.str();
  llvm::replace(words, '-', ' ');
  return words;
}

/// As a compiler would, so that an editor can go to each.
void printDiagnostics(llvm::raw_ostream &out, const FileReport &file, const ObjectReport &object) {
  for (auto [site, text] : llvm::zip(object.findings.sites, object.siteTexts)) {
    const rules::RuleInfo &rule = rules::infoOf(site.rule);
    // A line table has only the last part of a path.
    std::string place = text.source.empty()
                            ? file.path
                            : file.path.substr(0, file.path.rfind('/') + 1) + text.source;
    out << printable(place) << ": " << rule.name << ": " << rule.reason << '\n';
    if (!text.instruction.empty())
      out << "    " << text.instruction << '\n';
  }
}

void printSites(llvm::raw_ostream &out, const FileReport &file, const ObjectReport &object) {
  const rewrite::Findings &findings = object.findings;
  if (findings.sites.empty())
    return;
  if (file.isAssembly)
    return printDiagnostics(out, file, object);
  out << placeOf(file.path, object.location) << '\n';
  std::optional<uint32_t> shown;
  for (auto [index, site] : llvm::enumerate(findings.sites)) {
    const rewrite::FunctionSites &function = findings.functions[site.function];
    if (std::exchange(shown, site.function) != site.function)
      out << "  " << functionName(function.name, function.address) << '\n';
    const driver::SiteText &text = object.siteTexts[index];
    out << llvm::formatv("    +{0,-8:x} {1,-18} {2}{3}{4}\n", site.address - function.address,
                         rules::nameOf(site.rule), text.instruction,
                         text.source.empty() ? "" : "  ; ", printable(text.source));
  }
  out << '\n';
}

std::string contentsOf(const FileReport &file) {
  size_t kernels = 0;
  for (const ObjectReport &object : file.objects)
    kernels += object.findings.kernelCount;
  std::string text = counted(kernels, "kernel");
  if (file.objects.size() > 1)
    text += " in " + counted(file.objects.size(), "gfx1250 object");
  return text;
}

std::string breakdown(const rewrite::SiteCounts &counts) {
  uint64_t precautions = totalOf(counts, Consequence::precaution);
  if (precautions == totalOf(counts))
    return counted(precautions, "site") + ", only as a precaution";
  return counted(totalOf(counts), "site") + ", of which " + number(totalOf(counts) - precautions) +
         " can give a wrong result, hang or fault";
}

/// One line for each way in which earlier runs made the files.
void printProvenance(llvm::raw_ostream &out, const driver::Reports<FileReport> &reports) {
  llvm::MapVector<std::string, size_t, std::map<std::string, unsigned>> objects;
  for (const FileReport &file : reports.files) {
    for (const ObjectReport &object : file.objects) {
      for (const object::Provenance &past : object.provenance) {
        std::string how =
            llvm::formatv("by restep {0} with rule set {1}", past.version, past.ruleSet);
        if (!past.options.empty())
          how += " and " + past.options;
        if (reports.isOneFile && file.objects.size() == 1 && !past.inputHash.empty())
          how += ", from " + past.inputHash;
        ++objects[how];
      }
    }
  }
  for (const auto &[how, count] : objects)
    out << counted(count, "object") << " rewritten " << printable(how) << ".\n";
  for (const FileReport &file : llvm::make_filter_range(reports.files, isOutdated))
    out << printable(file.path) << ": made with rules that have since been corrected; "
        << "rewrite its original again\n";
}

void printOneFile(llvm::raw_ostream &out, const driver::Reports<FileReport> &reports) {
  const FileReport &file = reports.files.front();
  if (!file.failures.empty())
    return;
  bool partial = printLeftOut(out, reports);
  out << printable(file.path) << ": ";
  if (file.objects.empty()) {
    out << (partial ? "no gfx1250 code in what was examined"
                    : "no gfx1250 code, so nothing to fix");
    if (file.otherGpuObjects)
      out << " (" << counted(file.otherGpuObjects, "object") << " for another GPU)";
    out << '\n';
    return;
  }
  if (file.status() == Status::ok) {
    out << (partial            ? "nothing to fix in what was examined ("
            : isOutdated(file) ? "nothing more to fix here ("
                               : "safe on A0 (")
        << contentsOf(file) << ")\n";
    return;
  }

  out << "needs rewriting for A0 (" << contentsOf(file) << ")\n";
  Table table({{"RULE"}, {"SITES", right}, {"IF UNFIXED"}, {"TRIGGER"}});
  forEachRule(file.counts(), [&](const rules::RuleInfo &rule, uint32_t sites) {
    table.addRow(
        {rule.name.str(), number(sites), inWords(nameOf(rule.consequence)), rule.trigger.str()});
  });
  table.print(out, 2);
}

void printFileTable(llvm::raw_ostream &out, ArrayRef<FileReport> files) {
  Table table({{"VERDICT"},
               {"WRONG RESULT", right},
               {"HANG", right},
               {"FAULT", right},
               {"PRECAUTION", right},
               {"FILE"}});
  for (const FileReport &file : files) {
    if (file.objects.empty() && file.failures.empty())
      continue;
    rewrite::SiteCounts counts = file.counts();
    auto cell = [&](Consequence consequence) {
      uint64_t sites = totalOf(counts, consequence);
      return sites ? number(sites) : "-";
    };
    table.addRow({inWords(checkVerdict(file)), cell(Consequence::wrongResult),
                  cell(Consequence::hang), cell(Consequence::fault), cell(Consequence::precaution),
                  file.path});
  }
  if (table.empty())
    return;
  table.print(out);
  out << '\n';
}

void printVerdict(llvm::raw_ostream &out, const driver::Reports<FileReport> &reports,
                  bool isPartial) {
  size_t withCode = 0, unsafe = 0, failed = 0;
  for (const FileReport &file : reports.files) {
    withCode += !file.objects.empty();
    unsafe += file.status() == Status::finding;
    failed += !file.failures.empty();
  }
  out << counted(reports.filesRead, "file") << " read, " << number(withCode)
      << " with gfx1250 code.\n";
  if (rewrite::SiteCounts counts = countsOf(reports.files); unsafe)
    out << "Sites by rule: " << ruleList(counts) << ".\n"
        << "Not safe on A0: 'restep rewrite' has to fix " << counted(unsafe, "file") << ": "
        << breakdown(counts) << ".\n";
  if (failed)
    out << "Unknown: " << counted(failed, "file") << " could not be checked.\n";
  if (unsafe || failed)
    return;
  if (isPartial)
    out << "Nothing to fix in what was examined.\n";
  else if (size_t outdated = llvm::count_if(reports.files, isOutdated))
    out << "Nothing more to fix here, but " << counted(outdated, "file")
        << " should be made again.\n";
  else
    out << (withCode ? "Safe on A0.\n" : "Nothing to fix.\n");
}

} // namespace

void printCheck(llvm::raw_ostream &out, const driver::Reports<FileReport> &reports) {
  for (const FileReport &file : reports.files)
    for (const ObjectReport &object : file.objects)
      printSites(out, file, object);

  if (!reports.isOneFile)
    printFileTable(out, reports.files);
  printProvenance(out, reports);
  if (reports.isOneFile)
    printOneFile(out, reports);
  for (const FileReport &file : reports.files)
    for (const ObjectReport &object : file.objects)
      if (object.embedded && !object.findings.safe())
        out << placeOf(file.path, object.location)
            << ": embedded, so only 'restep exec' can fix it\n";
  if (!reports.isOneFile)
    printVerdict(out, reports, printLeftOut(out, reports));
}

} // namespace restep::report
