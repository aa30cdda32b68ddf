// A file that a command writes besides its main result, such as an address map or a page.
#pragma once

#include "support/output_file.h"

namespace restep::cli {

/// Creates the file that `option` names, if it names one. It must not be one of `taken`, which need
/// not exist yet. Doing this first shows a bad path before any work is done.
Expected<std::optional<OutputFile>> createSideFile(StringRef option, StringRef path,
                                                   ArrayRef<std::string> taken);
/// Writes and commits.
Error writeText(OutputFile &file, llvm::function_ref<void(llvm::raw_ostream &)> write);

} // namespace restep::cli
