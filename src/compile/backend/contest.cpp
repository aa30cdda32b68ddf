#include "compile/backend/contest.h"

#include "compile/backend/graft.h"
#include "compile/passes/call_tree.h"
#include "compile/passes/remarks.h"
#include "compile/passes/resources.h"

#include <llvm/IR/Module.h>
#include <llvm/IR/StructuralHash.h>
#include <llvm/Transforms/Utils/Cloning.h>

using namespace llvm;

namespace restep::compiler {
namespace {

using passes::CallTree;
using passes::Strategy;

/// What keeps a build within three times clang's time and half a second. At level 0, clang spends
/// far less on an instruction than we do.
uint64_t budgetFor(uint64_t clangsWork, uint64_t spentOnClangs, unsigned level) {
  return level == 0 ? clangsWork + 8000 : 5 * clangsWork / 2 - spentOnClangs + 2500;
}

std::string describe(const Usage &usage) {
  return formatv("{0} bytes of scratch and {1} waves", usage.scratchBytes, usage.waves);
}

/// Of a kernel and all that it calls.
struct Fingerprint {
  explicit Fingerprint(Function &kernel) {
    CallTree tree({&kernel});
    for (const Function *function : tree.functions()) {
      hash = hash_combine(hash, StructuralHash(*function, true));
      work += workOf(*function);
    }
  }
  uint64_t hash = 0, work = 0;
};

struct Entrant {
  std::string name;
  bool hasArrays = false;
  unsigned wavesAskedFor = 0;
  uint64_t work = 0; ///< Of its largest version that may be chosen.
  std::optional<Usage> clangs, first;
  /// Our best attempt so far, among those that are no worse than clang's.
  std::optional<Usage> best;
  std::optional<Strategy> strategy; ///< Of `best`, unless that is the first.
  /// Why clang's version stands, until there is a `best`.
  std::string loss = "ours would exceed the budget of work";
  /// Strategies often give the same code.
  DenseSet<uint64_t> tried;

  bool wantsSecondPass() const {
    return !best || (hasArrays && (best->scratchBytes > 0 || best->limitedByVgprs));
  }

  /// Scratch is the price of waves that the kernel asks for, so there more waves always win.
  bool accepts(const Usage &usage) const {
    Usage bar = clangs.value_or(first.value_or(usage));
    return (bar.waves < wavesAskedFor && usage.waves > bar.waves) ||
           (usage.scratchBytes <= bar.scratchBytes && usage.dynamicStack <= bar.dynamicStack &&
            usage.waves >= bar.waves);
  }

  bool record(const Usage &usage) {
    if (!accepts(usage)) {
      loss = "ours has " + describe(usage);
      return false;
    }
    if (best &&
        std::pair(usage.scratchBytes, best->waves) >= std::pair(best->scratchBytes, usage.waves))
      return false;
    best = usage;
    return true;
  }
};

class Contest {
public:
  Contest(const Job &job, TargetMachine &machine, CodeGenerator &generator, const Module &ours,
          Module &clangs, uint64_t clangsWork)
      : job(job), machine(machine), generator(generator), ours(ours), donor(CloneModule(clangs)),
        reserve(workOf(clangs)), budget(budgetFor(clangsWork, reserve, job.level)),
        fallback(generator.generateAsClang(clangs)) {
    if (job.level == 0) // There clang promotes nothing, and our back end would.
      for_each(*donor, passes::forbidPromotion);
  }

  Candidate run() {
    Candidate first = runFirstPass();
    // Without figures there is nothing to compare, and without output nothing to keep.
    if (fallback.kernels.empty() && first.kernels.empty())
      return first.output || !fallback.output ? first : clangsForAll(first);
    bool firstIsGood = first.output && all_of(entrants, [](auto &each) { return each.best; });

    using enum Strategy::Order;
    using enum Strategy::Registers;
    for (Strategy strategy : {Strategy{byCost, any},
                              {ldsFirst, simple},
                              {registersFirst, simple},
                              {ldsFirst, any},
                              {ldsFirst, none}})
      attempt(strategy);

    if (!firstIsGood || any_of(entrants, [](auto &each) { return each.strategy; }))
      if (std::optional<Candidate> combined = combine())
        return explained(std::move(*combined));
    if (!firstIsGood)
      return fallback.output ? clangsForAll(first) : first;
    for (Entrant &entrant : entrants)
      std::tie(entrant.best, entrant.strategy) = std::pair(entrant.first, std::nullopt);
    return explained(std::move(first));
  }

private:
  passes::ArrayOptions options() const { return {.unoptimised = job.level == 0}; }

  bool spend(uint64_t work, uint64_t toKeep) {
    bool affordable = work + toKeep <= budget;
    budget -= affordable ? work : 0;
    return affordable;
  }

  Candidate runFirstPass() {
    std::unique_ptr<Module> module = CloneModule(ours);
    for (Function &kernel : make_filter_range(*module, passes::isKernel))
      entrants.push_back(
          {.name = kernel.getName().str(),
           .hasArrays = any_of(CallTree({&kernel}).functions(),
                               [](Function *each) { return passes::hasArrays(*each); }),
           .wavesAskedFor = passes::writtenRange(kernel, passes::Bound::waves)
                                ? passes::limitsOf(kernel).waves.low
                                : 0,
           .work = Fingerprint(kernel).work,
           .clangs = find(fallback.kernels, kernel.getName())});
    passes::runArrayPass(*module, machine, options());
    uint64_t work = workOf(*module);
    if (!spend(work, 0) && fallback.output) {
      generator.discardMessages();
      return {};
    }
    reserve = work;
    for (Entrant &entrant : entrants) {
      Fingerprint code(*module->getFunction(entrant.name));
      entrant.tried.insert(code.hash);
      entrant.work = code.work;
    }
    Candidate first = generator.generate(*module);
    for (Entrant &entrant : entrants) {
      entrant.loss = "ours fails";
      entrant.first = find(first.kernels, entrant.name);
      if (entrant.first)
        entrant.record(*entrant.first);
    }
    return first;
  }

