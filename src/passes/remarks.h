// How the passes speak: through LLVM's remarks and warnings, so that any host can show them.
#pragma once

#include <llvm/Demangle/Demangle.h>
#include <llvm/IR/DiagnosticInfo.h>
#include <llvm/IR/Function.h>
#include <llvm/Support/FormatVariadic.h>

namespace restep::passes {

inline std::string nameOf(const llvm::Function &function) {
  return llvm::demangle(function.getName());
}

/// clang keeps a callable twin of each OpenCL kernel. Unless it is called, nobody cares about it.
inline bool isIdleTwin(const llvm::Function &function) {
  return function.use_empty() && function.getName().starts_with("__clang_ocl_kern_imp_");
}

/// `where` is an Instruction or a Function. `Remark` is OptimizationRemark or its Missed twin.
template <typename Remark = llvm::OptimizationRemark, typename Where>
void explain(const char *pass, llvm::StringRef topic, const Where *where, const std::string &text) {
  Remark remark(pass, topic, where);
  remark << text;
  if (!isIdleTwin(remark.getFunction()))
 where->getContext().diagnose(remark);
}

inline void warn(const llvm::Function &function, const std::string &text) {
  if (!isIdleTwin(function))
 function.getContext().diagnose(
      llvm::DiagnosticInfoOptimizationFailure(function, function.getSubprogram(), text));
}

} // namespace restep::passes
