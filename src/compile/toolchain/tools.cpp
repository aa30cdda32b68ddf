#include "compile/toolchain/tools.h"

#include <llvm/ADT/StringExtras.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/Program.h>

#include <sys/mman.h>
#include <unistd.h>

namespace restep::toolchain {
namespace {

using llvm::sys::findProgramByName;

std::string rocmFolder() { return getenv("ROCM_PATH") ? getenv("ROCM_PATH") : "/opt/rocm"; }

/// Each program of this name: ROCm's, then LLVM 22's, then the default one.
std::vector<std::string> installedAs(const std::string &name) {
  std::string rocm = rocmFolder() + "/llvm/bin", newRocm = rocmFolder() + "/lib/llvm/bin";
  std::vector<std::string> paths;
  for (const llvm::ErrorOr<std::string> &path :
       {findProgramByName(name, {rocm, newRocm}), findProgramByName(name + "-22"),
        findProgramByName(name, {RESTEP_LLVM_TOOLS}), findProgramByName(name)})
    if (path)
      paths.push_back(*path);
  return paths;
}

struct Outcome {
  int status = 0; ///< Negative after a crash.
  std::string output, problem;
};

Expected<Outcome> execute(StringRef program, ArrayRef<std::string> arguments,
                          std::string &messages) {
  TRY_ASSIGN(MemoryFile out, MemoryFile::create());
  TRY_ASSIGN(MemoryFile err, MemoryFile::create());
  std::vector<StringRef> command{program};
  llvm::append_range(command, arguments);
  std::string outPath = out.path(), errPath = err.path();
  Outcome outcome;
  outcome.status = llvm::sys::ExecuteAndWait(program, command, std::nullopt, {"", outPath, errPath},
                                             0, 0, &outcome.problem);
  TRY_ASSIGN(std::string said, err.read());
  messages += said;
  TRY_ASSIGN(outcome.output, out.read());
  return outcome;
}

/// A later clang writes bitcode that LLVM 22 cannot read, and an earlier one lacks gfx1250.
Expected<std::string> findClang() {
  std::string others, ignored;
  for (const std::string &path : installedAs("clang")) {
    if (StringRef(path).ends_with("-22"))
      return path;
    TRY_ASSIGN(Outcome asked, execute(path, {"--version"}, ignored));
    StringRef version =
        StringRef(asked.output).split("clang version ").second.take_until(llvm::isSpace);
    if (version.starts_with("22."))
      return path;
    others +=
        "; " + path + (version.empty() ? " tells no version" : " is version " + version.str());
  }
  return badInput("clang 22 is needed, as ROCm's in {0}, or as clang-22 or clang on PATH{1}",
                  rocmFolder(), others.empty() ? "; none was found" : others);
}

Expected<std::string> find(Tool tool) {
  if (tool == Tool::clang)
    return findClang();
  if (tool == Tool::linker) {
    if (std::vector<std::string> paths = installedAs("ld.lld"); !paths.empty())
      return paths.front();
    return badInput("ld.lld is neither in {0} nor on PATH; install lld-22", rocmFolder());
  }
  std::string self = llvm::sys::fs::getMainExecutable(nullptr, nullptr);
  StringRef folder = llvm::sys::path::parent_path(self);
  if (auto path = findProgramByName("restep-build", {folder}))
    return *path;
  return badInput("restep-build is missing from {0}", folder);
}

} // namespace

Expected<MemoryFile> MemoryFile::create(StringRef contents) {
  MemoryFile file(memfd_create("restep", 0));
  if (file.descriptor < 0)
    return badInput("cannot make a file in memory: {0}", llvm::errnoAsErrorCode().message());
  llvm::raw_fd_ostream out(file.descriptor, false, true);
  out << contents;
  std::error_code error = out.error();
  out.clear_error();
  if (error)
    return badInput("cannot fill a file in memory: {0}", error.message());
  return file;
}

MemoryFile::~MemoryFile() {
  if (descriptor >= 0)
    close(descriptor);
}

Expected<std::string> MemoryFile::read() const {
  auto buffer = llvm::MemoryBuffer::getFile(path());
  if (!buffer)
    return badInput("cannot read {0}: {1}", path(), buffer.getError().message());
  return (*buffer)->getBuffer().str();
}

Expected<std::string> run(Tool tool, ArrayRef<std::string> arguments, std::string &messages,
                          bool *crashed) {
  TRY_ASSIGN(std::string program, find(tool));
  TRY_ASSIGN(Outcome outcome, execute(program, arguments, messages));
  constexpr int fatalErrorInLlvm = 3;
  if (crashed)
    *crashed = outcome.status < 0 || outcome.status == fatalErrorInLlvm;
  if (outcome.status < 0)
    return badInput("{0} crashed: {1}", llvm::sys::path::filename(program), outcome.problem);
  if (outcome.status > 0)
    return badInput(tool == Tool::linker ? "linking failed" : "compilation failed");
  return std::move(outcome.output);
}

bool isRocmInstalled() {
  return getenv("ROCM_PATH") || getenv("HIP_DEVICE_LIB_PATH") ||
         llvm::sys::fs::exists("/opt/rocm/amdgcn/bitcode") ||
         llvm::sys::fs::exists(RESTEP_LLVM_TOOLS "/../lib/clang/22/amdgcn/bitcode");
}

} // namespace restep::toolchain
