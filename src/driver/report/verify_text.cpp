#include "driver/report/file_text.h"
#include "driver/report/summary.h"
#include "driver/report/table.h"
#include "support/text.h"

namespace restep::report {
namespace {

constexpr size_t shownFindings = 20;

struct Work {
  void add(const verify::Result &result) {
    ++objects;
    instructions += result.instructions;
    replacements += result.replacements;
    proved += result.proved;
    tested += result.tested;
  }

  std::string text() const {
    return counted(instructions, "instruction") + " matched, " +
           counted(replacements, "replacement") + " in " + counted(proved + tested, "edit") + ": " +
           number(proved) + " proved, " + number(tested) + " only tested";
  }

  uint64_t objects = 0, instructions = 0, replacements = 0, proved = 0, tested = 0;
};

void printFindings(llvm::raw_ostream &out, StringRef place, const verify::Result &result) {
  std::vector<const verify::Finding *> findings;
  for (verify::Verdict verdict : {verify::Verdict::differs, verify::Verdict::undecided})
    for (const verify::Finding &finding : result.findings)
      if (finding.verdict == verdict)
        findings.push_back(&finding);
  out << place << ": " << nameOf(result.verdict) << '\n';
  for (const verify::Finding *finding : ArrayRef(findings).take_front(shownFindings))
    out << "  " << printable(withDisplayNames(finding->message())) << '\n';
  if (findings.size() > shownFindings)
    out << "  and " << number(findings.size() - shownFindings) << " more; --json lists all\n";
}

} // namespace

void printVerify(llvm::raw_ostream &out, const driver::Reports<driver::VerifiedFile> &reports) {
  Work work;
  std::map<Status, size_t> files;
  for (const driver::VerifiedFile &file : reports.files) {
    files[file.status()] += !file.objects.empty() || !file.failures.empty();
    for (const Failure &failure : file.failures)
      if (failure.status == Status::finding)
        out << printable(failure.context) << ": differs\n  " << printable(failure.cause) << '\n';
    for (const driver::VerifiedObject &object : file.objects) {
      work.add(object.result);
      if (object.result.verdict != verify::Verdict::same)
        printFindings(out, placeOf(file.path, object.location), object.result);
    }
  }

  if (reports.isOneFile && reports.status() != Status::ok)
    return;
  bool isPartial = printLeftOut(out, reports);
  if (reports.isOneFile)
    out << printable(reports.files.front().path) << ": ";
  else
    out << counted(reports.filesRead, "file") << " read: " << number(files[Status::ok]) << " same, "
        << number(files[Status::finding]) << " different, " << number(files[Status::refused])
        << " undecided, " << number(files[Status::badInput]) << " unreadable.\n";
  if (reports.status() == Status::ok)
    out << (reports.isOneFile ? "no" : "No") << " difference found"
        << (isPartial ? " in what was examined (" : " (")
        << (work.objects ? work.text()
            : isPartial  ? "nothing was compared"
                         : "there is no gfx1250 code")
        << ")\n";
}

} // namespace restep::report
