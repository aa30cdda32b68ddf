// The compression formats that containers and packages use.
#pragma once

#include "support/bytes.h"
#include "support/error.h"

#include <memory>

namespace restep::containers {

/// `deflate` is the bare stream that `zlib` and `gzip` wrap.
enum class Codec { none, deflate, zlib, gzip, bzip2, xz, zstd };

/// Bytes on the heap, aligned to 8. Unlike a vector, it touches no page before it is written.
struct Buffer {
  static Expected<Buffer> allocate(uint64_t size);
  Bytes bytes() const { return {data.get(), size}; }

  std::unique_ptr<uint8_t[]> data;
  uint64_t size = 0;
};

using ByteSink = llvm::function_ref<Error(Bytes)>;

/// The format of the stream that starts `bytes`, judged by its magic.
Codec codecOf(Bytes bytes);

/// Hands over the plain bytes a piece at a time, and returns what follows the stream. Streams of
/// one format that follow each other count as one, as they do for that format's own tool.
Expected<Bytes> unpackStream(Codec codec, Bytes packed, ByteSink sink);
/// Fails unless `packed` unpacks to exactly `size` bytes.
Expected<Buffer> unpack(Codec codec, Bytes packed, uint64_t size);
/// Fails if only a bomb would unpack so far.
Error checkExpansion(uint64_t packedSize, uint64_t plainSize);

/// `old` is the stream that the new one replaces. A gzip stream keeps its name and time.
Error pack(Codec codec, Bytes plain, Bytes old, ByteSink sink);

/// The length of the zlib or zstd stream that starts `bytes`, and unpacks to `size` bytes.
Expected<uint64_t> streamLength(Codec codec, Bytes bytes, uint64_t size);
/// The unpacked size that a zstd frame states, if it does.
std::optional<uint64_t> zstdContentSize(Bytes frame);

} // namespace restep::containers
