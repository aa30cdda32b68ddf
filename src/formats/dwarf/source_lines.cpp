#include "formats/dwarf/source_lines.h"

#include "formats/dwarf/llvm_reader.h"

#include <llvm/Support/Path.h>

namespace restep::object {

using namespace debug;

struct SourceLines::State {
  Sections sections;
  std::optional<LlvmReader> reader;
  std::map<uint64_t, const LineTable *> tableFrom; ///< By where each of its sequences starts.
};

SourceLines::SourceLines(const CodeObject &object) : state(std::make_unique<State>()) {
  // Opening a section applies its relocations, which a linked object no longer has.
  Draft draft(object);
  AddressMap unmoved;
  Addresses addresses(draft, unmoved);
  constexpr StringRef needed[] = {".debug_line", ".debug_line_str", ".debug_str"};
  uint64_t budget = unpackBudgetOf(object);
  for (const Section &input : object.sections)
    if (llvm::is_contained(needed, input.name))
      if (auto section = llvm::expectedToOptional(DebugSection::open(addresses, input, budget)))
        state->sections[input.name] = std::move(*section);

  LlvmReader &reader = state->reader.emplace(state->sections);
  for (uint64_t offset : reader.lineTableOffsets())
    if (const LineTable *table = reader.lineTableAt(offset))
      for (const llvm::DWARFDebugLine::Sequence &sequence : table->Sequences)
        // A linker points the rows of discarded code elsewhere.
        if (const Section *section = object.sectionAt(sequence.LowPC); section && section->isCode())
          state->tableFrom.try_emplace(sequence.LowPC, table);
}

SourceLines::~SourceLines() = default;

std::string SourceLines::at(uint64_t address) const {
  auto after = state->tableFrom.upper_bound(address);
  llvm::DILineInfo info;
  if (after == state->tableFrom.begin() ||
      !std::prev(after)->second->getFileLineInfoForAddress(
          {address}, /*Approximate=*/false, /*CompDir=*/"",
          llvm::DILineInfoSpecifier::FileLineInfoKind::RawValue, info) ||
      !info.Line)
    return "";
  return llvm::formatv("{0}:{1}", llvm::sys::path::filename(info.FileName), info.Line);
}

} // namespace restep::object
