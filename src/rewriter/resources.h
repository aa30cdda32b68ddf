// What each kernel must declare, once generated code has taken its registers.
#pragma once

#include "formats/elf/writer.h"
#include "rewriter/dataflow/headroom.h"

namespace restep::rewrite {

/// Passes each function's needs on to its callers, and raises the kernels' counts to cover them.
void declareResources(const analysis::Program &program, analysis::Headrooms &headrooms,
                      std::vector<analysis::Resources> &needs, object::ObjectChanges &changes);

} // namespace restep::rewrite
