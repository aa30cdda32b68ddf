// Choosing a home for each private array.
//
// Scratch is the slowest memory that a GPU has, so an array goes elsewhere if it can. Registers are
// free for constant indices and dear for per-lane ones. LDS costs the same for both, but takes the
// array's size for every lane of the workgroup. Each has a budget that protects occupancy.
//
// There are three rounds, each from the busiest array down: registers for arrays that are cheapest
// there, LDS for what is left, and registers again for what LDS could not hold.

#include "compile/passes/arena.h"
#include "compile/passes/move.h"
#include "compile/passes/passes.h"
#include "compile/passes/remarks.h"
#include "compile/passes/resources.h"

#include <llvm/Analysis/LoopInfo.h>
#include <llvm/Analysis/UniformityAnalysis.h>
#include <llvm/IR/DebugInfoMetadata.h>
#include <llvm/IR/Dominators.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/Transforms/Utils/PromoteMemToReg.h>

using namespace llvm;

namespace restep::passes {
namespace {

/// Costs, in instructions. A loop is taken to run 16 times.
namespace cost {
constexpr uint64_t uniformIndex = 3; ///< Setting M0, and a relative move.
constexpr uint64_t select = 2;       ///< With its compare, for each register that a lane may mean.
constexpr uint64_t ldsAccess = 4;
constexpr uint64_t ldsLatency = 24; ///< An indexed load cannot be started early.
/// Code that indexes registers piece by piece grows until it takes minutes to compile.
constexpr uint64_t mostSelects = 384;
} // namespace cost

std::string describe(const Web &web) {
  SmallVector<std::string> names;
  for (AllocaInst *array : make_first_range(web.arrays)) {
    // Inlining and SROA add suffixes to the name that the source gave.
    StringRef name = array->getName().split(".sroa").first;
    while (name.rtrim("0123456789").ends_with(".i"))
      name = name.rsplit('.').first;
    names.push_back(name.empty() ? "an unnamed array" : "'" + name.str() + "'");
  }
  return formatv("{0}: {1} ({2} bytes)", nameOf(web.function()), join(names, " with "), web.bytes);
}

/// The first instruction of the web that has a place in the source, if any has.
const Instruction *locate(const Web &web) {
  for (Instruction &instruction : instructions(web.function()))
    if (instruction.getDebugLoc() && web.users.contains(&instruction))
      return &instruction;
  return web.arrays.front().first;
}

/// One array of one type, indexed directly, that fits one register tuple.
bool isSimple(const Web &web, const RegisterLayout &layout) {
  auto isDirect = [](Value *pointer) {
    auto *gep = dyn_cast<GetElementPtrInst>(pointer);
    return !isa<PHINode, SelectInst>(pointer) &&
           (!gep || count_if(gep->indices(), IsaPred<Instruction, Argument>) < 2);
  };
  return web.arrays.size() == 1 && web.bytes <= 128 &&
         all_equal(make_second_range(layout.columns)) &&
         all_of(make_first_range(web.pointers), isDirect);
}

/// Whether its indexed accesses fall into so many pieces that the code would be out of proportion.
bool isFragmented(const Web &web, const RegisterLayout &layout) {
  uint64_t accesses = 0, pieces = 0, selects = 0;
  for (const Access &access : web.accesses) {
    if (access.stride.step == 0)
      continue;
    SmallVector<unsigned> columns = layout.columnsOf(access);
    ++accesses;
    pieces += columns.size();
    selects += sum_of(columns);
  }
  return selects > cost::mostSelects && pieces > 2 * accesses;
}

bool admits(const Strategy &strategy, const Web &web, const RegisterLayout &layout) {
  return strategy.registers == Strategy::Registers::any ||
         (strategy.registers == Strategy::Registers::simple && isSimple(web, layout));
}

class Placer {
public:
  Placer(Module &module, FunctionAnalysisManager &analyses, const ArrayOptions &options)
      : module(module), analyses(analyses), options(options) {}

  std::vector<Function *> run() {
    if (none_of(module, hasArrays))
      return {};
    if (options.place != Place::scratch && options.unoptimised)
      for (Function &function : module)
        if (!isDebugged(function))
          exposePointerVariables(function);

    registerRound(false);
    if (options.place != Place::scratch)
      for (Function *kernel : to_vector(make_pointer_range(make_filter_range(module, isKernel))))
        placeInLds(*kernel);
    registerRound(true);

    std::vector<Function *> functions;
    for (Function &function : module) {
      settleTheRest(function);
      if (changed.count(&function))
        functions.push_back(&function);
    }
    return functions;
  }

private:
  /// Whether a debugger is to find the variables of `function`, which it can only in scratch.
  bool isDebugged(const Function &function) const {
    const DISubprogram *source = function.getSubprogram();
    return options.unoptimised && options.place == Place::automatic && source &&
           source->getUnit()->getEmissionKind() == DICompileUnit::FullDebug;
  }

