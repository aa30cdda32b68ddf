// LLVM's diagnostics, held back until it is known which attempt at compiling stands.
#pragma once

#include <llvm/IR/LLVMContext.h>

#include <string>
#include <vector>

namespace restep::compiler {

/// What LLVM and the passes have said. Attempts that are thrown away take theirs with them.
struct Messages {
  std::vector<std::string> problems, remarks;
  bool failed = false;
};

/// Sends what is said in `context` to `messages`. A problem that has no place is put in `file`.
void collectMessages(llvm::LLVMContext &context, llvm::StringRef file, Messages &messages);

} // namespace restep::compiler
