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
cl::opt<bool> isAssembly("restep-assemble"), stock("restep-stock");
cl::opt<unsigned> level("restep-level");
cl::list<std::string> includeFolders("restep-include"), symbols("restep-define");
cl::opt<Emit> emit("restep-emit", cl::values(clEnumValN(Emit::object, "obj", ""),
                                             clEnumValN(Emit::assembly, "asm", ""),
                                             clEnumValN(Emit::ir, "llvm", "")));
cl::opt<Place> place("restep-place", cl::values(clEnumValN(Place::automatic, "auto", ""),
                                                clEnumValN(Place::lds, "lds", ""),
                                                clEnumValN(Place::scratch, "scratch", "")));

constexpr int failed = 2;

void writeRemarks(const Job &job, const Product &product) {
  std::error_code error;
  raw_fd_ostream file(remarksPath, error);
  if (error)
    fail(job, error.message());
  for (const std::string &remark : product.remarks)
    file << remark << "\n";
}

} // namespace

void restep::compiler::fail(const Job &job, const std::string &message) {
  errs() << job.source.getBufferIdentifier() << ": error: " << StringRef(message).trim() << "\n";
  sys::Process::Exit(failed, true);
}

int main(int argc, char **argv) {
  LLVMInitializeAMDGPUTargetInfo();
  LLVMInitializeAMDGPUTarget();
  LLVMInitializeAMDGPUTargetMC();
  LLVMInitializeAMDGPUAsmPrinter();
  LLVMInitializeAMDGPUAsmParser();
  if (!cl::ParseCommandLineOptions(argc, argv, "A part of restep; use 'restep build'.", &errs()))
    return failed;

  Job job{{"", name}, triple, gpu, features, emit, level, place, stock, includeFolders, symbols};
  auto source = MemoryBuffer::getFile(input);
  if (!source)
    fail(job, source.getError().message());
  job.source = {(*source)->getBuffer(), name};
  install_fatal_error_handler(
      [](void *job, const char *reason, bool) { fail(*static_cast<Job *>(job), reason); }, &job);

  std::optional<Product> product = isAssembly ? assemble(job) : compile(job);
  if (!product)
    return failed;
  if (!remarksPath.empty())
    writeRemarks(job, *product);
  outs() << product->output;
}
