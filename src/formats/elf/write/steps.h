// The steps of writeObject, in the order in which it takes them.
#pragma once

#include "formats/elf/write/draft.h"

namespace restep::object {

/// Where an address of the input is in the output.
struct Location {
  unsigned section = 0;
  uint64_t address = 0;
};

// symbols.cpp
/// Follows `address`, which lies in section `index` or at its end.
Location locate(const Draft &draft, const AddressMap &map, unsigned index, uint64_t address);
/// The new address of a symbol.
uint64_t locate(const Draft &draft, const AddressMap &map, const Symbol &symbol);

// relocations.cpp
void moveRelocations(Draft &draft, const ObjectChanges &changes);
void setAddend(Draft &draft, const Relocation &relocation, int64_t addend);
void moveEntryPoints(Draft &draft, const AddressMap &map);

// kernels.cpp
Error updateDescriptors(Draft &draft, const ObjectChanges &changes);
Error updateMetadata(Draft &draft, const ObjectChanges &changes, bool tagAsA0);

// ../../dwarf/follow.cpp
void followDebugInformation(Draft &draft, const AddressMap &map,
                            std::vector<std::string> &warnings);

// symbols.cpp
void moveSymbols(Draft &draft, const AddressMap &map);
void addSymbols(Draft &draft, ArrayRef<ObjectChanges::LocalFunction> functions);

// provenance.cpp
void addProvenance(Draft &draft, StringRef options);

// file_layout.cpp
Expected<Image> layOutFile(Draft &draft);

} // namespace restep::object
