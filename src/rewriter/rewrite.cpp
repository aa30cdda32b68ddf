// The pipeline for one object: analyse, find sites, edit, lay out, write.
#include "rewriter/rewrite.h"

#include "rewriter/costs.h"
#include "rewriter/errata/control.h"

#include "rewriter/targets_log.h"

namespace restep::rewrite {
namespace {

using analysis::Program;
using rules::Rule;

class Pipeline {
public:
  explicit Pipeline(const Options &options)
      : options(options), settings{options.rules, options.e5m3, options.maskOnlyOutsideClusters} {
    if (options.entryStubs)
      settings.rules.set(Rule::entryPrologue);
  }

  Error check(Bytes input) {
    TRY_ASSIGN(object, object::CodeObject::parse(input));
    if (object::targetOf(input) != object::Target::gfx1250 && options.rules.mask())
      return badInput("the object is for {0}, not gfx1250", object.processor());
    TRY_ASSIGN(program, Program::analyse(object, options.jobs));
    if (options.log)
      logTargets(*program, options.log);
    // A log should say what else is wrong first.
    if (!options.log)
      TRY(program->checkDecodable());
    found = survey(*program, settings, options.jobs);
    result.findings = summarise(*program, found, options.listSites, owners);
    return result.findings.safe() ? program->checkDecodable() : Error::success();
  }

  Error rewrite() {
    analysis::Headrooms headrooms(*program, options.keepsScratchSize);
    TRY_ASSIGN(object::ObjectChanges changes, chooseLayout(headrooms));
    TRY(program->checkDecodable());
    TRY(headrooms.declare(editing.needs, changes, result.findings.warnings));
    measureCosts(*program, found, editing, overheads, changes, std::move(owners), result.findings,
                 result.costs, options.jobs);
    TRY_ASSIGN(result.output,
               object::writeObject(object, changes, settings.rules.has(Rule::revisionTag),
                                   result.findings.warnings));
    result.addresses = std::move(changes.addresses);
    return Error::success();
  }

  /// Which words are code is then partly inferred, from clues that new code can change.
  bool infersCode() const { return program->immovable || program->holdsData; }

  Rewritten result;

private:
  Expected<object::ObjectChanges> chooseLayout(analysis::Headrooms &headrooms) {
    if (options.layout != Layout::preserve) {
      Error immovable = checkMovable();
      if (!immovable) {
        TRY(edit(headrooms));
        Expected<object::ObjectChanges> changes = layout::relocate(jobFor(headrooms));
        if (changes)
          return changes;
        immovable = changes.takeError();
      }
      if (options.layout)
        return immovable;
      result.costs.fallbackReason = takeFailure(std::move(immovable)).message();
    }

    result.costs.layout = Layout::preserve;
    settings.editsStandAlone = true;
    layout::PreserveOptions preserving = preserveOptions();
    TRY(edit(headrooms));
    Expected<object::ObjectChanges> changes = layout::preserve(jobFor(headrooms), preserving);
    if (changes)
      return changes;
    Failure failure = takeFailure(changes.takeError());
    if (failure.place)
      failure.place->rule = ruleAt(*failure.place);
    if (!result.costs.fallbackReason.empty())
      failure.cause += "; nor can the code move: " + result.costs.fallbackReason;
    return makeError(std::move(failure));
  }

  /// Layout knows nothing of rules, so its refusals get theirs here.
  StringRef ruleAt(const Place &place) const {
    for (const analysis::Owner &owner : owners)
      if (program->nameOf(owner) == place.function)
        for (const rules::Site &site : found.sites[program->functionIndexAt(owner.begin)])
          if (site.at == owner.begin + place.offset / 4)
            return rules::nameOf(site.rule);
    return "";
  }

  Error checkMovable() const {
    if (!program->immovable)
      return Error::success();
    return atPlace(program->placeOf(program->immovable->at),
                   refuse("a code address is not accounted for: {0}", program->immovable->cause));
  }

  layout::PreserveOptions preserveOptions() {
    layout::PreserveOptions preserving;
    bool isAccounted = !program->immovable && !options.distrustUnknownTargets;
    preserving.knowsEveryTarget = isAccounted || knowsEveryTarget(*program);
    preserving.prefersGateways = options.distrustUnknownTargets;
    if (options.log)
      preserving.log = options.log;
    if (options.log && !preserving.knowsEveryTarget)
      options.log(
          "unresolved control-flow target disables NOP-sled emission, trampoline coalescing, "
          "source relocation, and .text gateways");

    if (options.entryStubs && !object.relocatable) {
      settings.rules.set(Rule::entryPrologue, false);
      for (auto [index, kernel] : llvm::enumerate(object.kernels))
        if (analysis::Pos entry = program->text.wordAt(kernel.entry);
            entry != analysis::noPos &&
            !rules::hasPrologue(*program, program->graph.blockAt(entry)))
          preserving.entryStubs.push_back(index);
    }
    return preserving;
  }

  Error edit(analysis::Headrooms &headrooms) {
    TRY_ASSIGN(editing, makeEdits(*program, headrooms, found, settings, options.jobs));
    overheads.assign(editing.edits.size(), {});
    return Error::success();
  }

  layout::Job jobFor(analysis::Headrooms &headrooms) {
    return {*program, headrooms, options.jobs, editing.edits, editing.needs, overheads};
  }

  const Options &options;
  rules::Settings settings;
  object::CodeObject object;
  std::unique_ptr<Program> program;
  Survey found;
  std::vector<analysis::Owner> owners;
  Editing editing;
  std::vector<layout::Overhead> overheads;
};

Error checkOutput(const Image &output, Options options) {
  options.listSites = true;
  ByteVector bytes = output.toBytes();
  constexpr const char *cause = "code and data are too mixed for the output to pass the check: {0}";
  Expected<Findings> findings = checkObject(bytes, options);
  if (!findings)
    return refuse(cause, takeFailure(findings.takeError()).message());
  if (findings->safe())
    return Error::success();
  const Site &site = findings->sites.front();
  const FunctionSites &function = findings->functions[site.function];
  return atPlace({function.name, site.address - function.address, site.mnemonic.str(),
                  rules::nameOf(site.rule).str()},
                 refuse(cause, "these words would be taken for a site"));
}

} // namespace

Expected<Findings> checkObject(Bytes input, const Options &options) {
  Options quiet = options;
  quiet.log = nullptr;
  Pipeline pipeline(quiet);
  TRY(pipeline.check(input));
  return std::move(pipeline.result.findings);
}

Expected<Rewritten> rewriteObject(Bytes input, const Options &options) {
  Pipeline pipeline(options);
  TRY(pipeline.check(input));
  if (pipeline.result.findings.safe())
    return std::move(pipeline.result);
  TRY(pipeline.rewrite());
  if (pipeline.infersCode())
    TRY(checkOutput(*pipeline.result.output, options));
  return std::move(pipeline.result);
}

} // namespace restep::rewrite
