// How the passes speak: through LLVM's remarks and warnings, so that any host can show them.
#pragma once

#include <llvm/ADT/SetVector.h>
#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/Function.h>
#include <llvm/IR/Instruction.h>
#include <llvm/Support/FormatVariadic.h>

namespace restep::passes {

inline std::string nameOf(const llvm::Function &function) {
  return llvm::demangle(function.getName());
}

/// clang keeps a callable twin of each OpenCL kernel.
inline bool isTwin(const llvm::Function &function) {
  return function.getName().starts_with("__clang_ocl_kern_imp_");
}

/// Unless a twin is called, nobody cares about it, nor about what only it calls.
inline bool servesOnlyTwins(const llvm::Function &function) {
  llvm::SmallSetVector<const llvm::Function *, 8> callers;
  callers.insert(&function);
  bool twin = false;
  for (size_t next = 0; next < callers.size(); ++next) { // NOLINT(modernize-loop-convert): it grows
    if (isTwin(*callers[next]))
      twin = true;
    else if (!callers[next]->hasLocalLinkage())
      return false;
    for (const llvm::User *user : callers[next]->users()) {
      const auto *instruction = llvm::dyn_cast<llvm::Instruction>(user);
      if (!instruction)
        return false;
      callers.insert(instruction->getFunction());
    }
  }
  return twin;
}

/// `where` is an Instruction or a Function. `Remark` is OptimizationRemark or its Missed twin.
template <typename Remark = llvm::OptimizationRemark, typename Where>
void explain(const char *pass, llvm::StringRef topic, const Where *where, const std::string &text) {
  Remark remark(pass, topic, where);
  remark << text;
  if (!servesOnlyTwins(remark.getFunction()))
    where->getContext().diagnose(remark);
}

inline void warn(const llvm::Function &function, const std::string &text) {
  if (!servesOnlyTwins(function))
    function.getContext().diagnose(
        llvm::DiagnosticInfoOptimizationFailure(function, function.getSubprogram(), text));
}

} // namespace restep::passes