  /// Explains what stays in scratch, and keeps LLVM from moving it unless LLVM can do better.
  void settleTheRest(Function &function) {
    bool suitsLlvm = false;
    for (const Web &web : websOf({&function}, nullptr)) {
      explainScratch(web);
      suitsLlvm |= web.suitsLlvm && options.place != Place::scratch && !isDebugged(function);
    }
    if (options.excludeLlvm && !suitsLlvm)
      forbidPromotion(function);
  }

  void noteChange(Function &function) {
    analyses.invalidate(function, PreservedAnalyses::none());
    changed[&function] = true;
  }

  /// Unoptimised code keeps each pointer in a variable, which would count as storing an address.
  void exposePointerVariables(Function &function) {
    SmallVector<AllocaInst *> variables;
    for (Instruction &instruction : instructions(function))
      if (auto *variable = dyn_cast<AllocaInst>(&instruction))
        if (variable->getAllocatedType() == variable->getType() && variable->isStaticAlloca() &&
            isAllocaPromotable(variable))
          variables.push_back(variable);
    if (variables.empty())
      return;
    PromoteMemToReg(variables, analyses.getResult<DominatorTreeAnalysis>(function));
    noteChange(function);
  }

  SmallVector<AllocaInst *> arraysOf(Function &function) const {
    SmallVector<AllocaInst *> arrays;
    for (Instruction &instruction : instructions(function)) {
      auto *array = dyn_cast<AllocaInst>(&instruction);
      if (array &&
          (!options.unoptimised || array->isArrayAllocation() ||
           array->getAllocatedType()->isAggregateType() || array->getAllocatedType()->isVectorTy()))
        arrays.push_back(array);
    }
    return arrays;
  }

  uint64_t frequencyOf(const Access &access) {
    BasicBlock *block = access.instruction->getParent();
    unsigned depth = analyses.getResult<LoopAnalysis>(*block->getParent()).getLoopDepth(block);
    return uint64_t{1} << 4 * std::min(depth + access.loops, 6U);
  }

  /// First those that cannot be in registers, then the rest; the busiest of each first.
  std::vector<Web> websOf(ArrayRef<Function *> functions, const CallTree *tree) {
    std::multimap<std::pair<bool, uint64_t>, Web, std::greater<>> ranked;
    DenseSet<AllocaInst *> seen;
    for (Function *function : functions) {
      for (AllocaInst *array : arraysOf(*function)) {
        if (seen.contains(array))
          continue;
        Web web = traceWeb(*array, tree);
        seen.insert_range(make_first_range(web.arrays));
        if (isDebugged(*function))
          web.whyNot = "must stay where a debugger finds it";
        uint64_t accesses = 0;
        for (const Access &access : web.accesses)
          accesses += frequencyOf(access);
        bool needsMemory = web.functions().size() > 1 || !RegisterLayout(web).whyNot.empty();
        ranked.emplace(std::pair(needsMemory, accesses), std::move(web));
      }
    }
    std::vector<Web> webs;
    for (Web &web : make_second_range(ranked))
      webs.push_back(std::move(web));
    return webs;
  }

  /// What the accesses of `web` cost in registers, and in LDS.
  std::pair<uint64_t, uint64_t> costsOf(const Web &web, const RegisterLayout &layout) {
    const UniformityInfo &uniformity = analyses.getResult<UniformityInfoAnalysis>(web.function());
    uint64_t registers = 0, lds = 0;
    for (const Access &access : web.accesses) {
      SmallVector<unsigned> columns = layout.columnsOf(access);
      uint64_t times = frequencyOf(access);
      lds += times * cost::ldsAccess * columns.size();
      if (access.stride.step == 0)
        continue;
      lds += access.reads ? times * cost::ldsLatency : 0;
      bool perLane = uniformity.isDivergent(access.pointer);
      for (unsigned length : columns)
        registers += times * (perLane ? cost::select * length : cost::uniformIndex);
    }
    return {registers, lds};
  }

  /// A callee follows the last of the kernels above it that has a strategy.
  DenseMap<Function *, Strategy> strategies() const {
    DenseMap<Function *, Strategy> result;
    for (Function &kernel : make_filter_range(module, isKernel)) {
      auto found = options.strategies.find(kernel.getName());
      if (found == options.strategies.end())
        continue;
      CallTree tree({&kernel});
      for (Function *function : tree.functions())
        result[function] = found->second;
    }
    return result;
  }

