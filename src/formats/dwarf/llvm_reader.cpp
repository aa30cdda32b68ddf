#include "formats/dwarf/llvm_reader.h"

#include <llvm/Support/MemoryBuffer.h>

namespace restep::object::debug {

LlvmReader::LlvmReader(Sections &sections)
    : lines(sections[".debug_line"].bytes()), offsets(soundLineTables(lines)) {
  for (const auto &[name, section] : sections.byName)
    if (!section.bytes().empty())
      buffers[name.drop_front()] = llvm::MemoryBuffer::getMemBuffer(
          asText(section.bytes()), name, /*RequiresNullTerminator=*/false);
  dwarfContext = llvm::DWARFContext::create(buffers, addressBytes, /*isLittleEndian=*/true,
                                            llvm::consumeError, llvm::consumeError);
}

const LineTable *LlvmReader::lineTableAt(uint64_t offset, const llvm::DWARFUnit *unit) {
  auto [found, isNew] = tables.try_emplace(offset);
  std::optional<LineTable> &table = found->second;
  if (isNew && llvm::binary_search(offsets, offset)) {
    llvm::DWARFDataExtractor data(asText(lines), /*IsLittleEndian=*/true, addressBytes);
    if (llvm::errorToBool(
            table.emplace().parse(data, &offset, context(), unit, llvm::consumeError)))
      table.reset();
  }
  return table ? &*table : nullptr;
}

} // namespace restep::object::debug
