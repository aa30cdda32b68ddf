#include "frontends/capi/result.h"

#include "driver/report/table.h"
#include "support/text.h"

#include <numeric>

namespace restep::capi {

using report::counted;

Result::Result() : restep_result{.message = "", .json = ""} {}

void Result::add(const Item &item) {
  static const Place nowhere;
  const Place &place = item.place ? *item.place : nowhere;
  auto keep = [&](StringRef text) { return strings.save(text).data(); };
  itemList.push_back(new (allocator)
                         restep_item{item.kind, keep(item.location), keep(place.function),
                                     place.offset, keep(place.rule), item.count, keep(item.text)});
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

/// `text` is the message unless there is a failure.
void Result::conclude(const driver::FileOutcome &file, Status verdict, std::string text) {
  for (const containers::Unexamined &entry : file.unexamined)
    add({RESTEP_ITEM_UNEXAMINED, entry.location, entry.reason});
  for (const std::string &warning : file.warnings)
    add({RESTEP_ITEM_WARNING, "", warning});
  for (const Failure &failure : file.failures)
    add({failure.status == Status::finding ? RESTEP_ITEM_DIFFERENCE : RESTEP_ITEM_FAILURE,
         failure.context, failure.cause, failure.place});

  if (!file.unexamined.empty())
    text += "; " + counted(file.unexamined.size(), "part") + " not examined";
  auto decisive = std::ranges::find(file.failures, verdict, &Failure::status);
  status = static_cast<restep_status>(verdict);
  message =
      strings.save(printable(decisive == file.failures.end() ? text : decisive->message())).data();
}

void Result::describe(const driver::FileReport &file) {
  for (const driver::ObjectReport &object : file.objects) {
    addSites(object);
    for (const std::string &warning : object.findings.warnings)
      add({RESTEP_ITEM_WARNING, object.location, warning});
  }
  rewrite::SiteCounts counts = file.counts();
  objects = file.objects.size();
  sites = std::accumulate(counts.begin(), counts.end(), uint64_t{0});

  std::string text = objects ? "safe on A0" : "no gfx1250 code";
  if (sites)
    text = (file.rewritten ? "rewrote " : "needs rewriting: ") + counted(sites, "site");
  conclude(file, file.status(), text);
}

void Result::describe(const driver::VerifiedFile &file) {
  Status verdict = file.status();
  std::string text;
  for (const driver::VerifiedObject &object : file.objects) {
    for (const verify::Finding &finding : object.result.findings) {
      bool differs = finding.verdict == verify::Verdict::differs;
      add({differs ? RESTEP_ITEM_DIFFERENCE : RESTEP_ITEM_UNDECIDED, object.location,
           finding.message(), finding.place});
      if (text.empty() && driver::statusOf(finding.verdict) == verdict)
        text = finding.message();
    }
  }
  objects = file.objects.size();
  conclude(file, verdict, verdict == Status::ok ? "no difference found" : text);
}

void Result::fail(const Failure &failure) { conclude({.failures = {failure}}, failure.status, ""); }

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
