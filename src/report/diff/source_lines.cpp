#include "report/diff/source_lines.h"

#include "containers/codec.h"
#include "support/limits.h"

#include <llvm/BinaryFormat/ELF.h>
#include <llvm/DebugInfo/DWARF/DWARFContext.h>
#include <llvm/Support/Path.h>

namespace restep::report {
namespace {

using namespace llvm::ELF;

std::optional<containers::Buffer> unpackSection(Bytes bytes) {
  if (bytes.size() < sizeof(Elf64_Chdr))
    return std::nullopt;
  auto header = load<Elf64_Chdr>(bytes.data());
  if (header.ch_size > limits::unpackedRatio * bytes.size())
    return std::nullopt;
  auto codec =
      header.ch_type == ELFCOMPRESS_ZSTD ? containers::Codec::zstd : containers::Codec::zlib;
  return llvm::expectedToOptional(unpack(codec, bytes.drop_front(sizeof header), header.ch_size));
}

void ignore(Error error) { llvm::consumeError(std::move(error)); }

} // namespace

struct SourceLines::State {
  std::vector<containers::Buffer> unpacked;
  llvm::StringMap<std::unique_ptr<llvm::MemoryBuffer>> sections;
  std::unique_ptr<llvm::DWARFContext> context;
};

SourceLines::SourceLines(const object::CodeObject &object) : state(std::make_unique<State>()) {
  // Until an object is linked, its debug information has no addresses.
  if (object.relocatable)
    return;
  for (const object::Section &section : object.sections) {
    if (!section.name.starts_with(".debug_"))
      continue;
    Bytes bytes = section.bytes;
    if (section.flags & SHF_COMPRESSED) {
      std::optional<containers::Buffer> buffer = unpackSection(bytes);
      if (!buffer)
        return;
      bytes = state->unpacked.emplace_back(std::move(*buffer)).bytes();
    }
    state->sections[section.name.drop_front()] =
        llvm::MemoryBuffer::getMemBuffer(asText(bytes), "", /*RequiresNullTerminator=*/false);
  }
  if (state->sections.contains("debug_line"))
    state->context = llvm::DWARFContext::create(state->sections, /*AddrSize=*/8,
                                                /*isLittleEndian=*/true, ignore, ignore);
}

SourceLines::~SourceLines() = default;

std::string SourceLines::at(uint64_t address) const {
  if (!state->context)
    return "";
  llvm::DILineInfoSpecifier what(llvm::DILineInfoSpecifier::FileLineInfoKind::RawValue);
  std::optional<llvm::DILineInfo> info = state->context->getLineInfoForAddress({address}, what);
  if (!info || !info->Line)
    return "";
  return llvm::formatv("{0}:{1}", llvm::sys::path::filename(info->FileName), info->Line);
}

} // namespace restep::report
