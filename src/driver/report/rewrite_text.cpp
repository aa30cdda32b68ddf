// What a rewrite did, and what it costs each kernel.
//
// Demangling and lining up 20,000 names would take longer than rewriting their code, and nobody
// would read them. So the table has the costliest functions unless all are asked for.
#include "driver/report/file_text.h"
#include "driver/report/summary.h"
#include "driver/report/table.h"
#include "support/text.h"

namespace restep::report {
namespace {

using driver::FileReport;
using driver::ObjectReport;
using enum Table::Align;

constexpr size_t shownFunctions = 40, nameWidth = 64;

struct Row {
  const rewrite::FunctionSites *function;
  const rewrite::FunctionCost *cost;
};

std::vector<Row> rowsOf(const FileReport &file) {
  std::vector<Row> rows;
  for (const ObjectReport &object : file.objects)
    if (object.costs)
      for (auto [function, cost] : llvm::zip(object.findings.functions, object.costs->functions))
        rows.push_back({&function, &cost});
  return rows;
}

/// Keeps the `count` items with the greatest keys, those first, and returns how many went.
template <typename Item, typename Key>
size_t keepGreatest(std::vector<Item> &items, size_t count, Key key) {
  std::vector<const Item *> order;
  order.reserve(items.size());
  for (const Item &item : items)
    order.push_back(&item);
  count = std::min(count, items.size());
  std::partial_sort(order.begin(), order.begin() + count, order.end(), [&](auto *a, auto *b) {
    return std::pair(key(*b), a) < std::pair(key(*a), b);
  });
  auto kept = llvm::make_pointee_range(ArrayRef(order).take_front(count));
  items = std::vector<Item>(kept.begin(), kept.end());
  return order.size() - count;
}

std::string changeText(rewrite::Change change) {
  // A device function has only an `after`, and only if it grew.
  if (change.after && change.after != change.before)
    return (change.before ? number(change.before) : "") + "->" + number(change.after);
  return change.before ? number(change.before) : "-";
}

std::string nameOf(const Row &row, bool all) {
  size_t width = all ? 2 * nameWidth : nameWidth;
  std::string name = functionName(row.function->name, row.function->address);
  if (name.size() > width)
    name = shortened(displayName(row.function->name, NameForm::brief), width);
  return row.function->isKernel ? name : name + " (device function)";
}

void printMore(llvm::raw_ostream &out, size_t dropped) {
  if (dropped)
    out << "  and " << number(dropped) << " more that cost less; --all-kernels lists them\n";
}

void printFunctions(llvm::raw_ostream &out, std::vector<Row> rows, bool all) {
  size_t dropped = keepGreatest(rows, all ? SIZE_MAX : shownFunctions, [](const Row &row) {
    return std::tuple(row.cost->waves.after < row.cost->waves.before, row.cost->instructions);
  });
  bool anySpill = llvm::any_of(rows, [](const Row &row) {
    return row.cost->scratchBytes.after > row.cost->scratchBytes.before;
  });
  std::vector<Table::Column> columns = {{"KERNEL"},       {"INSTRUCTIONS", right}, {"BYTES", right},
                                        {"VGPRS", right}, {"SGPRS", right},        {"WAVES", right},
                                        {"SITES"}};
  if (anySpill)
    columns.insert(columns.end() - 1, {"SCRATCH", right});
  Table table(std::move(columns));
  for (const Row &row : rows) {
    const rewrite::FunctionCost &cost = *row.cost;
    std::vector<std::string> cells = {nameOf(row, all),
                                      signedNumber(cost.instructions),
                                      signedNumber(cost.bytes),
                                      changeText(cost.vgprs),
                                      changeText(cost.sgprs),
                                      changeText(cost.waves),
                                      ruleList(row.function->counts)};
    if (anySpill)
      cells.insert(cells.end() - 1, changeText(cost.scratchBytes));
    table.addRow(std::move(cells));
  }
  table.print(out, 2);
  printMore(out, dropped);
}

struct Totals {
  void add(const FileReport &file) {
    driver::addCounts(counts, file.counts());
    for (const ObjectReport &object : file.objects) {
      if (!object.costs)
        continue;
      ++objects;
      preserved += object.costs->layout == rewrite::Layout::preserve;
      for (const rewrite::FunctionCost &cost : object.costs->functions) {
        instructions += cost.instructions;
        lostWaves += cost.waves.after < cost.waves.before;
      }
    }
  }

  std::string layout() const {
    return !preserved ? "relocate" : preserved == objects ? "preserve" : "mixed";
  }

