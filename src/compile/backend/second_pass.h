// Compiling a kernel again, once its registers have been counted.
//
// The array pass has to guess how many waves a kernel will reach. If registers hold it to fewer,
// there was more LDS to spend. If an array in registers is what holds it, the array belongs
// elsewhere. So a kernel with arrays that ends up with scratch or short of waves is tried under a
// few other strategies. The first is a cautious one, which tells the others how many waves to
// budget for. A winner must keep the waves that LLVM's own promotion would have given.
#pragma once

#include "compile/passes/passes.h"

#include <llvm/ADT/STLFunctionalExtras.h>

#include <vector>

namespace restep::compiler {

struct SecondPass {
  /// For the kernels that do better than they did.
  llvm::StringMap<passes::Strategy> strategies;
  std::vector<std::string> remarks;
};

/// Generates an object, or nothing if that fails.
using Generate = llvm::function_ref<std::optional<std::string>(llvm::Module &)>;

/// `module` is as the array pass found it, and `object` is what came of it.
SecondPass runSecondPass(llvm::Module &module, llvm::StringRef object, llvm::TargetMachine &machine,
                         Generate generate);

/// Switches LLVM's own promotion of private arrays, for the whole process.
void setStockPromotion(bool enabled);

bool hasArrays(const llvm::Function &function);

} // namespace restep::compiler
