#include "compile/inspect/kernels.h"

#include "formats/elf/code_object.h"

#include <llvm/BinaryFormat/ELF.h>

#include <map>

namespace restep::inspect {
namespace {

using object::CodeObject;
using object::Symbol;

/// Where each function starts, and its size if a symbol gives one.
class Extents {
public:
  explicit Extents(const CodeObject &object) : object(object) {
    for (const object::Kernel &kernel : object.kernels)
      sizes.try_emplace(kernel.entry, 0);
    for (const auto *table : {&object.symbols, &object.dynamicSymbols})
      for (const Symbol &symbol : *table)
        if (symbol.type == llvm::ELF::STT_FUNC || symbol.type == llvm::ELF::STT_AMDGPU_HSA_KERNEL)
          sizes[symbol.address] = std::max(sizes[symbol.address], symbol.size);
  }

  /// Without a size, a function runs up to the next one.
  uint64_t sizeAt(uint64_t start, uint64_t sectionEnd) const {
    if (auto found = sizes.find(start); found != sizes.end() && found->second)
      return found->second;
    auto next = sizes.upper_bound(start);
    return std::min(next == sizes.end() ? sectionEnd : next->first, sectionEnd) - start;
  }

  const CodeObject &object;

private:
  std::map<uint64_t, uint64_t> sizes;
};

/// Fills in what both header formats say in the same bits.
void readResources(KernelSummary &kernel) {
  const Header &header = kernel.header;
  kernel.waveSize = header["enable_wavefront_size32"] ? 32 : 64;
  kernel.gpu =
      occupancy::findGpu(header.processor, {kernel.waveSize == 64, !header["enable_wgp_mode"]});
  if (!kernel.gpu)
    return;
  // The field counts in a unit of its own, which is not always the one that is allocated.
  unsigned unit = kernel.gpu->addressableVgprs > 512                            ? 16
                  : kernel.gpu->addressableVgprs > 256 || kernel.waveSize == 32 ? 8
                                                                                : 4;
  kernel.vgprs = kernel.usage.vgprs = (header["granulated_workitem_vgpr_count"] + 1) * unit;
  if (kernel.gpu->generation < 10)
    kernel.sgprs = kernel.usage.sgprs = (header["granulated_wavefront_sgpr_count"] + 1) * 8;
}

/// Takes the exact counts, which must fit into what the header allocates.
void recordRegisters(KernelSummary &kernel, unsigned vgprs, unsigned sgprs, StringRef source) {
  auto check = [&](StringRef what, unsigned used, unsigned allocated) {
    if (allocated && used > allocated)
      kernel.disagreements.push_back(llvm::formatv("the header allocates {0} {1}, but {2} says {3}",
                                                   allocated, what, source, used));
  };
  check("VGPRs", vgprs, kernel.usage.vgprs);
  check("SGPRs", sgprs, kernel.usage.sgprs);
  kernel.vgprs = vgprs;
  kernel.sgprs = sgprs;
  // The steps of SGPR occupancy do not all fall on the header's multiples of 8.
  if (sgprs <= kernel.usage.sgprs && sgprs + 8 > kernel.usage.sgprs)
    kernel.usage.sgprs = sgprs;
}

void compareWithMetadata(KernelSummary &kernel, const object::KernelMetadata &metadata) {
  auto compare = [&](StringRef what, uint64_t inHeader, uint64_t inMetadata) {
    if (inHeader != inMetadata)
      kernel.disagreements.push_back(llvm::formatv(
          "the header gives {0} as {1}, but the metadata says {2}", what, inHeader, inMetadata));
  };
  recordRegisters(kernel, metadata.vgprs, metadata.sgprs, "the metadata");
  compare("the bytes of LDS", kernel.usage.ldsBytes, metadata.ldsBytes);
  compare("the bytes of scratch", kernel.scratchBytes, metadata.scratchBytes);
  compare("the use of a dynamic stack", kernel.dynamicStack, metadata.dynamicStack);
  if (metadata.wavefrontSize)
    compare("the wave size", kernel.waveSize, metadata.wavefrontSize);
  if (uint64_t kernargBytes = kernel.header["kernarg_size"]) // It may be left unstated.
    compare("the bytes of arguments", kernargBytes, metadata.kernargBytes);
}

KernelSummary fromDescriptor(const object::Kernel &source, const Extents &extents) {
  const object::Descriptor &descriptor = source.descriptor;
  KernelSummary kernel{source.name.str(),
                       {Header::Format::descriptor, extents.object.processor().str(),
                        ByteVector(sizeof descriptor)}};
  store(kernel.header.bytes.data(), descriptor);
  kernel.codeBytes = extents.sizeAt(source.entry, extents.object.sectionAt(source.entry)->end());
  kernel.usage.ldsBytes = descriptor.ldsBytes;
  kernel.scratchBytes = descriptor.scratchBytes;
  kernel.dynamicStack = descriptor.dynamicStack();
  readResources(kernel);
  if (source.metadata) {
    kernel.usage.workgroupSize = source.metadata->maxWorkgroupSize;
    compareWithMetadata(kernel, *source.metadata);
  }
  return kernel;
}

/// The kernel at `symbol`, if an `amd_kernel_code_t` starts there.
std::optional<KernelSummary> fromKernelCode(const Symbol &symbol, const Extents &extents) {
  const CodeObject &object = extents.object;
  bool marked = symbol.type == llvm::ELF::STT_AMDGPU_HSA_KERNEL;
  // Handwritten kernels are often plain labels.
  bool possible = symbol.type == llvm::ELF::STT_NOTYPE || symbol.type == llvm::ELF::STT_FUNC;
  if (symbol.section >= object.sections.size() || !(marked || (possible && object.kernels.empty())))
    return std::nullopt;
  const object::Section &section = object.sections[symbol.section];
  uint64_t offset = symbol.address - section.address;
  if (!fitsWithin(offset, Header::kernelCodeBytes, section.bytes.size()))
    return std::nullopt;

  KernelSummary kernel{symbol.name.str(),
                       {Header::Format::kernelCode, object.processor().str(),
                        section.bytes.slice(offset, Header::kernelCodeBytes).vec()}};
  const Header &header = kernel.header;
  uint64_t entry = header["kernel_code_entry_byte_offset"];
  if (!marked && (header["amd_code_version_major"] != 1 || header["amd_machine_kind"] != 1 ||
                  entry != Header::kernelCodeBytes))
    return std::nullopt;

  uint64_t size = extents.sizeAt(symbol.address, section.end());
  kernel.codeBytes = size - std::min(size, entry);
  kernel.usage.ldsBytes = header["workgroup_group_segment_byte_size"];
  kernel.scratchBytes = header["workitem_private_segment_byte_size"];
  kernel.dynamicStack = header["is_dynamic_callstack"];
  readResources(kernel);
  recordRegisters(kernel, header["workitem_vgpr_count"], header["wavefront_sgpr_count"],
                  "its own count");
  return kernel;
}

} // namespace

Expected<ObjectSummary> summarise(Bytes bytes) {
  TRY_ASSIGN(CodeObject object, CodeObject::parse(bytes));
  Extents extents(object);
  ObjectSummary summary{.processor = object.processor().str()};
  for (const object::Kernel &kernel : object.kernels)
    summary.kernels.push_back(fromDescriptor(kernel, extents));
  for (const Symbol &symbol : object.symbols.empty() ? object.dynamicSymbols : object.symbols)
    if (std::optional<KernelSummary> kernel = fromKernelCode(symbol, extents))
      summary.kernels.push_back(std::move(*kernel));
  return summary;
}

} // namespace restep::inspect
