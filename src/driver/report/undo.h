// What `undo` did.
#pragma once

#include "driver/files/undo.h"

namespace restep::report {

void printUndo(llvm::raw_ostream &out, llvm::ArrayRef<driver::UndoneFile> files);
void writeUndoJson(llvm::raw_ostream &out, llvm::ArrayRef<driver::UndoneFile> files);

} // namespace restep::report
