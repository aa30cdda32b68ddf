// ELF notes, and the kernel metadata that they carry.
#pragma once

#include "formats/elf/code_object.h"

namespace restep::object {

struct Note {
  Bytes header; ///< The sizes, the type and the padded name.
  Bytes contents;
  bool isMetadata = false;
};

/// What the parts of a note in `section` are padded to.
inline uint64_t noteAlignment(const Section &section) { return section.alignment == 8 ? 8 : 4; }

Expected<std::vector<Note>> readNotes(const Section &section);

/// Gives each of `object.kernels` its metadata, and finds the revision tags.
Error readMetadata(CodeObject &object);

} // namespace restep::object
