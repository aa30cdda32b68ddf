// Programs that tests run, and that differ between Debian's packages and conda-forge's.
#pragma once

#include <llvm/Support/Program.h>

#include <cstdlib>
#include <string>

/// conda-forge lacks a few. CI has them all, from scripts/install-deps.
#define SKIP_WITHOUT(program)                                                                      \
  if (!llvm::sys::findProgramByName(program))                                                      \
  GTEST_SKIP() << (program) << " is not installed"

namespace restep::testing {

/// The one that has our packages.
inline std::string python() {
  const char *chosen = std::getenv("RESTEP_PYTHON");
  return chosen ? chosen : "/usr/bin/python3";
}

} // namespace restep::testing
