#include "compile/backend/job.h"

#include <llvm-c/Target.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Process.h>

using namespace llvm;
using namespace restep::compiler;
using restep::passes::Place;

namespace {

// LLVM's own options work too, so ours have a prefix.
cl::opt<std::string> input(cl::Positional, cl::Required);
cl::opt<std::string> name("restep-name"), remarksPath("restep-remarks");
cl::opt<std::string> triple("restep-triple"), gpu("restep-gpu"), features("restep-features");
cl::opt<bool> isAssembly("restep-assemble");
cl::opt<unsigned> level("restep-level"), dwarf("restep-dwarf");
cl::list<std::string> includeFolders("restep-include"), symbols("restep-define");
cl::opt<Emit> emit("restep-emit", cl::values(clEnumValN(Emit::object, "obj", ""),
                                             clEnumValN(Emit::executable, "exe", ""),
                                             clEnumValN(Emit::assembly, "asm", ""),
                                             clEnumValN(Emit::ir, "llvm", "")));
cl::opt<Place> place("restep-place", cl::values(clEnumValN(Place::automatic, "auto", ""),
                                                clEnumValN(Place::lds, "lds", ""),
                                                clEnumValN(Place::scratch, "scratch", "")));
cl::opt<Candidates> candidates("restep-candidates",
                               cl::values(clEnumValN(Candidates::both, "both", ""),
                                          clEnumValN(Candidates::ours, "ours", ""),
                                          clEnumValN(Candidates::clang, "clang", ""),
                                          clEnumValN(Candidates::stock, "stock", "")));

/// After a crash, which LLVM's fatal errors count as, other candidates may still succeed.
constexpr int failed = 2, crashed = 3;

[[noreturn]] void exitWith(int status, const std::string &message) {
  errs() << name << ": error: " << StringRef(message).trim() << "\n";
  sys::Process::Exit(status, true);
}

void writeRemarks(const Product &product) {
  std::error_code error;
  raw_fd_ostream file(remarksPath, error);
  if (error)
    fail(error.message());
  for (const std::string &remark : product.remarks)
    file << remark << "\n";
}

} // namespace

void restep::compiler::fail(const std::string &message) { exitWith(failed, message); }

int main(int argc, char **argv) {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUAsmPrinter();
  LLVMInitializeAMDGPUAsmParser();
  if (!cl::ParseCommandLineOptions(argc, argv, "A part of restep; use 'restep build'.", &errs()))
    return failed;

  auto source = MemoryBuffer::getFile(input);
  if (!source)
    fail(source.getError().message());
  Job job{{(*source)->getBuffer(), name},
          triple,
          gpu,
          features,
          emit,
          level,
          place,
          candidates,
          isAssembly,
          includeFolders,
          symbols,
          dwarf};
  install_fatal_error_handler([](void *, const char *reason, bool) { exitWith(crashed, reason); });

  std::optional<Product> product = isAssembly ? assemble(job) : compile(job);
  if (!product)
    return failed;
  if (!remarksPath.empty())
    writeRemarks(*product);
  outs() << product->output;
}
