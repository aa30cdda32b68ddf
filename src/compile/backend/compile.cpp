// From IR to the output: parse, optimise, place the arrays, generate code.

#include "compile/backend/contest.h"
#include "compile/backend/graft.h"
#include "compile/passes/resources.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/TargetParser/TargetParser.h>

using namespace llvm;

namespace restep::compiler {
namespace {

std::string textOf(const Module &module) {
  std::string text;
  raw_string_ostream(text) << module;
  return text;
}

class Compilation {
public:
  explicit Compilation(const Job &job) : job(job) {
    collectMessages(context, job.source.getBufferIdentifier(), messages);
  }

  std::optional<Product> run() {
    std::unique_ptr<Module> module = parse();
    if (!module)
      return std::nullopt;
    bool asClang = job.candidates == Candidates::clang || job.candidates == Candidates::stock;
    bool differs = passes::optimise(*module, *machine, job.level, asClang);
    Messages said = std::exchange(messages, {});
    Candidate result;
    if (!said.failed)
      result = finish(*module, asClang, differs);

    // The back end repeats itself.
    append_range(said.problems, result.messages.problems);
    for (StringRef problem : SetVector<StringRef>(from_range, said.problems))
      errs() << problem << "\n";
    if (!result.output)
      return std::nullopt;
    append_range(said.remarks, result.messages.remarks);
    return Product{std::move(*result.output), std::move(said.remarks)};
  }

private:
  /// `differs` tells whether clang's optimiser may have made something else of `module`.
  Candidate finish(Module &module, bool asClang, bool differs) {
    CodeGenerator generator(job, *machine, messages);
    trim(module);
    if (asClang)
      return generator.generateAsClang(module);
    bool hasChoices = job.level == 0 || any_of(module, passes::hasArrays);
    if (job.candidates == Candidates::both && (differs || hasChoices)) {
      // Parsed again, since a copy has its use lists in another order, and those steer LLVM.
      std::unique_ptr<Module> clangs = parse();
      passes::optimise(*clangs, *machine, job.level, true);
      generator.discardMessages();
      uint64_t clangsWork = workOf(*clangs);
      trim(*clangs);
      if (hasChoices || textOf(*clangs) != textOf(module))
        return runContest(job, *machine, generator, module, *clangs, clangsWork);
      messages.remarks.emplace_back("ours is kept, with the same IR as clang's");
    }
    passes::runArrayPass(module, *machine, {job.place, job.level == 0});
    return generator.generate(module);
  }

  void trim(Module &module) const {
    if (job.emit == Emit::executable)
      removeTwins(module);
  }

  std::unique_ptr<Module> parse() {
    SMDiagnostic error;
    ParserCallbacks callbacks([&](StringRef triple, StringRef) {
      if (!machine)
        machine = makeMachine(job, triple);
      return machine->createDataLayout().getStringRepresentation();
    });
    std::unique_ptr<Module> module = parseIR(job.source, error, context, callbacks);
    if (!module) {
      error.print(nullptr, errs(), false);
      return nullptr;
    }
    module->setTargetTriple(machine->getTargetTriple());
    std::string flaws;
    if (raw_string_ostream out(flaws); verifyModule(*module, &out))
      fail("invalid IR: " + flaws);
    for (Function &function : *module)
      if (!function.isDeclaration())
        setTarget(function);
    return module;
  }

  void setTarget(Function &function) const {
    // Such code has the other GPU's wave size and features built in.
    StringRef own = function.getFnAttribute("target-cpu").getValueAsString();
    AMDGPU::GPUKind kind = AMDGPU::parseArchAMDGCN(own);
    if (kind != AMDGPU::GK_NONE && kind != AMDGPU::parseArchAMDGCN(job.gpu))
      fail((function.getName() + " was compiled for " + own + ", not for " + job.gpu +
            "; give that as --gpu, or remove its \"target-cpu\"")
               .str());
    function.addFnAttr("target-cpu", job.gpu);
    StringRef features = function.getFnAttribute("target-features").getValueAsString();
    if (!job.features.empty())
      function.addFnAttr("target-features",
                         features.empty() ? job.features : features.str() + "," + job.features);
  }

  const Job &job;
  Messages messages;
  LLVMContext context;
  std::unique_ptr<TargetMachine> machine;
};

} // namespace

std::optional<Product> compile(const Job &job) { return Compilation(job).run(); }

} // namespace restep::compiler
