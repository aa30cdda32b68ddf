#include "driver/report/file_json.h"

#include "driver/report/json.h"
#include "driver/report/summary.h"

namespace restep::report {
namespace {

using driver::FileReport;
using driver::ObjectReport;

void writeStrings(Json &json, StringRef key, ArrayRef<std::string> strings) {
  json.attributeArray(key, [&] {
    for (const std::string &text : strings)
      json.value(jsonText(text));
  });
}

void writeCounts(Json &json, const rewrite::SiteCounts &counts) {
  json.attributeObject("sites_by_rule", [&] {
    forEachRule(counts, [&](const rules::RuleInfo &rule, uint32_t sites) {
      json.attribute(rule.name, sites);
    });
  });
}

void writeTotals(Json &json, const rewrite::SiteCounts &counts) {
  using enum rules::Consequence;
  writeCounts(json, counts);
  json.attributeObject("sites_by_consequence", [&] {
    for (rules::Consequence consequence : {wrongResult, hang, fault, precaution})
      json.attribute(nameOf(consequence), totalOf(counts, consequence));
  });
}

template <typename File>
void writeStatus(Json &json, ArrayRef<File> files, const driver::Coverage &coverage) {
  json.attribute("status", static_cast<int>(driver::statusOf(files, coverage)));
  if (std::optional<Failure> failure = driver::strictFailureOf(files, coverage))
    json.attribute("strict_failure", failure->cause);
  driver::LeftOut leftOut = driver::LeftOut::of(files, coverage);
  json.attributeObject("left_out", [&] {
    json.attribute("unopened", leftOut.unopened);
    json.attribute("links", leftOut.links);
    json.attribute("excluded", leftOut.excluded);
    json.attribute("backups", leftOut.backups);
  });
  writeStrings(json, "excluded", coverage.excluded);
  writeStrings(json, "backups", coverage.backups);
}

void writeChange(Json &json, StringRef key, rewrite::Change change) {
  json.attributeObject(key, [&] {
    json.attribute("before", change.before);
    json.attribute("after", change.after);
  });
}

void writeCost(Json &json, const rewrite::FunctionCost &cost) {
  json.attribute("instructions_added", cost.instructions);
  json.attribute("bytes_added", cost.bytes);
  writeChange(json, "vgprs", cost.vgprs);
  writeChange(json, "sgprs", cost.sgprs);
  writeChange(json, "scratch_bytes", cost.scratchBytes);
  writeChange(json, "waves", cost.waves);
  writeObjects(json, "loops", cost.loops, [&](const rewrite::LoopCost &loop) {
    json.attribute("offset", loop.offset);
    json.attribute("instructions_added", loop.instructions);
    json.attribute("waits_added", loop.waits);
    json.attribute("nops_added", loop.nops);
    json.attribute("lost_multicasts", loop.lostMulticasts);
  });
}

void writeSites(Json &json, const ObjectReport &object) {
  const rewrite::Findings &findings = object.findings;
  writeObjects(json, "sites", findings.sites, [&](const rewrite::Site &site) {
    size_t index = &site - findings.sites.data();
    json.attribute("rule", rules::nameOf(site.rule));
    json.attribute("function", site.function);
    json.attribute("address", site.address);
    json.attribute("offset", site.address - findings.functions[site.function].address);
    bool described = index < object.siteTexts.size();
    json.attribute("instruction",
                   described ? StringRef(object.siteTexts[index].instruction) : site.mnemonic);
    if (described && !object.siteTexts[index].source.empty())
      json.attribute("source", jsonText(object.siteTexts[index].source));
  });
}

void writeCosts(Json &json, const ObjectReport &object) {
  const rewrite::Costs &costs = *object.costs;
  json.attribute("new_size", object.newSize);
  json.attribute("layout", nameOf(costs.layout));
  if (!costs.fallbackReason.empty())
    json.attribute("not_relocated_because", jsonText(costs.fallbackReason));
  json.attributeObject("instructions_added_by_rule", [&] {
    for (auto [rule, added] : llvm::zip(rules::allRules(), costs.instructionsByRule))
      if (added)
        json.attribute(rule.name, added);
  });
}

void writeObject(Json &json, const ObjectReport &object) {
  const rewrite::Findings &findings = object.findings;
  json.attribute("location", jsonText(object.location));
  json.attribute("embedded", object.embedded);
  json.attribute("size", object.size);
  json.attribute("kernel_count", findings.kernelCount);
  writeCounts(json, findings.counts);
  writeStrings(json, "warnings", warningsOf(object));
  writeObjects(json, "provenance", object.provenance, [&](const object::Provenance &past) {
    json.attribute("restep_version", jsonText(past.version));
    json.attribute("rule_set", past.ruleSet);
    json.attribute("options", jsonText(past.options));
    json.attribute("input_hash", jsonText(past.inputHash));
    json.attribute("outdated", past.isOutdated());
  });
  if (object.costs)
    writeCosts(json, object);
  writeObjects(json, "functions", findings.functions, [&](const rewrite::FunctionSites &function) {
    json.attribute("name", jsonText(function.name));
    json.attribute("address", function.address);
    json.attribute("kernel", function.isKernel);
    writeCounts(json, function.counts);
    if (object.costs)
      writeCost(json, object.costs->functions[&function - findings.functions.data()]);
  });
  if (!findings.sites.empty())
    writeSites(json, object);
}

void writeFiles(llvm::raw_ostream &out, StringRef kind, ArrayRef<FileReport> files,
                const driver::Coverage &coverage,
                llvm::function_ref<void(Json &, const FileReport &)> moreFields) {
  writeJsonDocument(out, kind, [&](Json &json) {
    writeStatus(json, files, coverage);
    if (kind == "check")
      json.attribute("verdict", checkVerdict(files, coverage));
    writeTotals(json, countsOf(files));
    writeObjects(json, "files", files, [&](const FileReport &file) {
      writeOutcome(json, file, file.status());
      moreFields(json, file);
      writeTotals(json, file.counts());
      writeObjects(json, "objects", file.objects,
                   [&](const ObjectReport &object) { writeObject(json, object); });
    });
  });
}

void writeFinding(Json &json, const verify::Finding &finding) {
  json.attribute("check", nameOf(finding.check));
  json.attribute("verdict", nameOf(finding.verdict));
  json.attribute("message", jsonText(finding.message()));
  json.attribute("cause", jsonText(finding.cause));
  if (finding.place)
    writePlace(json, *finding.place);
  if (finding.inputAddress)
    json.attribute("input_address", *finding.inputAddress);
  if (finding.outputAddress)
    json.attribute("output_address", *finding.outputAddress);
  if (!finding.state.empty())
    json.attribute("state", jsonText(finding.state));
}

void writeVerifiedObject(Json &json, const driver::VerifiedObject &object) {
  const verify::Result &result = object.result;
  json.attribute("location", jsonText(object.location));
  json.attribute("verdict", nameOf(result.verdict));
  json.attribute("instructions", result.instructions);
  json.attribute("replacements", result.replacements);
  json.attribute("executions", result.executions);
  json.attribute("proved", result.proved);
  json.attribute("tested", result.tested);
  writeObjects(json, "findings", result.findings,
               [&](const verify::Finding &finding) { writeFinding(json, finding); });
}

void writeRuns(Json &json, StringRef key, ArrayRef<object::AddressMap::Run> runs) {
  writeObjects(json, key, runs, [&](const object::AddressMap::Run &run) {
    json.attribute("old", run.oldAddress);
    json.attribute("old_size", run.oldSize);
    json.attribute("new", run.newAddress);
    json.attribute("new_size", run.newSize);
    json.attribute("kept", run.kept);
  });
}

} // namespace

void writeOutcome(Json &json, const driver::FileOutcome &file, Status status) {
  json.attribute("path", jsonText(file.path));
  json.attribute("status", static_cast<int>(status));
  if (!file.sha256.empty())
    json.attribute("sha256", file.sha256);
  json.attribute("other_gpu_objects", file.otherGpuObjects);
  writeObjects(json, "not_examined", file.unexamined, [&](const containers::Unexamined &each) {
    json.attribute("location", jsonText(each.location));
    json.attribute("reason", jsonText(each.reason));
    constexpr StringRef kinds[] = {"unopened", "link", "excluded"};
    json.attribute("kind", kinds[static_cast<size_t>(each.kind)]);
  });
  writeStrings(json, "warnings", file.warnings);
  json.attributeArray("failures", [&] {
    for (const Failure &failure : file.failures)
      writeFailure(json, failure);
  });
}

void writeCheckJson(llvm::raw_ostream &out, ArrayRef<FileReport> files,
                    const driver::Coverage &coverage) {
  writeFiles(out, "check", files, coverage, [](Json &json, const FileReport &file) {
    json.attribute("verdict", checkVerdict(file));
  });
}

void writeRewriteJson(llvm::raw_ostream &out, ArrayRef<FileReport> files,
                      const driver::Coverage &coverage) {
  writeFiles(out, "rewrite", files, coverage, [](Json &json, const FileReport &file) {
    json.attribute("outcome", rewriteOutcome(file));
    constexpr StringRef levels[] = {"none", "undecided", "without-solver", "full"};
    json.attribute("verified", file.rewritten && file.verified >= driver::Verified::withoutSolver);
    json.attribute("verification", levels[file.rewritten ? static_cast<size_t>(file.verified) : 0]);
    if (file.rewritten && !file.outputSha256.empty())
      json.attribute("output_sha256", file.outputSha256);
  });
}

void writeVerifyJson(llvm::raw_ostream &out, ArrayRef<driver::VerifiedFile> files,
                     const driver::Coverage &coverage) {
  writeJsonDocument(out, "verify", [&](Json &json) {
    writeStatus(json, files, coverage);
    writeObjects(json, "files", files, [&](const driver::VerifiedFile &file) {
      constexpr StringRef verdicts[] = {"same", "differs", "bad-input", "undecided"};
      writeOutcome(json, file, file.status());
      json.attribute("verdict", verdicts[static_cast<size_t>(file.status())]);
      writeObjects(json, "objects", file.objects,
                   [&](const auto &object) { writeVerifiedObject(json, object); });
    });
  });
}

void writeAddressMap(llvm::raw_ostream &out, ArrayRef<FileReport> files) {
  auto isRewritten = [](const FileReport &file) { return file.rewritten; };
  auto hasCosts = [](const ObjectReport &object) { return object.costs.has_value(); };
  writeJsonDocument(out, "address-map", [&](Json &json) {
    writeObjects(json, "files", llvm::make_filter_range(files, isRewritten), [&](auto &file) {
      json.attribute("path", jsonText(file.path));
      writeObjects(json, "objects", llvm::make_filter_range(file.objects, hasCosts),
                   [&](const ObjectReport &object) {
                     json.attribute("location", jsonText(object.location));
                     json.attribute("layout", nameOf(object.costs->layout));
                     writeRuns(json, "ranges", object.addresses.runs);
                     writeRuns(json, "trampolines", object.addresses.detours);
                   });
    });
  });
}

} // namespace restep::report
