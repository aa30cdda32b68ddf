// Disassembly of parts of a code object.
#pragma once

#include "checker/decode/decoder.h"
#include "driver/files/results.h"
#include "formats/elf/code_object.h"

namespace restep::report {

/// The bytes from `address` to the end of its code section. Empty outside the code.
Bytes codeAt(const object::CodeObject &object, uint64_t address);

std::vector<driver::SiteText> describeSites(Bytes object, ArrayRef<rewrite::Site> sites);

} // namespace restep::report
