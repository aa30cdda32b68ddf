// Relocations that patch moved code, or refer to it.
#pragma once

#include "formats/elf/writer.h"
#include "rewriter/layout/relocate/pins.h"

namespace restep::layout {

/// Fills in `changes.relocations` from `changes.addresses`.
Error moveRelocations(const analysis::Program &program, const Pins &pins,
                      object::ObjectChanges &changes);

} // namespace restep::layout