  void attempt(Strategy strategy) {
    passes::ArrayOptions chosen = options();
    std::vector<StringRef> names;
    for (const Entrant &entrant : entrants) {
      if (!entrant.wantsSecondPass())
        continue;
      strategy.waves = entrant.clangs.value_or(entrant.first.value_or(Usage{})).waves;
      chosen.strategies[names.emplace_back(entrant.name)] = strategy;
    }
    if (names.empty() || budget <= reserve)
      return;
    std::unique_ptr<Module> module = extractKernels(ours, names);
    constexpr unsigned placementsPerGeneration = 4;
    if (!spend(workOf(*module) / placementsPerGeneration, reserve))
      return;
    passes::runArrayPass(*module, machine, chosen);

    names.clear();
    for (Entrant &entrant : entrants) {
      if (!entrant.wantsSecondPass())
        continue;
      Fingerprint code(*module->getFunction(entrant.name));
      uint64_t growth = code.work - std::min(code.work, entrant.work);
      if (!entrant.tried.insert(code.hash).second || !spend(code.work, reserve + growth))
        continue;
      names.push_back(entrant.name);
      entrant.work += growth;
      reserve += growth;
    }
    StringMap<Usage> results = generator.measure(*extractKernels(*module, names));
    for (Entrant &entrant : entrants)
      if (std::optional<Usage> usage = find(results, entrant.name); usage && entrant.record(*usage))
        entrant.strategy = chosen.strategies[entrant.name];
  }

  /// Each kernel's best version in one module, if that can be made and is as good as promised.
  std::optional<Candidate> combine() {
    while (any_of(entrants, [](auto &each) { return each.best; })) {
      passes::ArrayOptions chosen = options();
      std::vector<StringRef> losers;
      for (const Entrant &entrant : entrants) {
        if (!entrant.best)
          losers.push_back(entrant.name);
        else if (entrant.strategy)
          chosen.strategies[entrant.name] = *entrant.strategy;
      }
      std::unique_ptr<Module> module = CloneModule(ours);
      removeKernels(*module, losers);
      passes::runArrayPass(*module, machine, chosen);
      // The estimate is rough, so a little is lent for the sake of what has been measured.
      if (!graftKernels(*module, *donor, losers) || !spend(workOf(*module) * 2 / 3, 0))
        break;
      Candidate combined = generator.generate(*module);

      bool good = true, hopeless = false;
      for (Entrant &entrant : entrants) {
        std::optional<Usage> usage = find(combined.kernels, entrant.name);
        if (usage && entrant.accepts(*usage)) {
          entrant.best = entrant.best ? usage : std::nullopt;
          continue;
        }
        good = false;
        hopeless |= !entrant.best;
        entrant.best.reset();
        entrant.loss = usage ? "ours has " + describe(*usage) : "ours fails";
      }
      if (good)
        return combined;
      if (hopeless)
        break;
    }
    generator.discardMessages();
    return std::nullopt;
  }

  Candidate clangsForAll(const Candidate &first) {
    for (Entrant &entrant : entrants) {
      if (entrant.best)
        entrant.loss = "ours cannot be combined with the other kernels' code within the budget";
      entrant.best.reset();
    }
    for (const std::string &problem : first.messages.problems)
      fallback.messages.remarks.push_back("our attempt gave: " + problem);
    return explained(std::move(fallback));
  }

  Candidate explained(Candidate winner) const {
    for (const Entrant &entrant : entrants) {
      auto say = [&](const std::string &text) {
        winner.messages.remarks.push_back(demangle(entrant.name) + ": " + text);
      };
      std::string clangs = entrant.clangs ? describe(*entrant.clangs) : "no figures";
      if (!entrant.best) {
        say("clang's result is kept, with " + clangs + ", as " + entrant.loss);
        continue;
      }
      if (entrant.strategy && entrant.first)
        say("the second pass gives " + describe(*entrant.best) + ", where the first gave " +
            describe(*entrant.first));
      else if (entrant.first && entrant.wantsSecondPass())
        say("the second pass found nothing better than " + describe(*entrant.first));
      say("ours is kept, with " + describe(*entrant.best) + ", where clang gives " + clangs);
    }
    return winner;
  }

  static std::optional<Usage> find(const StringMap<Usage> &kernels, StringRef name) {
    return kernels.contains(name) ? std::optional(kernels.at(name)) : std::nullopt;
  }

  const Job &job;
  TargetMachine &machine;
  CodeGenerator &generator;
  const Module &ours;
  std::unique_ptr<Module> donor;
  /// What the second pass leaves of the budget, for combining its results.
  uint64_t reserve;
  uint64_t budget;
  Candidate fallback;
  std::vector<Entrant> entrants;
};

} // namespace

Candidate runContest(const Job &job, TargetMachine &machine, CodeGenerator &generator,
                     const Module &ours, Module &clangs, uint64_t clangsWork) {
  return Contest(job, machine, generator, ours, clangs, clangsWork).run();
}

} // namespace restep::compiler