  rewrite::SiteCounts counts{};
  size_t objects = 0, preserved = 0, lostWaves = 0;
  int64_t instructions = 0;
};

StringRef wordsFor(driver::Verified level) {
  constexpr StringRef words[] = {"", "", "verified without the solver", "verified"};
  return words[static_cast<size_t>(level)];
}

void printRewrittenFile(llvm::raw_ostream &out, const FileReport &file, bool all) {
  Totals totals;
  totals.add(file);
  out << printable(file.path) << ": fixed " << counted(totalOf(totals.counts), "site");
  if (totals.objects > 1)
    out << " in " << counted(totals.objects, "object");
  out << " with " << signedNumber(totals.instructions) << " instructions, " << totals.layout()
      << " layout" << (wordsFor(file.verified).empty() ? "" : ", ") << wordsFor(file.verified)
      << '\n';
  for (const ObjectReport &object : file.objects)
    if (object.costs && !object.costs->fallbackReason.empty())
      out << "  " << placeOf(object.location, "not relocated") << ": "
          << printable(withDisplayNames(object.costs->fallbackReason)) << '\n';
  if (std::vector<Row> rows = rowsOf(file); !rows.empty())
    printFunctions(out, rows, all);
}

void printOneFile(llvm::raw_ostream &out, const driver::Reports<FileReport> &reports,
                  const RewriteView &view) {
  const FileReport &file = reports.files.front();
  if (!file.failures.empty())
    return;
  if (file.rewritten)
    printRewrittenFile(out, file, view.allKernels);
  else
    out << printable(file.path) << ": "
        << (!file.objects.empty()  ? "nothing to fix"
            : file.otherGpuObjects ? "for another GPU than gfx1250, so nothing to fix"
                                   : "no gfx1250 code, so nothing to fix")
        << (view.inPlace ? "; left unchanged\n" : "; copied unchanged\n");
  printLeftOut(out, reports);
}

void printFileTable(llvm::raw_ostream &out, ArrayRef<FileReport> files) {
  Table table({{"OUTCOME"},
               {"SITES", right},
               {"INSTRUCTIONS", right},
               {"LOSE A WAVE", right},
               {"LAYOUT"},
               {"FILE"}});
  for (const FileReport &file : files) {
    Totals totals;
    totals.add(file);
    if (!file.failures.empty())
      table.addRow({rewriteOutcome(file).str(), "-", "-", "-", "-", file.path});
    else if (file.rewritten)
      table.addRow({"rewritten", number(totalOf(totals.counts)), signedNumber(totals.instructions),
                    number(totals.lostWaves), totals.layout(), file.path});
  }
  if (table.empty())
    return;
  table.print(out);
  out << '\n';
}

void printSummary(llvm::raw_ostream &out, const driver::Reports<FileReport> &reports,
                  bool inPlace) {
  Totals totals;
  size_t rewritten = 0, undecided = 0, safe = 0, failed = 0;
  driver::Verified least = driver::Verified::fully;
  for (const FileReport &file : reports.files) {
    failed += !file.failures.empty();
    if (!file.failures.empty())
      continue;
    totals.add(file);
    rewritten += file.rewritten;
    undecided += file.verified == driver::Verified::undecided;
    least = file.rewritten ? std::min(least, file.verified) : least;
    safe += !file.rewritten && !file.objects.empty();
  }
  if (rewritten)
    out << "Sites by rule: " << ruleList(totals.counts) << ".\n";
  out << counted(reports.filesRead, "file") << " read: " << number(rewritten) << " rewritten";
  if (undecided)
    out << " (the verifier could not decide on " << number(undecided) << ")";
  else if (rewritten && !wordsFor(least).empty())
    out << " and " << wordsFor(least);
  out << ", " << number(safe) << " already safe";
  if (failed)
    out << ", " << number(failed)
        << (inPlace ? " failed and left as found" : " failed and not copied");
  out << ".\n";
}

} // namespace

void printRewrite(llvm::raw_ostream &out, const driver::Reports<FileReport> &reports,
                  const RewriteView &view) {
  if (reports.isOneFile)
    return printOneFile(out, reports, view);
  for (const FileReport &file : reports.files) {
    if (view.allKernels && file.rewritten) {
      printRewrittenFile(out, file, /*all=*/true);
      out << '\n';
    }
  }
  printFileTable(out, reports.files);
  printLeftOut(out, reports);
  printSummary(out, reports, view.inPlace);
}

} // namespace restep::report
