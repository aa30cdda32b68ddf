// Text that came from an input file, made fit to show.
#pragma once

#include <llvm/ADT/StringRef.h>

#include <string>

namespace restep {

/// `text` with control characters and invalid UTF-8 escaped, so that it cannot drive a terminal.
std::string printable(llvm::StringRef text);

enum class NameForm {
  whole, ///< void blas::scale<float>(float*)
  brief, ///< blas::scale<float>
  bare,  ///< blas::scale
};

/// A symbol name for people: demangled and printable.
std::string displayName(llvm::StringRef symbol, NameForm form = NameForm::whole);

/// `message` with each mangled name in it demangled.
std::string withDisplayNames(llvm::StringRef message);

} // namespace restep