  void registerRound(bool last) {
    if (options.place != Place::automatic)
      return;
    DenseMap<Function *, Strategy> chosen = strategies();
    for (Function &function : module)
      if (Strategy strategy = chosen.lookup(&function);
          last || strategy.order != Strategy::Order::ldsFirst)
        placeInRegisters(function, strategy, last);
  }

  /// A callee has few registers that it can use without saving them to scratch.
  static unsigned registerBudget(const Function &function, bool generous) {
    if (isCallableCC(function.getCallingConv()))
      return generous ? 32 : 8;
    return limitsOf(function).vgprs() / (generous ? 2 : 4);
  }

  void placeInRegisters(Function &function, const Strategy &strategy, bool last) {
    std::vector<Web> webs = websOf({&function}, nullptr);
    if (webs.empty())
      return;
    unsigned budget =
        registerBudget(function, last && strategy.registers == Strategy::Registers::any);
    unsigned &spent = vgprsSpent[&function];
    Lifetimes lifetimes;
    Arena arena;
    SmallVector<AllocaInst *> chosen;
    for (const Web &web : webs) {
      AllocaInst *array = web.arrays.front().first;
      RegisterLayout layout(web);
      std::string &whyNot = reasons[array].registers = layout.whyNot;
      if (whyNot.empty() && isFragmented(web, layout))
        whyNot = "would be indexed in too many pieces";
      if (whyNot.empty() && !admits(strategy, web, layout))
        whyNot = "was measured to cost waves or spills there";
      if (!whyNot.empty())
        continue;
      uint32_t start = arena.findRoom(web, layout.vgprs, lifetimes, nullptr);
      auto [inRegisters, inLds] = costsOf(web, layout);
      if (spent + start + layout.vgprs > budget) {
        whyNot = formatv("needs {0} VGPRs, with {1} left of a budget of {2}", layout.vgprs,
                         budget - std::min(budget, spent + start), budget);
      } else if (!last && strategy.order == Strategy::Order::byCost && inRegisters > inLds) {
        whyNot = formatv("would cost {0} there, against {1}", inRegisters, inLds);
      } else {
        arena.take(web, start, layout.vgprs);
        chosen.push_back(array);
        const std::string &notLds = reasons[array].lds;
        explain(
            arraysPass, "Registers", locate(web),
            formatv("{0} is in registers: {1} VGPRs of a budget of {2}, at a cost of {3} against "
                    "{4} in LDS{5}",
                    describe(web), layout.vgprs, budget, inRegisters, inLds,
                    notLds.empty() ? "" : "; not in LDS, as " + notLds));
      }
    }
    spent += arena.size();
    for (AllocaInst *array : chosen)
      moveToRegisters(*array);
    if (!chosen.empty())
      noteChange(function);
  }

  struct LdsBudget {
    unsigned lanes = 0;
    uint32_t bytes = 0;
    std::string origin, closed;
  };

  LdsBudget ldsBudgetOf(Function &kernel) const {
    LdsUse use = ldsUseOf(kernel);
    Limits limits = limitsOf(kernel, use.bytesAtMost);
    LdsBudget budget{limits.groupSize.high, limits.gpu.ldsPerGroup, "a workgroup can have"};
    if (use.closed || !canNumberLanes(kernel))
      budget.closed = nameOf(kernel) + " " + (use.closed ? use.closed : "has no fixed group size");
    if (options.place == Place::automatic) {
      unsigned measured = options.strategies.lookup(kernel.getName()).waves;
      unsigned waves = std::min(limits.waves.high, measured ? measured : ~0U);
      uint32_t allowed = occupancy::ldsAllowing(limits.gpu, budget.lanes, waves);
      if (allowed < budget.bytes)
        budget = {budget.lanes, allowed,
                  formatv("{0} waves allow{1}", waves,
                          waves < limits.waves.high ? " (the kernel reaches no more)" : ""),
                  budget.closed};
    }
    budget.origin = formatv("the {0} that {1}", budget.bytes, budget.origin);
    budget.bytes -= std::min(budget.bytes, use.bytesAtMost);
    return budget;
  }

  static std::string whyNotLds(const Web &web, const CallTree &tree) {
    if (!web.whyNot.empty())
      return "it " + web.whyNot;
    for (AllocaInst *array : make_first_range(web.arrays))
      if (Function *home = array->getFunction(); tree.ancestorsOf(home).contains(home))
        return nameOf(*home) + " is recursive";
    return "";
  }

