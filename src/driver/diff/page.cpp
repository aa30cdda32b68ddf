// The page holds its data as JSON, which page.js turns into text nodes. So no name from an input
// is ever read as markup. Each function's code is a block of its own, parsed only on a click.
#include "page.inc"
#include "driver/diff/diff.h"
#include "driver/files/verify.h"
#include "driver/report/json.h"
#include "driver/report/summary.h"
#include "support/text.h"

#include <llvm/ADT/StringExtras.h>

#include <cmath>

namespace restep::report {
namespace {

using Reports = driver::Reports<FileDiff>;

/// A page of some tens of megabytes still opens at once. Every function gets a share.
constexpr size_t hunksOnAPage = 100'000, leastHunksEach = 10, mostHunksEach = 2000;
constexpr size_t shownProblems = 50;

struct Entry {
  std::string place;
  const FunctionDiff *function;
};

void writeBlock(llvm::raw_ostream &out, const llvm::Twine &id,
                llvm::function_ref<void(Json &)> body) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  Json json(stream);
  body(json);
  // Nothing else can end a script element, or start a comment in it.
  out << "<script type=\"application/json\" id=\"" << id << "\">";
  llvm::interleave(llvm::split(text, '<'), out, "\\u003c");
  out << "</script>\n";
}

void writeLines(Json &json, ArrayRef<Line> lines) {
  json.array([&] {
    for (const Line &line : lines) {
      json.value(line.address);
      json.value(jsonText(line.text));
    }
  });
}

/// Where not all fit, precautions are the first to be left out.
std::vector<const Hunk *> hunksToShow(const FunctionDiff &function, size_t most) {
  std::vector<const Hunk *> hunks;
  for (bool precautions : {false, true}) {
    for (const Hunk &hunk : function.hunks) {
      std::optional<rules::Rule> rule = rules::ruleNamed(hunk.rule);
      bool isPrecaution =
          rule && rules::infoOf(*rule).consequence == rules::Consequence::precaution;
      if (isPrecaution == precautions && hunks.size() < most)
        hunks.push_back(&hunk);
    }
  }
  llvm::sort(hunks);
  return hunks;
}

void writeCode(Json &json, const FunctionDiff &function, size_t most) {
  json.array([&] {
    for (const Hunk *hunk : hunksToShow(function, most))
      json.array([&] {
        json.value(hunk->rule);
        json.value(hunk->address - function.address);
        json.value(printable(hunk->source));
        for (const auto *lines : {&hunk->leading, &hunk->removed, &hunk->added, &hunk->trailing})
          writeLines(json, *lines);
      });
  });
}

void writeEntry(Json &json, const Entry &entry) {
  const FunctionDiff &function = *entry.function;
  json.object([&] {
    json.attribute("name", functionName(function.name, function.address));
    json.attribute("brief", functionName(function.name, function.address, NameForm::brief));
    json.attribute("symbol", printable(function.name));
    json.attribute("file", entry.place);
    json.attribute("kernel", function.isKernel);
    json.attribute("changes", function.hunks.size());
    json.attribute("instructions", function.cost.instructions);
    json.attribute("bytes", function.cost.bytes);
    for (auto [key, change] : {std::pair("vgprs", function.cost.vgprs),
                               {"sgprs", function.cost.sgprs},
                               {"waves", function.cost.waves}})
      json.attribute(key, llvm::json::Array{change.before, change.after});
    writeObjects(json, "loops", function.loops, [&](const cost::Loop &loop) {
      json.attribute("offset", loop.address - function.address);
      json.attribute("bytes", loop.bytes);
      json.attribute("source", printable(loop.source));
      json.attribute("cycles", llvm::json::Array{std::llround(loop.cycles.b0),
                                                 std::llround(loop.cycles.least),
                                                 std::llround(loop.cycles.rewritten)});
      json.attribute("multicasts", loop.lostMulticasts);
    });
    json.attributeObject("sites", [&] {
      forEachRule(function.counts, [&](const rules::RuleInfo &rule, uint32_t sites) {
        json.attribute(rule.name, sites);
      });
    });
  });
}

void writeVerdict(Json &json, const Reports &reports) {
  Status status = reports.status();
  std::vector<std::string> problems;
  uint64_t objects = 0, unverified = 0;
  for (const FileDiff &file : reports.files) {
    for (const Failure &failure : file.failures)
      problems.push_back(printable(withDisplayNames(failure.message())));
    for (const ObjectDiff &object : file.objects) {
      ++objects;
      unverified += !object.verified;
      if (!object.verified)
        continue;
      status = worse(status, driver::statusOf(object.verified->verdict));
      for (const verify::Finding &finding : ArrayRef(object.verified->findings).take_front(5))
        problems.push_back(placeOf(file.path, object.location) + ": " +
                           printable(withDisplayNames(finding.message())));
    }
  }
  constexpr StringRef verdicts[] = {"same", "differs", "unreadable", "undecided"};
  json.attribute("verdict", status == Status::ok && (unverified || !objects)
                                ? "unverified"
                                : verdicts[static_cast<size_t>(status)]);
  problems.resize(std::min(problems.size(), shownProblems));
  json.attribute("problems", problems);
  json.attribute("objects", objects);
  json.attribute("unexamined", reports.leftOut().total());
  json.attribute("leftOut", reports.leftOut().text());
}

void writeRules(Json &json) {
  json.attributeObject("rules", [&] {
    for (const rules::RuleInfo &rule : rules::allRules())
      json.attribute(rule.name, llvm::json::Object{{"reason", rule.reason},
                                                   {"consequence", nameOf(rule.consequence)}});
  });
}

} // namespace

void writeDiffPage(llvm::raw_ostream &out, const Reports &reports, StringRef input,
                   StringRef output) {
  std::vector<Entry> entries;
  for (const FileDiff &file : reports.files) {
    StringRef path = reports.isOneFile ? "" : StringRef(file.path).substr(input.size()).ltrim('/');
    for (const ObjectDiff &object : file.objects)
      for (const FunctionDiff &function : object.functions)
        entries.push_back({placeOf(path, object.location), &function});
  }

  auto [head, body] = StringRef(pageHtml).split("<!-- style -->");
  auto [markup, tail] = body.split("<!-- scripts -->");
  out << head << "<style>\n" << pageCss << "</style>" << markup;
  writeBlock(out, "report", [&](Json &json) {
    json.object([&] {
      json.attribute("input", printable(input));
      json.attribute("output", printable(output));
      writeVerdict(json, reports);
      writeRules(json);
      json.attributeArray("functions", [&] {
        for (const Entry &entry : entries)
          writeEntry(json, entry);
      });
    });
  });
  out << "<script>\n" << pageJs << "</script>\n";

  size_t most = std::clamp(hunksOnAPage / (entries.size() + 1), leastHunksEach, mostHunksEach);
  for (auto [index, entry] : llvm::enumerate(entries))
    writeBlock(out, "code-" + llvm::Twine(index),
               [&](Json &json) { writeCode(json, *entry.function, most); });
  out << tail;
}

} // namespace restep::report
