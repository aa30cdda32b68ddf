#include "driver/cost/report.h"

#include "driver/cost/samples.h"
#include "driver/report/file_json.h"
#include "driver/report/summary.h"
#include "driver/report/table.h"

#include <cmath>

namespace restep::cost {
namespace {

using namespace report;
using enum Table::Align;

constexpr size_t shownLoops = 25, nameWidth = 48;

std::string whole(double cycles) { return number(std::llround(cycles)); }

std::string loopName(StringRef function, uint64_t address, uint64_t offset) {
  return llvm::formatv(
      "{0}+{1:x}", shortened(functionName(function, address, NameForm::brief), nameWidth), offset);
}

struct Row {
  std::string place;
  const Loop *loop;
};

std::string sharesOf(const Loop &loop) {
  std::string text;
  for (auto [cause, cycles] : loop.shares)
    if (std::llround(cycles))
      text += (text.empty() ? "" : ", ") + cause.str() + " " + signedNumber(std::llround(cycles));
  return text.empty() ? "-" : text;
}

void printTable(llvm::raw_ostream &out, ArrayRef<Row> rows) {
  struct Column {
    Table::Column heading;
    std::string (*cell)(const Row &);
  };
  std::vector<Column> columns = {
      {{"LOOP"},
       [](const Row &row) {
         return loopName(row.loop->function, row.loop->functionAddress,
                         row.loop->address - row.loop->functionAddress);
       }},
      {{"SOURCE"}, [](const Row &row) { return row.loop->source; }},
      {{"INSTRUCTIONS", right}, [](const Row &row) { return number(row.loop->instructions); }},
      {{"B0", right}, [](const Row &row) { return whole(row.loop->cycles.b0); }},
      {{"A0 LEAST", right}, [](const Row &row) { return whole(row.loop->cycles.least); }},
      {{"REWRITTEN", right}, [](const Row &row) { return whole(row.loop->cycles.rewritten); }},
      {{"EXCESS", right},
       [](const Row &row) { return llvm::formatv("{0:f2}x", row.loop->cycles.excess()).str(); }},
      {{"LOST MULTICASTS", right},
       [](const Row &row) {
         return row.loop->lostMulticasts ? number(row.loop->lostMulticasts) : "";
       }},
      {{"CYCLES MORE THAN ON B0"}, [](const Row &row) { return sharesOf(*row.loop); }},
      {{"FILE"}, [](const Row &row) { return row.place; }}};
  std::erase_if(columns, [&](const Column &column) {
    return llvm::all_of(rows, [&](const Row &row) { return column.cell(row).empty(); });
  });
  auto headings = llvm::map_range(columns, [](const Column &column) { return column.heading; });
  Table table({headings.begin(), headings.end()});
  for (const Row &row : rows) {
    std::vector<std::string> cells;
    cells.reserve(std::size(columns));
    for (const Column &column : columns)
      cells.push_back(column.cell(row).empty() ? "-" : column.cell(row));
    table.addRow(std::move(cells));
  }
  table.print(out);
}

double rounded(double cycles) { return std::round(cycles * 4) / 4; }

void writeLoop(Json &json, const Loop &loop) {
  json.attribute("function", jsonText(loop.function));
  json.attribute("address", loop.address);
  json.attribute("offset", loop.address - loop.functionAddress);
  if (!loop.source.empty())
    json.attribute("source", jsonText(loop.source));
  json.attribute("bytes", loop.bytes);
  json.attribute("instructions", loop.instructions);
  json.attribute("wmmas", loop.matrices);
  json.attribute("innermost", loop.isInnermost);
  json.attributeObject("modelled_cycles", [&] {
    json.attribute("b0", rounded(loop.cycles.b0));
    json.attribute("a0_least", rounded(loop.cycles.least));
    json.attribute("rewritten", rounded(loop.cycles.rewritten));
  });
  json.attributeObject("modelled_cycles_by_rule", [&] {
    for (auto [cause, cycles] : loop.shares)
      json.attribute(cause, rounded(cycles));
  });
  json.attribute("instructions_added", loop.added.instructions);
  json.attribute("full_waits_added", loop.added.fullWaits);
  json.attribute("lds_waits_added", loop.added.ldsWaits);
  json.attribute("lost_clauses", loop.added.lostClauses);
  json.attribute("lost_multicasts", loop.lostMulticasts);
}

void sortWorstFirst(std::vector<Row> &rows) {
  llvm::sort(rows,
             [](const Row &a, const Row &b) { return isWorse(a.loop->cycles, b.loop->cycles); });
}

void writeObject(Json &json, const ObjectLoops &object) {
  json.attribute("location", jsonText(object.location));
  json.attribute("loops_not_modelled", object.skipped);
  std::vector<Row> rows;
  rows.reserve(object.loops.size());
  for (const Loop &loop : object.loops)
    rows.push_back({"", &loop});
  sortWorstFirst(rows);
  writeObjects(json, "loops", rows, [&](const Row &row) { writeLoop(json, *row.loop); });
}

} // namespace

void printLoops(llvm::raw_ostream &out, const driver::Reports<FileLoops> &reports, bool all) {
  std::vector<Row> rows;
  size_t skipped = 0, multicasting = 0;
  for (const FileLoops &file : reports.files) {
    for (const ObjectLoops &object : file.objects) {
      skipped += object.skipped;
      for (const Loop &loop : object.loops) {
        rows.push_back({placeOf(reports.isOneFile ? "" : file.path, object.location), &loop});
        multicasting += loop.lostMulticasts != 0;
      }
    }
  }
  if (!rows.empty()) {
    sortWorstFirst(rows);
    out << "Modelled cycles a trip, for one wave. Nothing was measured on hardware.\n";
    printTable(out, ArrayRef(rows).take_front(all ? rows.size() : shownLoops));
    if (!all && rows.size() > shownLoops)
      out << "and " << number(rows.size() - shownLoops) << " more; --all lists them\n";
  } else if (reports.status() == Status::ok && !skipped) {
    out << "No loop is changed, or is modelled as slower on A0.\n";
  }
  if (multicasting)
    out << "Multicasts are lost in " << counted(multicasting, "loop")
        << ": each workgroup of a cluster loads for itself, which the cycles leave out.\n";
  if (skipped)
    out << "Not modelled, as too long for their number: " << counted(skipped, "loop") << ".\n";
  printLeftOut(out, reports);
}

void writeLoopsJson(llvm::raw_ostream &out, const driver::Reports<FileLoops> &reports) {
  writeJsonDocument(out, "cost", [&](Json &json) {
    json.attribute("status", static_cast<int>(reports.status()));
    writeObjects(json, "files", reports.files, [&](const FileLoops &file) {
      writeOutcome(json, file, file.status());
      writeObjects(json, "objects", file.objects,
                   [&](const ObjectLoops &object) { writeObject(json, object); });
    });
  });
}

void printCostSummary(llvm::raw_ostream &out, const driver::Reports<driver::FileReport> &reports) {
  if (std::optional<WorstLoop> worst = findWorstLoop(reports.files))
    out << llvm::formatv(
        "Worst loop: {0}, modelled at {1} cycles a trip, against {2} on B0 and at "
        "least {3} on A0; 'restep cost' lists them all.\n",
        placeOf(reports.isOneFile ? "" : worst->file->path,
                loopName(worst->function->name, worst->function->address, worst->offset)),
        whole(worst->cycles.rewritten), whole(worst->cycles.b0), whole(worst->cycles.least));
  uint64_t loads = 0, files = 0;
  for (const driver::FileReport &file : reports.files) {
    uint64_t before = loads;
    forEachRule(file.counts(), [&](const rules::RuleInfo &info, uint32_t sites) {
      loads += file.rewritten && losesMulticast(info.rule) ? sites : 0;
    });
    files += loads != before;
  }
  if (loads)
    out << "Lost multicasts: " << counted(loads, "load")
        << (reports.isOneFile ? "" : " in " + counted(files, "file"))
        << " can no longer be shared by the workgroups of a cluster.\n";
}

} // namespace restep::cost
