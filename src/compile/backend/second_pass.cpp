#include "compile/backend/second_pass.h"

#include "compile/inspect/kernels.h"
#include "compile/passes/call_tree.h"
#include "compile/passes/remarks.h"
#include "compile/passes/resources.h"

#include <llvm/IR/Module.h>
#include <llvm/IR/StructuralHash.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Transforms/Utils/Cloning.h>

using namespace llvm;

namespace restep::compiler {
namespace {

using passes::CallTree;
using passes::Strategy;

struct Result {
  uint32_t scratchBytes = 0;
  unsigned waves = 0;
  bool heldByRegisters = false;

  std::string text() const {
    return formatv("{0} bytes of scratch and {1} waves", scratchBytes, waves);
  }
};

StringMap<Result> measure(StringRef object, const Module &module) {
  StringMap<Result> results;
  Expected<inspect::ObjectSummary> summary = inspect::summarise(asBytes(object));
  if (!summary) {
    consumeError(summary.takeError());
    return results;
  }
  for (const inspect::KernelSummary &kernel : summary->kernels) {
    const Function *function = module.getFunction(kernel.name);
    if (!function || !kernel.gpu)
      continue;
    // A workgroup of one wave leaves the registers as the only limit.
    occupancy::Usage registers{kernel.usage.vgprs, kernel.usage.sgprs, 0, kernel.gpu->waveSize};
    unsigned byRegisters = occupancyOf(*kernel.gpu, registers).waves;
    unsigned ceiling = passes::limitsOf(*function, kernel.usage.ldsBytes).waves.high;
    results[kernel.name] = {kernel.scratchBytes, std::min(byRegisters, ceiling),
                            byRegisters < ceiling};
  }
  return results;
}

struct Contender {
  Function *kernel = nullptr;
  Result first;
  /// Each distinct outcome so far, starting with the first attempt's.
  std::vector<std::pair<Strategy, Result>> attempts;
  /// Results by a hash of the code, since strategies often agree.
  std::map<uint64_t, Result> known;
  Result cautious;
};

/// A copy of `module` with only the code that `kernels` can run.
std::unique_ptr<Module> extract(const Module &module, ArrayRef<Function *> kernels) {
  CallTree tree(kernels);
  ValueToValueMapTy map;
  return CloneModule(module, map, [&](const GlobalValue *value) {
    return tree.isOpen() || isa<GlobalVariable>(value) || is_contained(tree.functions(), value);
  });
}

uint64_t hashOf(Function &kernel) {
  CallTree tree({&kernel});
  hash_code hash(0);
  for (Function *function : tree.functions())
    hash = hash_combine(hash, StructuralHash(*function, true));
  return hash;
}

class Contest {
public:
  Contest(Module &module, TargetMachine &machine, Generate generate)
      : module(module), machine(machine), generate(generate) {}

  SecondPass run(StringRef object) {
    findContenders(object);
    if (contenders.empty())
      return {};
    std::unique_ptr<Module> first = place({});
    for (Contender &contender : contenders)
      contender.known[hashOf(*first->getFunction(contender.kernel->getName()))] = contender.first;

    using enum Strategy::Order;
    using enum Strategy::Registers;
    attempt({registersFirst, 0, simple});
    for (Contender &contender : contenders)
      contender.cautious = contender.attempts.back().second;
    attempt({byCost, 0, any});
    for (Strategy::Registers registers : {any, simple, none})
      attempt({ldsFirst, 0, registers});
    StringMap<Result> stock = measureStock();

    SecondPass result;
    for (const Contender &contender : contenders) {
      auto found = stock.find(contender.kernel->getName());
      judge(contender, found == stock.end() ? contender.cautious : found->second, result);
    }
    return result;
  }

private:
  void findContenders(StringRef object) {
    StringMap<Result> results = measure(object, module);
    for (Function &kernel : module) {
      Result result = results.lookup(kernel.getName());
      if (result.scratchBytes == 0 && !result.heldByRegisters)
        continue;
      if (any_of(CallTree({&kernel}).functions(),
                 [](Function *callee) { return hasArrays(*callee); }))
        contenders.push_back({&kernel, result, {{Strategy{}, result}}});
    }
  }

  /// The contenders, with their arrays placed.
  std::unique_ptr<Module> place(const passes::ArrayOptions &options) const {
    SmallVector<Function *> kernels;
    for (const Contender &contender : contenders)
      kernels.push_back(contender.kernel);
    std::unique_ptr<Module> copy = extract(module, kernels);
    passes::runArrayPass(*copy, machine, options);
    return copy;
  }

  void attempt(Strategy strategy) {
    passes::ArrayOptions options;
    for (const Contender &contender : contenders) {
      strategy.waves = contender.cautious.waves;
      options.strategies[contender.kernel->getName()] = strategy;
    }
    std::unique_ptr<Module> placed = place(options);

    std::vector<uint64_t> hashes;
    std::vector<Function *> novel;
    for (const Contender &contender : contenders) {
      Function *kernel = placed->getFunction(contender.kernel->getName());
      if (!contender.known.contains(hashes.emplace_back(hashOf(*kernel))))
        novel.push_back(kernel);
    }
    StringMap<Result> results;
    if (!novel.empty())
      results = measure(generate(*extract(*placed, novel)).value_or(""), module);

    for (auto [contender, hash] : zip(contenders, hashes)) {
      StringRef name = contender.kernel->getName();
      if (results.contains(name))
        contender.known.try_emplace(hash, results[name]);
      if (contender.known.contains(hash))
        contender.attempts.emplace_back(options.strategies[name], contender.known[hash]);
    }
  }

  /// What LLVM's own promotion makes of the kernels for which there is a choice.
  StringMap<Result> measureStock() const {
    std::vector<Function *> kernels;
    for (const Contender &contender : contenders)
      if (contender.known.size() > 1)
        kernels.push_back(contender.kernel);
    if (kernels.empty())
      return {};
    setStockPromotion(true);
    std::optional<std::string> object = generate(*extract(module, kernels));
    setStockPromotion(false);
    return measure(object.value_or(""), module);
  }

  /// Of the attempts that are no worse than `bar`: the least scratch, the most waves, the earliest.
  static void judge(const Contender &contender, Result bar, SecondPass &pass) {
    auto best = std::ranges::min_element(contender.attempts, {}, [&](const auto &attempt) {
      const Result &result = attempt.second;
      return std::tuple(result.waves < bar.waves, result.scratchBytes, ~result.waves);
    });
    std::string name = passes::nameOf(*contender.kernel);
    if (best != contender.attempts.begin()) {
      pass.strategies[contender.kernel->getName()] = best->first;
      pass.remarks.push_back(formatv("{0}: the second pass gives {1}, where the first gave {2}",
                                     name, best->second.text(), contender.first.text()));
    } else {
      pass.remarks.push_back(formatv("{0}: the second pass found nothing better than {1}", name,
                                     contender.first.text()));
    }
  }

  Module &module;
  TargetMachine &machine;
  Generate generate;
  std::vector<Contender> contenders;
};

} // namespace

SecondPass runSecondPass(Module &module, StringRef object, TargetMachine &machine,
                         Generate generate) {
  return Contest(module, machine, generate).run(object);
}

void setStockPromotion(bool enabled) {
  for (StringRef name : {"disable-promote-alloca-to-vector", "disable-promote-alloca-to-lds"})
    static_cast<cl::opt<bool> *>(cl::getRegisteredOptions()[name])->setValue(!enabled);
}

bool hasArrays(const Function &function) {
  return !function.empty() && any_of(function.getEntryBlock(), IsaPred<AllocaInst>);
}

} // namespace restep::compiler
