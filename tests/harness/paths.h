// Where tests find the project, what it built, and LLVM's tools.
#pragma once

#include <string>

namespace restep::testing {

std::string sourcePath(const std::string &relative);
std::string buildPath(const std::string &relative);
std::string llvmTool(const std::string &name);

} // namespace restep::testing
