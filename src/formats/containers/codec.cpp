// LLVM's wrappers have no xz, cannot find the end of a stream, and end the process when memory
// runs out, so this calls the three libraries itself.
#include "formats/containers/codec.h"

#include "support/limits.h"

#include <llvm/ADT/ScopeExit.h>

#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

namespace restep::containers {
namespace {

/// A two-bit code can stand for 258 bytes, and nothing in the format does better.
constexpr uint64_t bestZlibRatio = 1032;
/// What AOTriton's own reader allows.
constexpr uint64_t xzDecoderMemory = 256 * limits::mebibyte;

Error damaged(uint64_t size) {
  return badInput("the compressed data is damaged, or does not unpack to the stated {0} bytes",
                  size);
}

bool sizeIsPlausible(Codec codec, Bytes packed, uint64_t size) {
  if (codec == Codec::zlib)
    return size / bestZlibRatio <= packed.size();
  if (codec == Codec::zstd)
    return zstdContentSize(packed).value_or(size) == size;
  return true;
}

bool unpackInto(Codec codec, Bytes packed, Buffer &out) {
  if (codec == Codec::zstd)
    return ZSTD_decompress(out.data.get(), out.size, packed.data(), packed.size()) == out.size;
  if (codec == Codec::zlib) {
    uLongf written = out.size;
    uLong read = packed.size();
    // Unlike the other two, zlib overlooks what follows its stream.
    return uncompress2(out.data.get(), &written, packed.data(), &read) == Z_OK &&
           written == out.size && allZero(packed.drop_front(read));
  }
  uint64_t memory = xzDecoderMemory;
  size_t read = 0, written = 0;
  return lzma_stream_buffer_decode(&memory, LZMA_CONCATENATED, nullptr, packed.data(), &read,
                                   packed.size(), out.data.get(), &written, out.size) == LZMA_OK &&
         written == out.size;
}

// Each packer returns the number of bytes written, or 0 if memory ran out.

size_t packZlib(Bytes plain, Buffer &out) {
  uLongf written = out.size;
  int status =
      compress2(out.data.get(), &written, plain.data(), plain.size(), Z_DEFAULT_COMPRESSION);
  return status == Z_OK ? written : 0;
}

size_t packZstd(Bytes plain, Buffer &out) {
  std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (!context)
    return 0;
  // A bundle repeats much the same code for each GPU, further apart than the usual window.
  if (plain.size() > 2 * limits::mebibyte)
    ZSTD_CCtx_setParameter(context.get(), ZSTD_c_enableLongDistanceMatching, 1);
  size_t written =
      ZSTD_compress2(context.get(), out.data.get(), out.size, plain.data(), plain.size());
  return ZSTD_isError(written) ? 0 : written;
}

size_t packXz(Bytes plain, Buffer &out) {
  // A fast preset with the default's dictionary: most of the gain comes from similar kernels.
  lzma_options_lzma options;
  lzma_lzma_preset(&options, 2);
  options.dict_size =
      std::clamp<uint64_t>(plain.size(), LZMA_DICT_SIZE_MIN, LZMA_DICT_SIZE_DEFAULT);
  lzma_filter filters[] = {{LZMA_FILTER_LZMA2, &options}, {LZMA_VLI_UNKNOWN, nullptr}};
  size_t written = 0;
  lzma_ret status = lzma_stream_buffer_encode(filters, LZMA_CHECK_CRC64, nullptr, plain.data(),
                                              plain.size(), out.data.get(), &written, out.size);
  return status == LZMA_OK ? written : 0;
}

/// Nothing marks the end of a zlib stream, so this unpacks it and throws the result away.
Expected<uint64_t> zlibStreamLength(Bytes bytes, uint64_t size) {
  z_stream stream{};
  if (size > limits::unpackedAllowance + limits::unpackedRatio * bytes.size() ||
      inflateInit(&stream) != Z_OK)
    return damaged(size);
  llvm::scope_exit end([&] { inflateEnd(&stream); });
  stream.next_in = const_cast<uint8_t *>(bytes.data());
  stream.avail_in = std::min<uint64_t>(bytes.size(), UINT32_MAX);
  ByteVector discarded(1 << 16);
  int status = Z_OK;
  while (status == Z_OK && stream.total_out <= size) {
    stream.next_out = discarded.data();
    stream.avail_out = discarded.size();
    status = inflate(&stream, Z_NO_FLUSH);
  }
  if (status != Z_STREAM_END || stream.total_out != size)
    return damaged(size);
  return stream.total_in;
}

} // namespace

Expected<Buffer> Buffer::allocate(uint64_t size) {
  Buffer buffer{std::unique_ptr<uint8_t[]>(new (std::nothrow) uint8_t[size]), size};
  if (!buffer.data)
    return badInput("there is not enough memory for {0} bytes", size);
  return buffer;
}

Expected<Buffer> unpack(Codec codec, Bytes packed, uint64_t size) {
  if (!sizeIsPlausible(codec, packed, size))
    return damaged(size);
  TRY_ASSIGN(Buffer buffer, Buffer::allocate(size));
  if (!unpackInto(codec, packed, buffer))
    return damaged(size);
  return buffer;
}

Expected<ByteVector> pack(Codec codec, Bytes plain) {
  size_t bound = std::max({ZSTD_compressBound(plain.size()), compressBound(plain.size()),
                           lzma_stream_buffer_bound(plain.size())});
  TRY_ASSIGN(Buffer buffer, Buffer::allocate(bound));
  auto packer = codec == Codec::zstd ? packZstd : codec == Codec::zlib ? packZlib : packXz;
  size_t written = packer(plain, buffer);
  if (!written)
    return badInput("there is not enough memory to compress {0} bytes", plain.size());
  return buffer.bytes().take_front(written).vec();
}

Expected<uint64_t> streamLength(Codec codec, Bytes bytes, uint64_t size) {
  if (codec == Codec::zlib)
    return zlibStreamLength(bytes, size);
  size_t length = ZSTD_findFrameCompressedSize(bytes.data(), bytes.size());
  if (ZSTD_isError(length))
    return damaged(size);
  return length;
}

std::optional<uint64_t> zstdContentSize(Bytes frame) {
  // With several frames, the first one's size is not that of the whole.
  if (ZSTD_findFrameCompressedSize(frame.data(), frame.size()) != frame.size())
    return std::nullopt;
  uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size == ZSTD_CONTENTSIZE_UNKNOWN || size == ZSTD_CONTENTSIZE_ERROR)
    return std::nullopt;
  return size;
}

} // namespace restep::containers
