// What the hook tells a person: lines on standard error, and copies of the objects that it refused.
#pragma once

#include "frontends/hook/hsa.h"
#include "frontends/hook/library/translator.h"

namespace restep::hook {

void printError(StringRef text);
void printWarning(StringRef text);

/// Prints the line that scripts written for AMD's hook look for. `result` is null if memory ran
/// out.
void printSummary(Bytes object, const Translator::Result *result, hsa::Status status);

/// Saves `object` in `folder`, unless this process has saved its share.
void dumpRefused(Bytes object, const std::string &folder);

} // namespace restep::hook
