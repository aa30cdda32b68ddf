// LLVM's DWARF reader, over sections that are in memory.
//
// It believes the counts in a line table's header, and a false one makes it allocate without end.
// So line tables are read only through this class, which has checked their headers.
#pragma once

#include "formats/dwarf/dwarf.h"

#include <llvm/DebugInfo/DWARF/DWARFContext.h>

namespace restep::object::debug {

using LineTable = llvm::DWARFDebugLine::LineTable;

class LlvmReader {
public:
  /// It sees the sections as they were before any edit. They must outlive it.
  explicit LlvmReader(Sections &sections);

  /// LLVM recurses over nested entries, so units are safe to read only after followUnits.
  llvm::DWARFContext &context() { return *dwarfContext; }

  ArrayRef<uint64_t> lineTableOffsets() const { return offsets; }
  /// Null if no table that can be read starts there.
  const LineTable *lineTableAt(uint64_t offset, const llvm::DWARFUnit *unit = nullptr);

private:
  Bytes lines;
  std::vector<uint64_t> offsets;
  llvm::StringMap<std::unique_ptr<llvm::MemoryBuffer>> buffers;
  std::unique_ptr<llvm::DWARFContext> dwarfContext;
  std::map<uint64_t, std::optional<LineTable>> tables;
};

} // namespace restep::object::debug
