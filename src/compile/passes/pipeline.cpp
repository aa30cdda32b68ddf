// Where the passes run.
//
// Bounds are propagated after inlining, when the calls that remain are known, and before LLVM's
// attributor, which would give a shared callee one range before it could be cloned. Arrays are
// placed last, when unrolling has made all the indices constant that it can.

#include "compile/passes/passes.h"
#include "compile/passes/resources.h"
#include "compile/passes/workarounds.h"

#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/InstCombine/InstCombine.h>
#include <llvm/Transforms/Scalar/ADCE.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>

using namespace llvm;

namespace restep::passes {
namespace {

struct BoundsPass : PassInfoMixin<BoundsPass> {
  explicit BoundsPass(bool clone, bool *changed = nullptr) : clone(clone), changed(changed) {}
  static StringRef name() { return boundsPass; }
  static bool isRequired() { return true; }

  PreservedAnalyses run(Module &module, ModuleAnalysisManager &) const {
    // clang also gives a plugin the host's half of a HIP program.
    if (!module.getTargetTriple().isAMDGCN() || !propagateBounds(module, clone))
      return PreservedAnalyses::all();
    if (changed)
      *changed = true;
    return PreservedAnalyses::none();
  }

  bool clone;
  bool *changed;
};

struct ArraysPass : PassInfoMixin<ArraysPass> {
  explicit ArraysPass(ArrayOptions options) : options(std::move(options)) {}
  static StringRef name() { return arraysPass; }
  static bool isRequired() { return true; }

  PreservedAnalyses run(Module &module, ModuleAnalysisManager &analyses) const {
    if (!module.getTargetTriple().isAMDGCN())
      return PreservedAnalyses::all();
    auto &perFunction = analyses.getResult<FunctionAnalysisManagerModuleProxy>(module).getManager();
    std::vector<Function *> changed = placeArrays(module, perFunction, options);
    if (!options.unoptimised) {
      FunctionPassManager tidy;
      tidy.addPass(EarlyCSEPass());
      tidy.addPass(InstCombinePass());
      tidy.addPass(ADCEPass());
      for (Function *function : changed)
        tidy.run(*function, perFunction);
    }
    for (Function *function : changed)
      for (Instruction &instruction : instructions(*function))
        if (isa<InsertElementInst, ExtractElementInst>(instruction))
          boundIndex(instruction);
    return changed.empty() ? PreservedAnalyses::all() : PreservedAnalyses::none();
  }

  ArrayOptions options;
};

struct WorkaroundsPass : PassInfoMixin<WorkaroundsPass> {
  static StringRef name() { return workaroundsPass; }
  static bool isRequired() { return true; }

  static PreservedAnalyses run(Function &function, FunctionAnalysisManager &analyses) {
    bool changed = function.getParent()->getTargetTriple().isAMDGCN() &&
                   applyWorkarounds(function, analyses.getResult<UniformityInfoAnalysis>(function));
    return changed ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
};

/// For the plugin, which leaves LLVM's own promotion to the user and cannot reach the back end.
void addArrayPasses(ModulePassManager &passes, Place place, bool unoptimised) {
  passes.addPass(ArraysPass({.place = place, .unoptimised = unoptimised, .excludeLlvm = false}));
  passes.addPass(createModuleToFunctionPassAdaptor(WorkaroundsPass()));
}

bool parsePass(StringRef name, ModulePassManager &passes, Place place) {
  if (name.consume_front(boundsPass)) {
    if (!name.empty() && name != "<clone>")
      return false;
    passes.addPass(BoundsPass(!name.empty()));
    return true;
  }
  const StringMap<Place> places{{"", place},
                                {"<auto>", Place::automatic},
                                {"<lds>", Place::lds},
                                {"<scratch>", Place::scratch}};
  if (!name.consume_front(arraysPass) || !places.contains(name))
    return false;
  addArrayPasses(passes, places.at(name), false);
  return true;
}

void addBoundsToPipelines(PassBuilder &builder, bool *changed = nullptr) {
  builder.registerOptimizerEarlyEPCallback(
      [changed](ModulePassManager &passes, OptimizationLevel level, ThinOrFullLTOPhase) {
        passes.addPass(BoundsPass(level.getSpeedupLevel() >= 2, changed));
      });
}

/// Runs the passes that `build` makes, with every analysis at hand.
void runPasses(Module &module, TargetMachine &machine, const PipelineTuningOptions &tuning,
               function_ref<ModulePassManager(PassBuilder &)> build) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  PassInstrumentationCallbacks callbacks;
  callbacks.registerShouldRunOptionalPassCallback([](StringRef, Any unit) {
    const auto *function = any_cast<const Function *>(&unit);
    return !function || !(*function)->hasOptNone();
  });
  PassBuilder builder(&machine, tuning, std::nullopt, &callbacks);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  build(builder).run(module, modules);
}

} // namespace

void registerPasses(PassBuilder &builder, Place place) {
  builder.registerPipelineParsingCallback(
      [place](StringRef name, ModulePassManager &passes, ArrayRef<PassBuilder::PipelineElement>) {
        return parsePass(name, passes, place);
      });
  addBoundsToPipelines(builder);
  builder.registerOptimizerLastEPCallback(
      [place](ModulePassManager &passes, OptimizationLevel level, ThinOrFullLTOPhase phase) {
        // Before a link, calls and LDS variables are still missing.
        if (phase != ThinOrFullLTOPhase::FullLTOPreLink &&
            phase != ThinOrFullLTOPhase::ThinLTOPreLink)
          addArrayPasses(passes, place, level == OptimizationLevel::O0);
      });
}

bool optimise(Module &module, TargetMachine &machine, unsigned level, bool asClang) {
  if (level == 0 && !asClang)
    return propagateBounds(module, false);
  // As clang sets them.
  PipelineTuningOptions tuning;
  tuning.LoopUnrolling = tuning.LoopInterleaving = level >= 2;
  tuning.LoopVectorization = tuning.SLPVectorization = level >= 2;
  bool differs = false;
  runPasses(module, machine, tuning, [&](PassBuilder &builder) {
    if (!asClang) {
      addBoundsToPipelines(builder, &differs);
      builder.getPassInstrumentationCallbacks()->registerShouldRunOptionalPassCallback(
          [&](StringRef pass, Any unit) {
            if (pass != "AMDGPUPromoteAllocaToVectorPass")
              return true;
            differs |= hasArrays(*any_cast<const Function *>(unit));
            return false;
          });
    }
    return builder.buildPerModuleDefaultPipeline(
        std::array{OptimizationLevel::O0, OptimizationLevel::O1, OptimizationLevel::O2,
                   OptimizationLevel::O3}[level]);
  });
  return differs;
}

void runArrayPass(Module &module, TargetMachine &machine, const ArrayOptions &options) {
  runPasses(module, machine, {}, [&](PassBuilder &) {
    ModulePassManager passes;
    passes.addPass(ArraysPass(options));
    passes.addPass(VerifierPass());
    return passes;
  });
}

void runWorkarounds(Module &module, TargetMachine &machine) {
  runPasses(module, machine, {}, [&](PassBuilder &) {
    ModulePassManager passes;
    passes.addPass(createModuleToFunctionPassAdaptor(WorkaroundsPass()));
    return passes;
  });
}

} // namespace restep::passes