  void placeInLds(Function &kernel) {
    if (CallTree tree({&kernel});
        all_of(tree.functions(), [&](Function *each) { return arraysOf(*each).empty(); }))
      return;
    CalleeVersions versions(kernel, [&](Function &copy) { analyses.clear(copy, copy.getName()); });
    CallTree tree({&kernel});
    std::vector<Web> webs = websOf(tree.functions().getArrayRef(), &tree);
    LdsBudget budget = ldsBudgetOf(kernel);
    uint64_t spent = 0;
    Lifetimes lifetimes;
    // Webs with different units cannot share: one lane's bytes would be another's.
    std::map<unsigned, Arena> pools;
    std::vector<LdsMove> moves;
    FunctionSet touched;
    for (const Web &web : webs) {
      std::string whyNot = budget.closed.empty() ? whyNotLds(web, tree) : budget.closed;
      if (whyNot.empty()) {
        unsigned unit = ldsUnitOf(web);
        Arena &pool = pools[unit];
        uint32_t size = alignTo(web.bytes, unit),
                 start = pool.findRoom(web, size, lifetimes, &tree);
        uint64_t growth =
            uint64_t{std::max(start + size, pool.size()) - pool.size()} * budget.lanes;
        std::string price = formatv("{0} more bytes for {1} lanes, with {2} left of {3}", growth,
                                    budget.lanes, budget.bytes - spent, budget.origin);
        if (spent + growth <= budget.bytes) {
          spent += growth;
          pool.take(web, start, size);
          moves.push_back({web.arrays.front().first, {unit, budget.lanes, start}});
          touched.insert_range(web.functions());
          explainLds(web, kernel, price);
          continue;
        }
        whyNot = nameOf(kernel) + " would need " + price;
      }
      for (AllocaInst *array : make_first_range(web.arrays))
        reasons[array].lds = whyNot;
    }
    if (!moves.empty())
      applyLds(kernel, tree, touched, moves);
  }

  void applyLds(Function &kernel, const CallTree &tree, const FunctionSet &touched,
                std::vector<LdsMove> &moves) {
    ValueToValueMapTy copies;
    FunctionSet paths = tree.pathsTo(touched);
    tree.makePrivate(touched, copies);
    for (Function *function : paths) {
      analyses.clear(*function, function->getName());
      if (!copies.count(function))
        continue;
      vgprsSpent[copies[function]] = vgprsSpent.lookup(function);
      for (AllocaInst *array : arraysOf(*function))
        reasons[copies[array]] = reasons.lookup(array);
    }
    for (LdsMove &move : moves)
      if (Value *copy = copies.lookup(move.array))
        move.array = cast<AllocaInst>(copy);
    for (Function *function : moveToLds(kernel, moves))
      noteChange(*function);
  }

  void explainLds(const Web &web, const Function &kernel, const std::string &price) {
    std::string notRegisters = reasons.lookup(web.arrays.front().first).registers;
    explain(arraysPass, "Lds", locate(web),
            formatv("{0} is in the LDS of {1}: {2}{3}", describe(web), nameOf(kernel), price,
                    notRegisters.empty() ? "" : "; not in registers, as it " + notRegisters));
  }

  void explainScratch(const Web &web) {
    Reasons why = reasons.lookup(web.arrays.front().first);
    std::string text = describe(web) + " stays in scratch";
    if (options.place == Place::scratch)
      text += ", as asked";
    else if (why.lds == "it " + why.registers)
      text += ", as " + why.lds;
    else
      text += (why.registers.empty() ? ":" : ": not in registers, as it " + why.registers + ";") +
              " not in LDS, as " + (why.lds.empty() ? "no kernel here calls this copy" : why.lds);
    if (web.suitsLlvm && options.place != Place::scratch)
      text += "; LLVM's own promotion may still take it";
    explain<OptimizationRemarkMissed>(arraysPass, "Scratch", locate(web), text);
    if (options.place == Place::lds && !why.lds.empty())
      warn(web.function(), text);
  }

  /// Why an array is not in registers, to follow "it", and why it is not in LDS.
  struct Reasons {
    std::string registers, lds;
  };

  Module &module;
  FunctionAnalysisManager &analyses;
  const ArrayOptions &options;
  struct NoFollow : ValueMapConfig<Value *> {
    enum { FollowRAUW = false };
  };
  // These maps drop the entries of what is erased.
  ValueMap<Value *, Reasons, NoFollow> reasons;
  ValueMap<Value *, unsigned, NoFollow> vgprsSpent;
  ValueMap<Value *, bool, NoFollow> changed;
};

} // namespace

std::vector<Function *> placeArrays(Module &module, FunctionAnalysisManager &analyses,
                                    const ArrayOptions &options) {
  return Placer(module, analyses, options).run();
}

} // namespace restep::passes
