#include "driver/files/driver.h"

#include "driver/files/collector.h"
#include "formats/packages/digest.h"

namespace restep::driver {
namespace {

using containers::FoundObject;

rewrite::Options optionsFor(const FoundObject &object, const Options &options) {
  rewrite::Options result = options.rewrite;
  result.jobs = object.jobs;
  return result;
}

ObjectReport reportOn(const FoundObject &object, rewrite::Findings findings,
                      const Options &options) {
  ObjectReport report{object.location, object.embedded, object.bytes.size(), std::move(findings)};
  report.provenance = object::readProvenance(object.bytes);
  if (options.describeSites && !report.findings.sites.empty())
    report.siteTexts = options.describeSites(object.bytes, report.findings.sites);
  return report;
}

Expected<ObjectReport> checkOne(const FoundObject &object, const Options &options) {
  TRY_ASSIGN(rewrite::Findings findings,
             rewrite::checkObject(object.bytes, optionsFor(object, options)));
  return reportOn(object, std::move(findings), options);
}

Expected<ObjectReport> rewriteOne(const FoundObject &object, const Options &options,
                                  std::optional<Image> &output) {
  if (object.embedded) {
    TRY_ASSIGN(ObjectReport report, checkOne(object, options));
    if (!report.findings.safe())
      return refuse("this object needs rewriting, but is embedded in data that cannot be written "
                    "back; run the program under 'restep exec', which rewrites it as it loads");
    return report;
  }
  TRY_ASSIGN(Checked result,
             rewriteChecked(object.bytes, optionsFor(object, options), options.verifies));
  std::vector<LoopSample> samples;
  if (result.output && options.sampleLoops)
    samples = options.sampleLoops(object.bytes, result);
  ObjectReport report = reportOn(object, std::move(result.findings), options);
  if (result.output) {
    report.loopSamples = std::move(samples);
    report.costs = std::move(result.costs);
    report.verified = result.verified;
    report.newSize = result.output->size();
    if (options.keepAddresses)
      report.addresses = std::move(result.addresses);
    output = std::move(result.output);
  }
  return report;
}

} // namespace

FileReport checkBytes(const Input &input, const Options &options) {
  Collector<ObjectReport> collector;
  auto visit = [&](const FoundObject &object) {
    if (object.isGfx1250)
      collector.add(object, checkOne(object, options));
    else
      collector.addOtherGpu();
    return Error::success();
  };
  FileReport report;
  report.objects = collector.finish(
      report, input,
      containers::forEachObject(input.bytes, visit,
                                walkOptionsFor(input, {options.rewrite.jobs, options.gate})));
  return report;
}

RewrittenFile rewriteBytes(const Input &input, const Options &options) {
  Collector<ObjectReport> collector;
  auto replace = [&](const FoundObject &object) -> Expected<std::optional<Image>> {
    std::optional<Image> output;
    if (object.isGfx1250)
      collector.add(object, rewriteOne(object, options, output));
    else
      collector.addOtherGpu();
    return output;
  };
  Expected<containers::Replaced> replaced = containers::replaceObjects(
      input.bytes, replace, walkOptionsFor(input, {options.rewrite.jobs, options.gate}));

  RewrittenFile file;
  if (replaced)
    file.output = std::move(replaced->output);
  file.report.objects =
      collector.finish(file.report, input,
                       replaced ? Expected<containers::Inventory>(std::move(replaced->inventory))
                                : replaced.takeError());
  if (!file.report.failures.empty())
    file.output.reset();
  file.report.rewritten = file.output.has_value();
  file.report.verified = file.output ? Verified::fully : Verified::no;
  for (const ObjectReport &object : file.report.objects)
    if (object.costs)
      file.report.verified = std::min(file.report.verified, object.verified);
  if (file.output && input.wantsHash)
    file.report.outputSha256 = packages::sha256Of(*file.output);
  return file;
}

} // namespace restep::driver
