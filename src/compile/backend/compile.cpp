// From IR to the output: parse, optimise, place the arrays, generate code.

#include "compile/backend/bank_switches.h"
#include "compile/backend/job.h"
#include "compile/backend/messages.h"
#include "compile/backend/second_pass.h"
#include "compile/passes/resources.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/TargetParser.h>
#include <llvm/Transforms/Utils/Cloning.h>

using namespace llvm;

namespace restep::compiler {
namespace {

/// The names of the functions that the output must have, each with whether it is a kernel.
using Exports = std::vector<std::pair<std::string, bool>>;

Exports exportsOf(const Module &module) {
  Exports exports;
  for (const Function &function : module)
    if (!function.isDeclaration() && !function.isDiscardableIfUnused())
      exports.emplace_back(function.getName(), passes::isKernel(function));
  return exports;
}

class Compilation {
public:
  explicit Compilation(const Job &job) : job(job) {
    collectMessages(context, job.source.getBufferIdentifier(), messages);
  }

  std::optional<Product> run() {
    std::optional<std::string> output;
    setStockPromotion(job.stock);
    if (parse()) {
      passes::optimise(*module, *machine, job.level, job.stock);
      if (!messages.failed)
        output = job.stock ? emit(*module, job.emit) : placeArraysAndEmit();
    }
    // The back end repeats itself.
    for (StringRef problem :
         SetVector<StringRef>(messages.problems.begin(), messages.problems.end()))
      errs() << problem << "\n";
    if (!output)
      return std::nullopt;
    return Product{std::move(*output), std::move(messages.remarks)};
  }

private:
  bool parse() {
    SMDiagnostic error;
    ParserCallbacks callbacks([&](StringRef triple, StringRef) {
      machine = makeMachine(job, triple);
      return machine->createDataLayout().getStringRepresentation();
    });
    module = parseIR(job.source, error, context, callbacks);
    if (!module) {
      error.print(nullptr, errs(), false);
      return false;
    }
    module->setTargetTriple(machine->getTargetTriple());
    requireValid(*module, "invalid IR");
    for (Function &function : *module)
      if (!function.isDeclaration())
        setTarget(function);
    return true;
  }

  void requireValid(const Module &code, const std::string &complaint) const {
    std::string flaws;
    raw_string_ostream out(flaws);
    if (verifyModule(code, &out))
      fail(job, complaint + ": " + flaws);
  }

  void setTarget(Function &function) const {
    // Such code has the other GPU's wave size and features built in.
    StringRef own = function.getFnAttribute("target-cpu").getValueAsString();
    AMDGPU::GPUKind kind = AMDGPU::parseArchAMDGCN(own);
    if (kind != AMDGPU::GK_NONE && kind != AMDGPU::parseArchAMDGCN(job.gpu))
      fail(job, (function.getName() + " was compiled for " + own + ", not for " + job.gpu +
                 "; give that as --gpu, or remove its \"target-cpu\"")
                    .str());
    function.addFnAttr("target-cpu", job.gpu);
    StringRef features = function.getFnAttribute("target-features").getValueAsString();
    if (!job.features.empty())
      function.addFnAttr("target-features",
                         features.empty() ? job.features : features.str() + "," + job.features);
  }

  /// Code generation uses up the module.
  std::optional<std::string> emit(Module &code, Emit kind) {
    if (job.stock || kind == Emit::ir || !job.gpu.starts_with("gfx125") || !hasBarriers(code))
      return generate(code, kind);
    std::unique_ptr<Module> spare = CloneModule(code);
    std::optional<std::string> output = generate(code, kind);
    if (!output || !maySwitchBanks(*spare, *output, kind))
      return output;
    isolateBarriers(*spare);
    messages.remarks.emplace_back(
        "more than 256 VGPRs: the second pass keeps bank switches from crossing barriers");
    return generate(*spare, kind);
  }

  std::optional<std::string> generate(Module &code, Emit kind) {
    SmallString<0> output;
    raw_svector_ostream out(output);
    if (kind == Emit::ir) {
      code.print(out, nullptr);
    } else {
      legacy::PassManager backend;
      backend.add(new TargetLibraryInfoWrapperPass(code.getTargetTriple()));
      machine->addPassesToEmitFile(backend, out, nullptr,
                                   kind == Emit::object ? CodeGenFileType::ObjectFile
                                                        : CodeGenFileType::AssemblyFile);
      Exports exports = exportsOf(code);
      backend.run(code);
      reportDropped(exports, code);
    }
    return messages.failed ? std::nullopt : std::optional(output.str().str());
  }

  /// Without a word, the back end deletes a function that has a feature which the GPU lacks.
  void reportDropped(const Exports &exports, const Module &code) {
    for (const auto &[name, isKernel] : exports)
      if (!code.getFunction(name))
        context.diagnose(DiagnosticInfoGeneric(
            demangle(name) + " cannot be compiled: " + job.gpu +
                " lacks a feature that --mattr or its \"target-features\" asks for",
            isKernel ? DS_Error : DS_Warning));
  }

  void placeArrays(Module &code, const passes::ArrayOptions &options) {
    passes::runArrayPass(code, *machine, options);
    requireValid(code, "restep's passes made invalid IR; --private scratch avoids this");
  }

  std::optional<std::string> placeArraysAndEmit() {
    passes::ArrayOptions options{job.place, job.level == 0};
    if (job.level == 0 || job.place != passes::Place::automatic || none_of(*module, hasArrays)) {
      placeArrays(*module, options);
      return emit(*module, job.emit);
    }

    std::unique_ptr<Module> original = CloneModule(*module);
    Messages beforeArrays = messages;
    placeArrays(*module, options);
    std::optional<std::string> object = emit(*module, Emit::object);
    Messages afterFirst = messages;
    SecondPass second = runSecondPass(*original, object.value_or(""), *machine, [&](Module &trial) {
      messages.failed = false;
      return emit(trial, Emit::object);
    });

    bool firstStands = second.strategies.empty() && job.emit == Emit::object;
    messages = firstStands ? afterFirst : beforeArrays;
    append_range(messages.remarks, second.remarks);
    if (firstStands)
      return object;
    options.strategies = std::move(second.strategies);
    placeArrays(*original, options);
    return emit(*original, job.emit);
  }

  const Job &job;
  Messages messages;
  LLVMContext context;
  std::unique_ptr<TargetMachine> machine;
  std::unique_ptr<Module> module;
};

} // namespace

std::optional<Product> compile(const Job &job) { return Compilation(job).run(); }

} // namespace restep::compiler
