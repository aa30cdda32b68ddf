// Giving a section of a linked host file a new place in memory.
#pragma once

#include "formats/containers/host_elf.h"

namespace restep::containers {

/// The address that moveToNewSegment will give the section.
Expected<uint64_t> newSegmentAddress(const HostElf &elf);

/// Moves a section, with new contents, to a read-only segment above all others. The caller has
/// already corrected whatever points into it. This shifts the offsets in the editor's tables.
Error moveToNewSegment(HostEditor &editor, size_t section, Image contents);

} // namespace restep::containers
