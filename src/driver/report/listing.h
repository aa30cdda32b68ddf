// Disassembly of parts of a code object.
#pragma once

#include "checker/decode/decoder.h"
#include "formats/elf/code_object.h"
#include "rewriter/results.h"

namespace restep::report {

/// The bytes from `address` to the end of its code section. Empty outside the code.
Bytes codeAt(const object::CodeObject &object, uint64_t address);

/// The instruction at each site; empty for a site in the metadata.
std::vector<std::string> describeSites(Bytes object, ArrayRef<rewrite::Site> sites);

} // namespace restep::report
