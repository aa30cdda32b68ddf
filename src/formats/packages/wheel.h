// What a Python wheel has besides being a ZIP file: RECORD, with the hash and size of each member.
#pragma once

#include "support/bytes.h"

#include <llvm/ADT/StringMap.h>

namespace restep::packages {

bool isWheelRecord(StringRef path);
/// What follows the path in a member's row: "sha256=...,1234".
std::string recordFieldsOf(Bytes contents);
/// `record` with new `fields` for some paths. Every other byte stays.
std::string updateRecord(StringRef record, const llvm::StringMap<std::string> &fields);

} // namespace restep::packages
