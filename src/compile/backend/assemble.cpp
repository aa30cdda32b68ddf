// From assembly to the output, through LLVM's assembler.

#include "compile/backend/job.h"

#include <llvm/MC/MCAsmBackend.h>
#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCCodeEmitter.h>
#include <llvm/MC/MCContext.h>
#include <llvm/MC/MCInstPrinter.h>
#include <llvm/MC/MCObjectFileInfo.h>
#include <llvm/MC/MCObjectWriter.h>
#include <llvm/MC/MCParser/MCTargetAsmParser.h>
#include <llvm/MC/MCStreamer.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/MCSymbol.h>
#include <llvm/MC/TargetRegistry.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/SourceMgr.h>
#include <llvm/Support/VirtualFileSystem.h>
#include <llvm/Target/TargetMachine.h>

using namespace llvm;

namespace restep::compiler {
namespace {

std::unique_ptr<MCStreamer> makeStreamer(const TargetMachine &machine, MCContext &context,
                                         raw_pwrite_stream &out, Emit emit) {
  const Target &target = machine.getTarget();
  const MCSubtargetInfo &subtarget = *machine.getMCSubtargetInfo();
  std::unique_ptr<MCAsmBackend> backend(target.createMCAsmBackend(
      subtarget, *machine.getMCRegisterInfo(), machine.Options.MCOptions));
  if (emit == Emit::assembly) {
    std::unique_ptr<MCInstPrinter> printer(
        target.createMCInstPrinter(machine.getTargetTriple(), 0, *machine.getMCAsmInfo(),
                                   *machine.getMCInstrInfo(), *machine.getMCRegisterInfo()));
    context.setUseNamesOnTempLabels(true);
    return std::unique_ptr<MCStreamer>(
        target.createAsmStreamer(context, std::make_unique<formatted_raw_ostream>(out),
                                 std::move(printer), nullptr, std::move(backend)));
  }
  std::unique_ptr<MCObjectWriter> writer = backend->createObjectWriter(out);
  std::unique_ptr<MCCodeEmitter> emitter(
      target.createMCCodeEmitter(*machine.getMCInstrInfo(), context));
  return std::unique_ptr<MCStreamer>(
      target.createMCObjectStreamer(machine.getTargetTriple(), context, std::move(backend),
                                    std::move(writer), std::move(emitter), subtarget));
}

void defineSymbols(const Job &job, MCContext &context, MCStreamer &streamer) {
  for (StringRef definition : job.symbols) {
    auto [name, text] = definition.split('=');
    int64_t value = 1;
    if (name.empty() || (definition.contains('=') && text.getAsInteger(0, value)))
      fail("-D" + definition.str() + " is not NAME=NUMBER, as assembly needs");
    context.setSymbolValue(streamer, name, value);
  }
}

/// A symbol without a definition that the value of `symbol` depends on.
const MCSymbol *findUndefined(const MCSymbol &symbol) {
  SmallVector<const MCExpr *> pending;
  SmallPtrSet<const MCSymbol *, 8> seen;
  auto isUndefined = [&](const MCSymbol &next) {
    if (next.isVariable() && seen.insert(&next).second)
      pending.push_back(next.getVariableValue());
    return !next.isVariable() && next.isUndefined();
  };
  if (isUndefined(symbol))
    return &symbol;
  while (!pending.empty()) {
    const MCExpr *expression = pending.pop_back_val();
    if (const auto *binary = dyn_cast<MCBinaryExpr>(expression))
      pending.append({binary->getLHS(), binary->getRHS()});
    else if (const auto *unary = dyn_cast<MCUnaryExpr>(expression))
      pending.push_back(unary->getSubExpr());
    else if (const auto *use = dyn_cast<MCSymbolRefExpr>(expression);
             use && isUndefined(use->getSymbol()))
      return &use->getSymbol();
  }
  return nullptr;
}

/// LLVM reports a header field whose symbol never gets a value without naming either, or leaves a
/// relocation in the header. So the fields are read again, now that all symbols are known.
void checkKernelCodeSymbols(StringRef text, MCContext &context) {
  AsmLexer lexer(*context.getAsmInfo());
  lexer.setBuffer(text);
  bool inHeader = false;
  StringRef field;
  for (AsmToken token = lexer.Lex(); token.isNot(AsmToken::Eof); token = lexer.Lex()) {
    if (token.is(AsmToken::EndOfStatement))
      field = "";
    if (token.isNot(AsmToken::Identifier))
      continue;
    StringRef word = token.getIdentifier();
    if (word == ".amd_kernel_code_t" || word == ".end_amd_kernel_code_t") {
      inHeader = word == ".amd_kernel_code_t";
    } else if (field.empty()) {
      field = word;
    } else if (const MCSymbol *symbol = inHeader ? context.lookupSymbol(word) : nullptr) {
      if (const MCSymbol *missing = findUndefined(*symbol))
        context.reportError(token.getLoc(), field + " depends on the symbol '" +
                                                missing->getName() + "', which is never defined");
    }
  }
}

std::optional<std::string> runAssembler(const Job &job, const TargetMachine *machine, bool quiet) {
  const Target &target = machine->getTarget();
  const MCTargetOptions &options = machine->Options.MCOptions;
  SourceMgr sources;
  sources.AddNewSourceBuffer(MemoryBuffer::getMemBuffer(job.source), SMLoc());
  if (quiet)
    sources.setDiagHandler([](const SMDiagnostic &, void *) {});
  sources.setIncludeDirs(job.includeFolders);
  sources.setVirtualFileSystem(vfs::getRealFileSystem());
  MCContext context(machine->getTargetTriple(), machine->getMCAsmInfo(),
                    machine->getMCRegisterInfo(), machine->getMCSubtargetInfo(), &sources,
                    &options);
  std::unique_ptr<MCObjectFileInfo> sections(target.createMCObjectFileInfo(context, true));
  context.setObjectFileInfo(sections.get());
  if (quiet)
    context.setDiagnosticHandler([](auto &&...) {});
  if (job.dwarfVersion) {
    SmallString<128> folder;
    if (!sys::fs::current_path(folder))
      context.setCompilationDir(folder);
    context.setGenDwarfForAssembly(true);
    context.setDwarfVersion(job.dwarfVersion);
    context.setGenDwarfRootFile(job.source.getBufferIdentifier(), job.source.getBuffer());
  }

  SmallString<0> output;
  raw_svector_ostream out(output);
  {
    std::unique_ptr<MCStreamer> streamer = makeStreamer(*machine, context, out, job.emit);
    std::unique_ptr<MCAsmParser> parser(
        createMCAsmParser(sources, context, *streamer, *machine->getMCAsmInfo()));
    std::unique_ptr<MCTargetAsmParser> instructions(target.createMCAsmParser(
        *machine->getMCSubtargetInfo(), *parser, *machine->getMCInstrInfo(), options));
    parser->setTargetParser(*instructions);
    defineSymbols(job, context, *streamer);
    if (parser->Run(false, /*NoFinalize=*/true))
      return std::nullopt;
    // Included files and expanded macros each have a buffer.
    for (unsigned buffer = 1; buffer <= sources.getNumBuffers(); ++buffer)
      checkKernelCodeSymbols(sources.getMemoryBuffer(buffer)->getBuffer(), context);
    if (context.hadError())
      return std::nullopt;
    streamer->finish();
  }
  return context.hadError() ? std::nullopt : std::optional(output.str().str());
}

} // namespace

std::optional<Product> assemble(const Job &job) {
  std::optional<std::string> output = runAssembler(job, makeMachine(job, "").get(), false);
  return output ? std::optional(Product{std::move(*output)}) : std::nullopt;
}

std::optional<std::string> assembleQuietly(const TargetMachine &machine,
                                           const std::string &assembly) {
  return runAssembler({.source = {assembly, ""}}, &machine, true);
}

} // namespace restep::compiler
