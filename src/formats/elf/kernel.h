// A kernel's two descriptions: the descriptor that the GPU reads, and the metadata that HIP reads.
#pragma once

#include "support/bytes.h"
#include "support/error.h"

#include <llvm/Support/AMDHSAKernelDescriptor.h>

#include <bit>

namespace restep::object {

namespace amdhsa = llvm::amdhsa;

/// The field of a descriptor's word that one of the masks in `amdhsa` names.
constexpr uint32_t fieldOf(uint32_t word, uint32_t mask) {
  return (word & mask) >> std::countr_zero(mask);
}

/// The 64-byte kernel descriptor, as it lies in the file. The accessors read it as gfx1250 does.
struct Descriptor {
  uint32_t ldsBytes, scratchBytes, kernargBytes, reserved0;
  int64_t entryOffset;
  uint32_t reserved1[5];
  uint32_t rsrc3, rsrc1, rsrc2;
  uint16_t properties, kernargPreload;
  uint32_t reserved2;

  /// The allocation: a multiple of 16.
  unsigned vgprs() const {
    return (fieldOf(rsrc1, amdhsa::COMPUTE_PGM_RSRC1_GRANULATED_WORKITEM_VGPR_COUNT) + 1) * 16;
  }
  unsigned userSgprs() const {
    return fieldOf(rsrc2, amdhsa::COMPUTE_PGM_RSRC2_GFX125_USER_SGPR_COUNT);
  }
  bool scratchEnabled() const { return rsrc2 & amdhsa::COMPUTE_PGM_RSRC2_ENABLE_PRIVATE_SEGMENT; }
  bool dynamicVgprs() const { return rsrc3 & amdhsa::COMPUTE_PGM_RSRC3_GFX125_ENABLE_DYNAMIC_VGPR; }
  bool dynamicStack() const { return properties & amdhsa::KERNEL_CODE_PROPERTY_USES_DYNAMIC_STACK; }
  unsigned prefetchBytes() const {
    return fieldOf(rsrc3, amdhsa::COMPUTE_PGM_RSRC3_GFX12_PLUS_INST_PREF_SIZE) * 128;
  }
  /// The rounding and denormal modes, as the low byte of MODE has them.
  uint8_t floatModes() const {
    return rsrc1 >> amdhsa::COMPUTE_PGM_RSRC1_FLOAT_ROUND_MODE_32_SHIFT;
  }
};
static_assert(sizeof(Descriptor) == sizeof(amdhsa::kernel_descriptor_t) &&
              offsetof(Descriptor, entryOffset) == amdhsa::KERNEL_CODE_ENTRY_BYTE_OFFSET_OFFSET &&
              offsetof(Descriptor, rsrc1) == amdhsa::COMPUTE_PGM_RSRC1_OFFSET);

/// One entry of `amdhsa.kernels`. A missing number reads as 0.
struct KernelMetadata {
  uint32_t vgprs = 0, sgprs = 0, scratchBytes = 0, ldsBytes = 0, kernargBytes = 0;
  uint32_t maxWorkgroupSize = 0, wavefrontSize = 0;
  bool dynamicStack = false;
  StringRef revision; ///< `.gfx1250_revision`, or empty.
  Bytes encoded;      ///< The entry's MessagePack map, within the file.
  /// The encoded counts within that map, or empty where it has none.
  Bytes encodedVgprs, encodedSgprs, encodedScratchBytes;
};

struct Kernel {
  StringRef name; ///< The descriptor's symbol without `.kd`.
  uint64_t descriptorAddress = 0, entry = 0;
  Descriptor descriptor{};
  std::optional<KernelMetadata> metadata;
};

struct KernelArgument {
  StringRef name, valueKind, typeName;
  uint32_t offset = 0, size = 0;
  uint32_t pointeeAlignment = 0;
};

/// Decoded on request, since arguments are most of the metadata and the rewriter needs none.
Expected<std::vector<KernelArgument>> argumentsOf(const KernelMetadata &metadata);

} // namespace restep::object
