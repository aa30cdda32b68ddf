// A kernel's two descriptions: the descriptor that the GPU reads, and the metadata that HIP reads.
#pragma once

#include "support/bytes.h"
#include "support/error.h"

namespace restep::object {

/// The 64-byte kernel descriptor, as it lies in the file. The accessors read it as gfx1250 does.
struct Descriptor {
  uint32_t ldsBytes, scratchBytes, kernargBytes, reserved0;
  int64_t entryOffset;
  uint32_t reserved1[5];
  uint32_t rsrc3, rsrc1, rsrc2;
  uint16_t properties, kernargPreload;
  uint32_t reserved2;

  /// The allocation: a multiple of 16.
  unsigned vgprs() const { return ((rsrc1 & 63) + 1) * 16; }
  unsigned userSgprs() const { return rsrc2 >> 1 & 63; }
  bool scratchEnabled() const { return rsrc2 & 1; }
  bool dynamicVgprs() const { return rsrc3 >> 17 & 1; }
  bool dynamicStack() const { return properties >> 11 & 1; }
  unsigned prefetchBytes() const { return (rsrc3 >> 4 & 0xff) * 128; }
};
static_assert(sizeof(Descriptor) == 64);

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
  StringRef name, valueKind;
  uint32_t offset = 0, size = 0;
  uint32_t pointeeAlignment = 0;
};

/// Decoded on request, since arguments are most of the metadata and the rewriter needs none.
Expected<std::vector<KernelArgument>> argumentsOf(const KernelMetadata &metadata);

} // namespace restep::object
