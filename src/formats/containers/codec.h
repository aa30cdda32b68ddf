// The three compression formats that containers use.
#pragma once

#include "support/bytes.h"
#include "support/error.h"

#include <memory>

namespace restep::containers {

enum class Codec { none, zlib, zstd, xz };

/// Bytes on the heap, aligned to 8. Unlike a vector, it touches no page before it is written.
struct Buffer {
  static Expected<Buffer> allocate(uint64_t size);
  Bytes bytes() const { return {data.get(), size}; }

  std::unique_ptr<uint8_t[]> data;
  uint64_t size = 0;
};

/// Fails unless `packed` unpacks to exactly `size` bytes.
Expected<Buffer> unpack(Codec codec, Bytes packed, uint64_t size);
Expected<ByteVector> pack(Codec codec, Bytes plain);

/// The length of the zlib or zstd stream that starts `bytes`, and unpacks to `size` bytes.
Expected<uint64_t> streamLength(Codec codec, Bytes bytes, uint64_t size);
/// The unpacked size that a zstd frame states, if it does.
std::optional<uint64_t> zstdContentSize(Bytes frame);

} // namespace restep::containers
