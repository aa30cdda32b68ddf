// From IR to the output: parse, optimise, place the arrays, generate code.

#include "compiler/job.h"
#include "compiler/second_pass.h"
#include "inspect/kernels.h"

#include <llvm/ADT/SetVector.h>
#include <llvm/ADT/StringExtras.h>
#include <llvm/Analysis/TargetLibraryInfo.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/DiagnosticPrinter.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicsAMDGPU.h>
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

/// What LLVM and the passes have said. Attempts that are thrown away take theirs with them.
struct Messages {
  std::vector<std::string> problems, remarks;
  bool failed = false;
};

class Listener final : public DiagnosticHandler {
public:
  Listener(StringRef file, Messages &messages) : file(file), messages(messages) {}

  bool isPassedOptRemarkEnabled(StringRef pass) const override {
    return pass.starts_with("restep-");
  }
  bool isMissedOptRemarkEnabled(StringRef pass) const override {
    return pass.starts_with("restep-");
  }

  bool handleDiagnostics(const DiagnosticInfo &info) override {
    std::string text;
    raw_string_ostream out(text);
    if (const auto *remark = dyn_cast<DiagnosticInfoOptimizationBase>(&info)) {
      if (!remark->isEnabled())
        return true;
      out << (remark->isLocationAvailable() ? remark->getLocationStr() : "<unknown>:0:0") << ": "
          << remark->getMsg();
    } else {
      DiagnosticPrinterRawOStream printer(out);
      info.print(printer);
    }
    auto [place, message] = splitPlace(StringRef(text).trim());
    if (info.getSeverity() == DS_Remark) {
      messages.remarks.push_back(((place.empty() ? "" : place + ": ") + message).str());
      return true;
    }
    messages.failed |= info.getSeverity() == DS_Error;
    messages.problems.push_back(((place.empty() ? file : place) + ": " +
                                 LLVMContext::getDiagnosticMessagePrefix(info.getSeverity()) +
                                 ": " + message)
                                    .str());
    return true;
  }

private:
  /// Takes off a leading "file:line:column: ".
  static std::pair<StringRef, StringRef> splitPlace(StringRef text) {
    auto [place, rest] = text.split(": ");
    if (place.count(':') < 2 || !isDigit(place.back()))
      return {"", text};
    return {place.starts_with("<unknown>") ? "" : place, rest};
  }

  StringRef file;
  Messages &messages;
};

SmallVector<Instruction *> barriersOf(Module &module) {
  SmallVector<Instruction *> barriers;
  for (Function &function : module)
    if (function.getName().starts_with("llvm.amdgcn.s.") && function.getName().contains("barrier"))
      for (User *call : function.users())
        barriers.push_back(cast<Instruction>(call));
  return barriers;
}

/// Whether the code reaches beyond v255, by switching banks.
bool usesBanks(StringRef output, Emit kind) {
  if (kind == Emit::assembly)
    return output.contains("s_set_vgpr_msb");
  auto summary = expectedToOptional(inspect::summarise(asBytes(output)));
  // Without kernels, there are no counts to go by.
  return !summary || summary->kernels.empty() ||
         any_of(summary->kernels, [](const auto &kernel) { return kernel.vgprs > 256; });
}

/// LLVM 22 hoists a bank switch that follows a barrier above it, and one instruction too far, which
/// then uses the wrong registers. So an `s_nop` follows instead, and nothing may come between.
void isolate(Instruction &barrier) {
  IRBuilder<> builder(&barrier);
  builder.CreateIntrinsic(Intrinsic::amdgcn_sched_barrier, {builder.getInt32(0)});
  builder.SetInsertPoint(barrier.getNextNode());
  builder.CreateIntrinsic(Intrinsic::amdgcn_s_nop, {builder.getInt16(0)});
  builder.CreateIntrinsic(Intrinsic::amdgcn_sched_barrier, {builder.getInt32(0)});
}

class Compilation {
public:
  explicit Compilation(const Job &job) : job(job) {
    context.setDiagnosticHandler(
        std::make_unique<Listener>(job.source.getBufferIdentifier(), messages));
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
    std::string flaws;
    raw_string_ostream out(flaws);
    if (verifyModule(*module, &out))
      fail(job, "invalid IR: " + flaws);
    for (Function &function : *module)
      if (!function.isDeclaration())
        setTarget(function);
    return true;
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
    if (job.stock || kind == Emit::ir || !job.gpu.starts_with("gfx125") || barriersOf(code).empty())
      return generate(code, kind);
    std::unique_ptr<Module> spare = CloneModule(code);
    std::optional<std::string> output = generate(code, kind);
    if (!output || !usesBanks(*output, kind))
      return output;
    for (Instruction *barrier : barriersOf(*spare))
      isolate(*barrier);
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
      backend.run(code);
    }
    return messages.failed ? std::nullopt : std::optional(output.str().str());
  }

  void placeArrays(Module &code, const passes::ArrayOptions &options) {
    passes::runArrayPass(code, *machine, options);
    std::string flaws;
    raw_string_ostream out(flaws);
    if (verifyModule(code, &out))
      fail(job, "restep's passes made invalid IR; --private scratch avoids this: " + flaws);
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
