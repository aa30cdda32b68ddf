// Where the passes run.
//
// Bounds are propagated after inlining, when the calls that remain are known, and before LLVM's
// attributor, which would give a shared callee one range before it could be cloned. Arrays are
// placed last, when unrolling has made all the indices constant that it can.

#include "compile/passes/byte_permutes.h"
#include "compile/passes/passes.h"

#include <llvm/IR/Module.h>
#include <llvm/Passes/PassBuilder.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/InstCombine/InstCombine.h>
#include <llvm/Transforms/Scalar/ADCE.h>
#include <llvm/Transforms/Scalar/EarlyCSE.h>

using namespace llvm;

namespace restep::passes {
namespace {

struct BoundsPass : PassInfoMixin<BoundsPass> {
  explicit BoundsPass(bool clone) : clone(clone) {}
  static StringRef name() { return boundsPass; }
  static bool isRequired() { return true; }

  PreservedAnalyses run(Module &module, ModuleAnalysisManager &) const {
    // clang also gives a plugin the host's half of a HIP program.
    if (!module.getTargetTriple().isAMDGCN())
      return PreservedAnalyses::all();
    propagateBounds(module, clone);
    return PreservedAnalyses::none();
  }

  bool clone;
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
    for (Function &function : module)
      if (hideOriginsOfBytes(function))
        changed.push_back(&function);
    return changed.empty() ? PreservedAnalyses::all() : PreservedAnalyses::none();
  }

  ArrayOptions options;
};

bool parsePass(StringRef name, ModulePassManager &passes, Place place) {
  auto is = [&](StringRef pass, StringRef parameter) {
    return name == (pass + "<" + parameter + ">").str();
  };
  if (name == boundsPass || is(boundsPass, "clone"))
    passes.addPass(BoundsPass(name != boundsPass));
  else if (name == arraysPass)
    passes.addPass(ArraysPass({place}));
  else if (is(arraysPass, "auto"))
    passes.addPass(ArraysPass({Place::automatic}));
  else if (is(arraysPass, "lds"))
    passes.addPass(ArraysPass({Place::lds}));
  else if (is(arraysPass, "scratch"))
    passes.addPass(ArraysPass({Place::scratch}));
  else
    return false;
  return true;
}

void addBoundsToPipelines(PassBuilder &builder) {
  builder.registerOptimizerEarlyEPCallback(
      [](ModulePassManager &passes, OptimizationLevel level, ThinOrFullLTOPhase) {
        passes.addPass(BoundsPass(level.getSpeedupLevel() >= 2));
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
          passes.addPass(ArraysPass({place, level == OptimizationLevel::O0}));
      });
}

void optimise(Module &module, TargetMachine &machine, unsigned level, bool stock) {
  if (level == 0) {
    if (!stock)
      propagateBounds(module, false);
    return;
  }
  // As clang sets them.
  PipelineTuningOptions tuning;
  tuning.LoopUnrolling = tuning.LoopInterleaving = level >= 2;
  tuning.LoopVectorization = tuning.SLPVectorization = level >= 2;
  runPasses(module, machine, tuning, [&](PassBuilder &builder) {
    if (!stock)
      addBoundsToPipelines(builder);
    return builder.buildPerModuleDefaultPipeline(level == 1   ? OptimizationLevel::O1
                                                 : level == 2 ? OptimizationLevel::O2
                                                              : OptimizationLevel::O3);
  });
}

void runArrayPass(Module &module, TargetMachine &machine, const ArrayOptions &options) {
  runPasses(module, machine, {}, [&](PassBuilder &) {
    ModulePassManager passes;
    passes.addPass(ArraysPass(options));
    return passes;
  });
}

} // namespace restep::passes
