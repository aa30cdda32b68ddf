#include "compile/backend/codegen.h"

#include "compile/backend/bank_switches.h"
#include "compile/inspect/kernels.h"
#include "compile/passes/remarks.h"
#include "compile/passes/resources.h"
#include "compile/passes/workarounds.h"

#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Utils/Cloning.h>

using namespace llvm;

namespace restep::compiler {
namespace {

struct LateWorkarounds final : FunctionPass {
  static inline char id;
  LateWorkarounds() : FunctionPass(id) {}

  void getAnalysisUsage(AnalysisUsage &usage) const override {
    usage.addRequired<UniformityInfoWrapperPass>();
    usage.setPreservesCFG();
  }
  bool runOnFunction(Function &function) override {
    return passes::applyWorkarounds(function,
                                    getAnalysis<UniformityInfoWrapperPass>().getUniformityInfo());
  }
};

/// The back end promotes arrays and hoists code itself, so the workarounds go after that.
struct BackEnd final : legacy::PassManager {
  explicit BackEnd(bool withWorkarounds) : withWorkarounds(withWorkarounds) {}

  void add(Pass *pass) override {
    if (withWorkarounds && pass->getPassName() == "Structurize control flow")
      PassManager::add(new LateWorkarounds);
    PassManager::add(pass);
  }

  bool withWorkarounds;
};

StringMap<Usage> usageOf(const std::optional<std::string> &object) {
  StringMap<Usage> kernels;
  if (auto summary =
          expectedToOptional(inspect::summarise(asBytes(object ? StringRef(*object) : ""))))
    for (const inspect::KernelSummary &kernel : summary->kernels)
      if (std::optional<occupancy::Occupancy> reached = kernel.occupancy())
        kernels[kernel.name] = {kernel.scratchBytes, kernel.dynamicStack, reached->waves,
                                reached->limit == occupancy::Limit::vgprs};
  return kernels;
}

/// About as many as the instructions that `instruction` becomes.
uint64_t weightOf(const Instruction &instruction) {
  if (isa<InsertElementInst, ExtractElementInst>(instruction)) {
    auto *vector = cast<FixedVectorType>(instruction.getOperand(0)->getType());
    bool isIndexed = !isa<Constant>(instruction.getOperand(instruction.getNumOperands() - 1));
    return isIndexed ? 2 * vector->getNumElements() : 1;
  }
  const Value *value = isa<StoreInst>(instruction) ? instruction.getOperand(0) : &instruction;
  auto *vector = dyn_cast<FixedVectorType>(value->getType());
  return 1 + (vector ? vector->getNumElements() / 4 : 0);
}

/// Straight-line strength reduction tries each sum or product against all with the same stride.
uint64_t strengthReductionPairsIn(const Function &function) {
  DenseMap<std::pair<unsigned, const Value *>, unsigned> earlier;
  uint64_t pairs = 0;
  for (const Instruction &each : instructions(function))
    if (is_contained({Instruction::Add, Instruction::Mul}, each.getOpcode()))
      pairs += earlier[{each.getOpcode(), each.getOperand(1)}]++;
  return pairs;
}

} // namespace

std::optional<std::string> CodeGenerator::runBackEnd(Module &module, Emit kind) {
  std::vector<std::pair<std::string, DiagnosticSeverity>> exports;
  for (const Function &function : module)
    if (!function.isDeclaration() && !function.isDiscardableIfUnused())
      exports.emplace_back(function.getName(), passes::isKernel(function) ? DS_Error : DS_Warning);

  SmallString<0> output;
  raw_svector_ostream out(output);
  BackEnd backEnd(job.candidates != Candidates::stock);
  backEnd.add(new TargetLibraryInfoWrapperPass(module.getTargetTriple()));
  machine.addPassesToEmitFile(backEnd, out, nullptr,
                              kind == Emit::assembly ? CodeGenFileType::AssemblyFile
                                                     : CodeGenFileType::ObjectFile);
  backEnd.run(module);

  // Without a word, the back end deletes a function that has a feature which the GPU lacks.
  for (const auto &[name, severity] : exports)
    if (!module.getFunction(name))
      module.getContext().diagnose(DiagnosticInfoGeneric(
          demangle(name) + " cannot be compiled: " + job.gpu +
              " lacks a feature that --mattr or its \"target-features\" asks for",
          severity));
  return messages.failed ? std::nullopt : std::optional(output.str().str());
}

std::optional<std::string> CodeGenerator::runGuardingBarriers(Module &module, Emit kind) {
  if (job.candidates == Candidates::stock || !job.gpu.starts_with("gfx125") || !hasBarriers(module))
    return runBackEnd(module, kind);
  std::unique_ptr<Module> spare = CloneModule(module);
  // If one candidate switches banks, the next very likely does.
  if (!switchesBanks) {
    std::optional<std::string> output = runBackEnd(module, kind);
    switchesBanks = output && maySwitchBanks(*spare, *output, kind);
    if (!switchesBanks)
      return output;
  }
  isolateBarriers(*spare);
  messages.remarks.emplace_back(
      "more than 256 VGPRs: the second pass keeps bank switches from crossing barriers");
  return runBackEnd(*spare, kind);
}

Candidate CodeGenerator::generate(Module &module) {
  Candidate candidate;
  if (job.emit == Emit::ir) {
    passes::runWorkarounds(module, machine);
    raw_string_ostream(candidate.output.emplace()) << module;
    candidate.messages = std::exchange(messages, {});
    if (job.candidates != Candidates::ours)
      candidate.kernels = measure(module);
    return candidate;
  }
  candidate.output = runGuardingBarriers(module, job.emit);
  candidate.messages = std::exchange(messages, {});
  std::optional<std::string> object = candidate.output;
  if (object && job.emit == Emit::assembly && job.candidates == Candidates::both)
    object = assembleQuietly(machine, *object);
  candidate.kernels = usageOf(object);
  return candidate;
}

Candidate CodeGenerator::generateAsClang(Module &module) {
  CodeGenOptLevel usual = machine.getOptLevel();
  machine.setOptLevel(job.level == 0 ? CodeGenOptLevel::None : usual);
  Candidate candidate = generate(module);
  machine.setOptLevel(usual);
  return candidate;
}

StringMap<Usage> CodeGenerator::measure(Module &module) {
  StringMap<Usage> kernels = usageOf(runBackEnd(module, Emit::object));
  discardMessages();
  return kernels;
}

uint64_t workOf(const Function &function) {
  // Scheduling and register allocation are quadratic in the length of a block.
  constexpr uint64_t perFunction = 40, perBlock = 4, doublingLength = 2000, pairsPerInstruction = 4;
  uint64_t work = function.empty() ? 0 : perFunction;
  for (const BasicBlock &block : function) {
    uint64_t length = sum_of(map_range(block, weightOf));
    work += perBlock + length + length * length / doublingLength;
  }
  return work + strengthReductionPairsIn(function) / pairsPerInstruction;
}

uint64_t workOf(const Module &module) {
  return sum_of(map_range(module, [](const Function &function) { return workOf(function); }));
}

} // namespace restep::compiler
