#include "compile/toolchain/tools.h"

#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/Path.h>
#include <llvm/Support/Program.h>

#include <sys/mman.h>
#include <unistd.h>

namespace restep::toolchain {
namespace {

Expected<std::string> find(Tool tool) {
  using llvm::sys::findProgramByName;
  if (tool == Tool::compiler) {
    std::string self = llvm::sys::fs::getMainExecutable(nullptr, nullptr);
    StringRef folder = llvm::sys::path::parent_path(self);
    if (auto path = findProgramByName("restep-build", {folder}))
      return *path;
    return badInput("restep-build is missing from {0}", folder);
  }
  std::string name = tool == Tool::clang ? "clang" : "ld.lld";
  if (auto path = findProgramByName(name, {RESTEP_LLVM_TOOLS}))
    return *path;
  if (auto path = findProgramByName(name + "-22"))
    return *path;
  return badInput("{0} is neither in {1} nor on PATH as {0}-22; install {2}", name,
                  RESTEP_LLVM_TOOLS, tool == Tool::clang ? "clang-22" : "lld-22");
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

Expected<std::string> run(Tool tool, std::vector<std::string> arguments, std::string &messages) {
  TRY_ASSIGN(std::string program, find(tool));
  TRY_ASSIGN(MemoryFile out, MemoryFile::create());
  TRY_ASSIGN(MemoryFile err, MemoryFile::create());
  arguments.insert(arguments.begin(), program);
  std::string outPath = out.path(), errPath = err.path(), problem;
  int status =
      llvm::sys::ExecuteAndWait(program, std::vector<StringRef>(arguments.begin(), arguments.end()),
                                std::nullopt, {"", outPath, errPath}, 0, 0, &problem);
  TRY_ASSIGN(std::string said, err.read());
  messages += said;
  if (status < 0)
    return badInput("{0} crashed: {1}", llvm::sys::path::filename(program), problem);
  if (status > 0)
    return badInput(tool == Tool::linker ? "linking failed" : "compilation failed");
  return out.read();
}

bool isRocmInstalled() {
  return getenv("ROCM_PATH") || getenv("HIP_DEVICE_LIB_PATH") ||
         llvm::sys::fs::exists("/opt/rocm/amdgcn/bitcode") ||
         llvm::sys::fs::exists(RESTEP_LLVM_TOOLS "/../lib/clang/22/amdgcn/bitcode");
}

} // namespace restep::toolchain
