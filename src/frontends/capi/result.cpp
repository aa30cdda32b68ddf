#include "frontends/capi/result.h"

#include "driver/report/summary.h"
#include "driver/report/table.h"
#include "support/text.h"

namespace restep::capi {

using report::counted;

Result::Result() : restep_result{.message = "", .json = ""} {}

void Result::add(const Item &item) {
  static const Place nowhere;
  const Place &place = item.place ? *item.place : nowhere;
  auto keep = [&](StringRef text) { return strings.save(text).data(); };
  itemList.push_back(new (allocator) restep_item{
      item.kind, keep(item.location), keep(place.function), place.offset, keep(place.rule),
      item.count, keep(item.text), keep(path)});
  items = itemList.data();
  item_count = itemList.size();
}

void Result::addSites(const driver::ObjectReport &object) {
  const rewrite::Findings &findings = object.findings;
  for (const rewrite::Site &site : findings.sites) {
    const rewrite::FunctionSites &function = findings.functions[site.function];
    const rules::RuleInfo &rule = rules::infoOf(site.rule);
    add({RESTEP_ITEM_SITES, object.location, site.mnemonic.empty() ? rule.trigger : site.mnemonic,
         Place{function.name, site.address - function.address, "", rule.name.str()}, 1});
  }
  if (!findings.sites.empty())
    return;
  for (const rewrite::FunctionSites &function : findings.functions)
    for (const rules::RuleInfo &rule : rules::allRules())
      if (uint32_t count = function.counts[static_cast<size_t>(rule.rule)])
        add({RESTEP_ITEM_SITES, object.location, rule.reason,
             Place{function.name, 0, "", rule.name.str()}, count});
}

void Result::addOutcome(const driver::FileOutcome &file) {
  for (const containers::Unexamined &entry : file.unexamined)
    add({RESTEP_ITEM_UNEXAMINED, entry.location, entry.reason});
  for (const std::string &warning : file.warnings)
    add({RESTEP_ITEM_WARNING, "", warning});
  for (const Failure &failure : file.failures)
    add({failure.status == Status::finding ? RESTEP_ITEM_DIFFERENCE : RESTEP_ITEM_FAILURE,
         failure.context, failure.cause, failure.place});
}

void Result::conclude(const std::string &text) { message = strings.save(printable(text)).data(); }

/// `text` is the message unless there is a failure.
template <typename File>
void Result::conclude(const driver::Reports<File> &reports, std::string text) {
  for (const auto &skipped : {reports.coverage.excluded, reports.coverage.backups})
    for (const std::string &each : skipped) {
      path = each;
      add({RESTEP_ITEM_UNEXAMINED, "", "it is excluded, or a backup"});
    }
  path = {};
  status = static_cast<restep_status>(reports.status());
  if (size_t parts = reports.leftOut().total())
    text += "; " + counted(parts, "part") + " not examined";
  for (const File &file : reports.files)
    if (auto decisive = std::ranges::find(file.failures, reports.status(), &Failure::status);
        decisive != file.failures.end())
      return conclude(decisive->message());
  std::optional<Failure> strict = reports.strictFailure();
  conclude(strict ? strict->message() : text);
}

void Result::describe(const driver::Reports<driver::FileReport> &reports) {
  bool rewritten = false;
  for (const driver::FileReport &file : reports.files) {
    path = file.path;
    for (const driver::ObjectReport &object : file.objects) {
      addSites(object);
      for (const std::string &warning : object.findings.warnings)
        add({RESTEP_ITEM_WARNING, object.location, warning});
    }
    addOutcome(file);
    objects += file.objects.size();
    sites += report::totalOf(file.counts());
    rewritten |= file.rewritten;
  }
  std::string text = objects ? "safe on A0" : "no gfx1250 code";
  if (sites)
    text = (rewritten ? "rewrote " : "needs rewriting: ") + counted(sites, "site");
  conclude(reports, text);
}

void Result::describe(const driver::Reports<driver::VerifiedFile> &reports) {
  const Status verdict = reports.status();
  std::string text;
  for (const driver::VerifiedFile &file : reports.files) {
    path = file.path;
    for (const driver::VerifiedObject &object : file.objects) {
      for (const verify::Finding &finding : object.result.findings) {
        bool differs = finding.verdict == verify::Verdict::differs;
        add({differs ? RESTEP_ITEM_DIFFERENCE : RESTEP_ITEM_UNDECIDED, object.location,
             finding.message(), finding.place});
        if (text.empty() && driver::statusOf(finding.verdict) == verdict)
          text = finding.message();
      }
    }
    addOutcome(file);
    objects += file.objects.size();
  }
  conclude(reports, verdict == Status::ok ? "no difference found" : text);
}

void Result::fail(const Failure &failure) {
  addOutcome({.failures = {failure}});
  status = static_cast<restep_status>(failure.status);
  conclude(failure.message());
}

void Result::setOutput(ByteVector bytes) {
  outputBytes = std::move(bytes);
  output = outputBytes.data();
  output_size = outputBytes.size();
}

void Result::setJson(llvm::function_ref<void(llvm::raw_ostream &)> write) {
  llvm::raw_string_ostream out(jsonText);
  write(out);
  json = jsonText.c_str();
}

} // namespace restep::capi
