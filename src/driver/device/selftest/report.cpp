// A self-test's results, as tables and as JSON.

#include "driver/device/selftest/selftest.h"

#include "driver/report/json.h"
#include "driver/report/table.h"
#include "support/text.h"

#include <llvm/ADT/StringExtras.h>

#include <set>
#include <sys/utsname.h>

namespace restep::device::selftest {
namespace {

using Behaviour = Report::Behaviour;
using Kind = Probe::Kind;
using report::Json;

constexpr StringRef formNames[formCount] = {"original", "lean", "cautious"};
constexpr StringRef stateNames[] = {"not-run", "skipped", "refused", "passed",
                                    "wrong",   "faulted", "hung"};
constexpr StringRef fixNames[] = {"holds", "fails", "refused", "untried"};
constexpr StringRef kindNames[] = {"erratum", "precaution", "question", "question"};
constexpr StringRef behaviourNames[] = {"a0", "b0", "neither", "unknown"};

template <typename Enum> StringRef nameOf(Enum value, ArrayRef<StringRef> names) {
  return names[static_cast<size_t>(value)];
}

StringRef nameOf(emulator::Stepping stepping) {
  return stepping == emulator::Stepping::a0 ? "a0" : "b0";
}

bool isQuestion(const Row &row) { return row.probe.kind >= Kind::question; }

std::vector<std::string> cellsOf(const Row &row) {
  std::vector<std::string> cells = {row.probe.name.str()};
  for (const Run &run : row.runs)
    cells.push_back(nameOf(run.state, stateNames).str());
  return cells;
}

void printTables(llvm::raw_ostream &out, const Report &report) {
  report::Table errata({{"Probe"}, {"Original"}, {"Lean"}, {"Cautious"}, {"Erratum"}, {"Fix"}});
  report::Table questions({{"Probe"}, {"Original"}, {"Lean"}, {"Cautious"}, {"True"}, {"Claim"}});
  for (const Row &row : report.rows) {
    std::vector<std::string> cells = cellsOf(row);
    if (isQuestion(row)) {
      std::optional<bool> answer = report.answer(row);
      llvm::append_values(cells, !answer ? "?" : *answer ? "yes" : "no", row.probe.claim.str());
      questions.addRow(cells);
    } else {
      std::optional<bool> passed = row.originalPassed();
      llvm::append_values(cells,
                          !passed   ? "?"
                          : *passed ? "not seen"
                                    : "present",
                          row.fix() == Row::Fix::fails ? "FAILS"
                                                       : nameOf(row.fix(), fixNames).str());
      errata.addRow(cells);
    }
  }
  for (const report::Table *table : {&errata, &questions}) {
    if (!table->empty()) {
      table->print(out);
      out << "\n";
    }
  }
}

/// The failure of an original is only news where it was not expected.
void printDetails(llvm::raw_ostream &out, const Report &report) {
  bool any = false;
  for (const Row &row : report.rows) {
    for (Form form : {original, lean, cautious}) {
      const Run &run = row.runs[form];
      bool isNews = form == original ? report.isUnexpected(row) ||
                                           (run.failed() && report.behaviour() != Behaviour::a0)
                                     : row.fix() == Row::Fix::fails && !run.detail.empty();
      if (isNews)
        out << row.probe.name << ", " << formNames[form] << ": "
            << printable(run.detail.empty() ? "it passed, and should have failed" : run.detail)
            << "\n";
      any |= isNews;
    }
  }
  out << (any ? "\n" : "");
}

/// The rules whose originals failed.
std::set<StringRef> errataShown(const Report &report) {
  std::set<StringRef> names;
  for (const Row &row : report.rows)
    if (!isQuestion(row) && row.originalPassed() == false)
      names.insert(rules::nameOf(*row.probe.rule));
  return names;
}

void printBehaviour(llvm::raw_ostream &out, const Report &report) {
  StringRef subject = report.emulated ? "The emulator" : "This board";
  Behaviour behaviour = report.behaviour();
  if (behaviour == Behaviour::unknown) {
    out << "The probes that tell the steppings apart were not run.\n";
    return;
  }
  out << subject << " behaves as "
      << (behaviour == Behaviour::neither ? "neither stepping"
                                          : nameOf(behaviour, behaviourNames).upper());
  std::optional<uint32_t> revision = report.board ? report.board->revision : std::nullopt;
  bool misreports = revision && behaviour == (*revision ? Behaviour::a0 : Behaviour::b0);
  if (misreports)
    out << ", although it reports revision " << *revision
        << "; set RESTEP_STEPPING=" << nameOf(behaviour, behaviourNames) << " for the hook";
  if (behaviour == Behaviour::neither)
    out << ": it fails only " << llvm::join(errataShown(report), ", ");
  out << ".\n";
}

void printSummary(llvm::raw_ostream &out, const Report &report) {
  printBehaviour(out, report);
  auto count = [&](Row::Fix fix) { return std::ranges::count(report.rows, fix, &Row::fix); };
  out << llvm::formatv("Rewritten, {0} of {1} passed and {2} failed; {3} refused by design.\n",
                       count(Row::Fix::holds), report::counted(report.rows.size(), "probe"),
                       count(Row::Fix::fails), count(Row::Fix::refused));
  size_t skipped = llvm::count_if(
      report.rows, [](const Row &row) { return row.runs[original].state == Run::State::skipped; });
  if (skipped)
    out << report::counted(skipped, "original")
        << " that can hang or fault a GPU would run only with --risky.\n";
  if (!report.interruption.empty())
    out << "The test ended early: " << printable(report.interruption) << "\n";
}

void writeBoard(Json &json, const BoardInfo &board) {
  utsname system{};
  uname(&system);
  json.attribute("processor", report::jsonText(board.processor));
  json.attribute("node", board.node);
  json.attribute("revision", board.revision);
  json.attribute("compute_units", board.computeUnits);
  json.attribute("rocr", report::jsonText(board.rocrPath));
  json.attribute("rocr_version", report::jsonText(board.rocrVersion));
  json.attribute("linux", report::jsonText(std::string(system.release)));
}

void writeRow(Json &json, const Report &report, const Row &row) {
  const Probe &probe = row.probe;
  json.attribute("name", probe.name);
  json.attribute("rule", probe.rule ? llvm::json::Value(rules::nameOf(*probe.rule)) : nullptr);
  json.attribute("kind", nameOf(probe.kind, kindNames));
  json.attribute("timing", probe.is(Probe::timing));
  json.attribute("risky", probe.is(Probe::risky));
  json.attribute("fix", nameOf(row.fix(), fixNames));
  if (isQuestion(row)) {
    json.attribute("claim", probe.claim);
    json.attribute("answer", report.answer(row));
  }
  for (auto [name, run] : llvm::zip(formNames, row.runs)) {
    json.attributeObject(name, [&, &run = run] {
      json.attribute("result", nameOf(run.state, stateNames));
      json.attribute("launches", run.launches);
      json.attribute("waves", run.waves);
      if (!run.detail.empty())
        json.attribute("detail", report::jsonText(run.detail));
    });
  }
}

} // namespace

void printReport(llvm::raw_ostream &out, const Report &report) {
  if (report.emulated)
    out << "On the emulator, as " << nameOf(*report.emulated).upper()
        << ". This tests restep against its own model, and says nothing of any GPU.\n\n";
  else
    out << printable("On " + report.board->describe() + ", through " + report.board->rocrPath)
        << "\n\n";
  printTables(out, report);
  printDetails(out, report);
  printSummary(out, report);
}

void writeReportJson(llvm::raw_ostream &out, const Report &report, StringRef version) {
  report::writeJsonDocument(out, "selftest", [&](Json &json) {
    json.attribute("restep_version", version);
    json.attribute("status", static_cast<int>(report.status()));
    json.attribute("ran_on", report.emulated ? "emulator" : "device");
    if (report.emulated)
      json.attribute("emulated", nameOf(*report.emulated));
    else
      json.attributeObject("board", [&] { writeBoard(json, *report.board); });
    json.attribute("e5m3", report.e5m3 == E5m3Reading::clamp ? "clamp" : "magnitude");
    json.attribute("risky", report.risky);
    json.attribute("behaves_as", nameOf(report.behaviour(), behaviourNames));
    json.attribute("errata", llvm::json::Array(errataShown(report)));
    if (!report.interruption.empty())
      json.attribute("interruption", report::jsonText(report.interruption));
    json.attributeArray("probes", [&] {
      for (const Row &row : report.rows)
        json.object([&] { writeRow(json, report, row); });
    });
  });
}

} // namespace restep::device::selftest
