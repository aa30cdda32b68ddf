// An account of the calls and jumps whose targets the analysis could and could not work out.
#pragma once

#include "rewriter/program.h"

namespace restep::rewrite {

/// Whether every call and jump that can execute goes to known places.
bool knowsEveryTarget(const analysis::Program &program);

void logTargets(const analysis::Program &program, llvm::function_ref<void(StringRef)> log);

} // namespace restep::rewrite
