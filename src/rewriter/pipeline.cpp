// The pipeline for one object.
#include "rewriter/provenance.h"
#include "rewriter/state.h"
#include "support/parallel.h"

namespace restep::rewrite {
namespace {

using rules::Rule;

Error read(State &state) {
  TRY_ASSIGN(state.object, object::CodeObject::parse(state.input));
  // Only the entry prologue is for all of gfx12.5.
  rules::RuleSet specific = state.options.rules;
  specific.set(Rule::entryPrologue, false);
  if (object::targetOf(state.input) != object::Target::gfx1250 && specific.mask())
    return badInput("the object is for {0}, not gfx1250", state.object.processor());
  return Error::success();
}

Error scan(State &state) {
  return state.program.findBlocks(state.object, errata::watchlist(), state.options.jobs);
}

Error resolveJumps(State &state) {
  state.program.resolveJumps(state.options.jobs);
  return Error::success();
}

Error groupFunctions(State &state) {
  state.program.groupFunctions(state.options.jobs);
  state.headrooms.emplace(state.program, state.options.keepsScratchSize);
  state.needs.resize(state.program.functions.all.size());
  state.functions.reserve(state.needs.size());
  for (const analysis::Function &extent : state.program.functions.all)
    state.functions.emplace_back(state.program, extent);
  return Error::success();
}

Error solveModes(State &state) {
  state.program.solveModes(state.options.jobs);
  return state.onlyChecks ? state.program.checkDecodable() : state.policy.inspect(state.program);
}

/// Runs a pass over each function on its own, in parallel.
Error forEachFunction(State &state, llvm::function_ref<Error(edit::Pass &)> run) {
  const Options &options = state.options;
  const edit::Settings settings{options.rules, options.e5m3, options.cautious};
  std::vector<analysis::Registers> registers(workersFor(state.functions.size(), options.jobs),
                                             {state.program, *state.headrooms});
  return state.program.functions.forEach(options.jobs, [&](uint32_t index, unsigned worker) {
    edit::Pass pass{state.functions[index], state.program,     settings,
                    state.functions,        registers[worker], state.needs[index]};
    Error error = run(pass);
    pass.function.commit();
    return error;
  });
}

template <Error (*run)(edit::Pass &, const errata::Errata &)> Error withErrata(State &state) {
  errata::Errata all;
  for (auto [index, erratum] : llvm::enumerate(all))
    erratum = &state.policy.erratumFor(static_cast<Rule>(index));
  return forEachFunction(state, [&](edit::Pass &pass) { return run(pass, all); });
}

template <Rule rule> Error passOf(State &state) {
  auto *pass = state.policy.erratumFor(rule).pass;
  return pass && state.options.rules.has(rule) ? forEachFunction(state, pass) : Error::success();
}

template <Error (*run)(edit::Pass &)> Error edits(State &state) {
  return forEachFunction(state, run);
}

Error declareResources(State &state) {
  return state.headrooms->declare(state.needs, *state.changes, state.result.findings.warnings);
}

Error write(State &state) {
  TRY(state.program.checkDecodable());
  state.changes->madeWith = describeOptions(state.options, state.result.costs.layout);
  TRY_ASSIGN(state.result.output, object::writeObject(state.object, *state.changes,
                                                      state.options.rules.has(Rule::revisionTag),
                                                      state.result.findings.warnings));
  state.result.addresses = std::move(state.changes->addresses);
  return Error::success();
}

struct Stage {
  enum Runs : uint8_t { always, toRewrite, ifUnsafe };

  StringRef name;
  Error (*run)(State &);
  Runs when = always;
};

constexpr Stage stages[] = {
    {"read", read},
    {"scan", scan},
    {"jumps", resolveJumps},
    {"functions", groupFunctions},
    {"modes", solveModes},
    {"find-sites", withErrata<errata::findSites>},
    {"tensor-mask", passOf<Rule::tensorMask>, Stage::toRewrite},
    {"replace", withErrata<errata::replaceSites>, Stage::toRewrite},
    {"wmma-spacing", passOf<Rule::wmmaSpacing>},
    {"wmma-completion", passOf<Rule::wmmaCompletion>},
    {"reuse-hints", edits<edit::clearStaleReuseHints>, Stage::toRewrite},
    {"setreg-mode", passOf<Rule::setregMode>, Stage::toRewrite},
    {"followers", edits<edit::keepFollowersSafe>, Stage::toRewrite},
    {"clause", passOf<Rule::clause>},
    {"findings", summarise},
    {"layout", chooseLayout, Stage::ifUnsafe},
    {"resources", declareResources, Stage::ifUnsafe},
    {"costs", measureCosts, Stage::ifUnsafe},
    {"write", write, Stage::ifUnsafe},
};

Error run(State &state) {
  const Observer &observer = state.options.observer;
  for (const Stage &stage : stages) {
    if (stage.when != Stage::always && state.onlyChecks)
      continue;
    if (stage.when == Stage::ifUnsafe && state.result.findings.safe())
      return state.program.checkDecodable();
    StageTimer timer;
    TRY(stage.run(state));
    if (observer.onStage)
      observer.onStage(stage.name, timer.elapsed());
    if (observer.listsAfter == stage.name && !state.onlyChecks)
      listFunctions(state, stage.name);
    if (state.options.checksInvariants)
      TRY(checkInvariants(state, stage.name));
  }
  return Error::success();
}

const Policy &policyOf(const Options &options) {
  static const Policy own;
  return options.policy ? *options.policy : own;
}

Error checkOutput(const Image &output, Options options) {
  options.listSites = true;
  options.observer = {};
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

std::vector<std::string> stageNames() {
  std::vector<std::string> names;
  for (const Stage &stage : stages)
    names.push_back(stage.name.str());
  return names;
}

Expected<Findings> checkObject(Bytes input, const Options &options) {
  State state{input, options, policyOf(options), true};
  TRY(run(state));
  return std::move(state.result.findings);
}

Expected<Rewritten> rewriteObject(Bytes input, const Options &options) {
  State state{input, options, policyOf(options)};
  TRY(run(state));
  // New code can change the clues, and an old entry that is kept can make dead code look live.
  if (state.result.output && state.program.infersWhatIsCode())
    TRY(checkOutput(*state.result.output, options));
  return std::move(state.result);
}

} // namespace restep::rewrite
