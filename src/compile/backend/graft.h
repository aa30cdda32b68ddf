// Moving kernels between two versions of one module.
//
// The versions were optimised apart, so they agree only on what is visible from outside. A kernel
// therefore takes its callees, its constants and its LDS with it, and can share nothing internal.
#pragma once

#include <llvm/IR/Module.h>

namespace restep::compiler {

using KernelNames = llvm::ArrayRef<llvm::StringRef>;

/// A copy of `module` with only the code that `kernels` can run.
std::unique_ptr<llvm::Module> extractKernels(const llvm::Module &module, KernelNames kernels);

/// Leaves `kernels` as declarations, and drops the internal functions that only they called.
void removeKernels(llvm::Module &module, KernelNames kernels);

/// For a program that nothing else will be linked with: drops the twins of kernels that nothing
/// calls. They double the work, and may not compile, since their arguments are not uniform.
void removeTwins(llvm::Module &module);

/// Fills in the removed `kernels` from `donor`. Returns false if they need internal state or the
/// address of something internal, which would then exist twice. `module` is useless after that.
bool graftKernels(llvm::Module &module, const llvm::Module &donor, KernelNames kernels);

} // namespace restep::compiler
