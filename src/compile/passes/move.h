// Moving webs out of scratch, once it is decided where they go.
#pragma once

#include "compile/passes/storage.h"

namespace restep::passes {

/// The web of `array` must stay within its function.
void moveToRegisters(llvm::AllocaInst &array);

struct LdsMove {
  llvm::AllocaInst *array = nullptr; ///< Any array of the web.
  LdsSlot slot;
};

/// Gives `kernel` a pool of LDS for each unit size. Nothing else may call the functions that the
/// webs reach, nor those on the way, since they gain parameters. Returns all that changed.
FunctionSet moveToLds(llvm::Function &kernel, llvm::ArrayRef<LdsMove> moves);

/// Whether a lane of `kernel` can work out its number within the workgroup.
bool canNumberLanes(const llvm::Function &kernel);

} // namespace restep::passes
