#include "harness/paths.h"

namespace restep::testing {

std::string sourcePath(const std::string &relative) { return SOURCE_DIR "/" + relative; }
std::string buildPath(const std::string &relative) { return BUILD_DIR "/" + relative; }
std::string llvmTool(const std::string &name) { return LLVM_DIR "/" + name; }

} // namespace restep::testing
