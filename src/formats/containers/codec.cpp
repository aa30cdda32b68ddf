#include "formats/containers/codec.h"

#include "formats/containers/coders.h"
#include "formats/containers/formats.h"
#include "support/file_mapping.h"
#include "support/limits.h"

#include <zstd.h>

namespace restep::containers {
namespace {

constexpr uint64_t inputStep = limits::mebibyte, outputStep = 256 << 10;

Error damaged(uint64_t size) {
  return badInput("the compressed data is damaged, or does not unpack to the stated {0} bytes",
                  size);
}

/// Runs `coder` until its stream ends, and leaves in `input` what follows that.
Error run(Coder &coder, Bytes &input, ByteSink sink) {
  TRY_ASSIGN(Buffer buffer, Buffer::allocate(outputStep));
  const uint8_t *released = input.begin();
  for (;;) {
    Bytes in = input.take_front(inputStep);
    llvm::MutableArrayRef<uint8_t> out(buffer.data.get(), buffer.size);
    Coder::Progress progress = coder.step(in, out, input.size() <= inputStep);
    if (progress == Coder::Progress::failed)
      return badInput("the compressed data is damaged");
    bool isStuck = in.begin() == input.begin() && out.size() == buffer.size;
    input = {in.begin(), input.end()};
    releasePagesBehind(released, input.begin());
    TRY(sink(buffer.bytes().drop_back(out.size())));
    if (progress == Coder::Progress::ended)
      return Error::success();
    if (isStuck)
      return badInput("the compressed data is cut short");
  }
}

/// Two bytes are too few to go by, so the start has to unpack as well.
bool startsZlibStream(Bytes bytes) {
  if (bytes.size() < 8 || bytes[0] != 0x78 || (bytes[0] << 8 | bytes[1]) % 31)
    return false;
  auto decoder = llvm::expectedToOptional(makeDecoder(Codec::zlib));
  std::array<uint8_t, 1024> start{};
  llvm::MutableArrayRef<uint8_t> out(start);
  bytes = bytes.take_front(inputStep);
  Coder::Progress progress = decoder ? (*decoder)->step(bytes, out, true) : Coder::Progress::failed;
  // What Git keeps is history, which nothing loads.
  StringRef text = asText(start);
  uint64_t size = 0;
  if (text.consume_front("blob ") && !text.consumeInteger(10, size) && text.starts_with('\0'))
    return false;
  return progress == Coder::Progress::ended || (progress == Coder::Progress::more && out.empty());
}

} // namespace

Expected<Buffer> Buffer::allocate(uint64_t size) {
  Buffer buffer{std::unique_ptr<uint8_t[]>(new (std::nothrow) uint8_t[size]), size};
  if (!buffer.data)
    return badInput("there is not enough memory for {0} bytes", size);
  return buffer;
}

Codec codecOf(Bytes bytes) {
  StringRef text = asText(bytes);
  if (text.starts_with("\x1f\x8b\x08"))
    return Codec::gzip;
  if (text.starts_with("BZh") &&
      (text.substr(4).starts_with("1AY&SY") || text.substr(4).starts_with("\x17\x72\x45\x38")))
    return Codec::bzip2;
  if (text.starts_with(xzMagic))
    return Codec::xz;
  if (text.starts_with("\x28\xb5\x2f\xfd") ||
      (bytes.size() >= 4 &&
       (load<uint32_t>(bytes.data()) & ZSTD_MAGIC_SKIPPABLE_MASK) == ZSTD_MAGIC_SKIPPABLE_START))
    return Codec::zstd;
  return startsZlibStream(bytes) ? Codec::zlib : Codec::none;
}

Error checkExpansion(uint64_t packedSize, uint64_t plainSize) {
  if (plainSize <= limits::unpackedAllowance + limits::bombRatio * packedSize)
    return Error::success();
  return badInput("{0} bytes unpack to {1}, as in a decompression bomb; the limit is {2} bytes "
                  "plus {3} times the packed size",
                  packedSize, plainSize, limits::unpackedAllowance, limits::bombRatio);
}

Expected<Bytes> unpackStream(Codec codec, Bytes packed, ByteSink sink) {
  Bytes rest = packed;
  uint64_t total = 0;
  auto counted = [&](Bytes plain) -> Error {
    total += plain.size();
    if (total > limits::unpackedBytes)
      return badInput("it unpacks to more than {0} bytes, the limit for an entry",
                      limits::unpackedBytes);
    TRY(checkExpansion(packed.size() - rest.size(), total));
    return sink(plain);
  };
  do {
    TRY_ASSIGN(std::unique_ptr<Coder> decoder, makeDecoder(codec));
    TRY(run(*decoder, rest, counted));
    if (codec == Codec::xz) // It allows zeros between streams.
      rest = rest.drop_while([](uint8_t byte) { return !byte; });
  } while (codec != Codec::zlib && codecOf(rest) == codec);
  return rest;
}

Expected<Buffer> unpack(Codec codec, Bytes packed, uint64_t size) {
  if (codec == Codec::zstd && zstdContentSize(packed).value_or(size) != size)
    return damaged(size);
  TRY_ASSIGN(Buffer buffer, Buffer::allocate(size));
  uint64_t written = 0;
  if (codec == Codec::zstd) {
    // In one step it needs no window, and so no second copy.
    written = ZSTD_decompress(buffer.data.get(), size, packed.data(), packed.size());
  } else {
    Expected<Bytes> rest = unpackStream(codec, packed, [&](Bytes plain) -> Error {
      if (!fitsWithin(written, plain.size(), size))
        return damaged(size);
      llvm::copy(plain, buffer.data.get() + std::exchange(written, written + plain.size()));
      return Error::success();
    });
    if (!rest)
      return rest.takeError();
    if (!allZero(*rest))
      return damaged(size);
  }
  if (written != size)
    return damaged(size);
  return buffer;
}

Error pack(Codec codec, Bytes plain, Bytes old, ByteSink sink) {
  TRY_ASSIGN(std::unique_ptr<Coder> encoder, makeEncoder(codec, plain.size(), old));
  return run(*encoder, plain, sink);
}

Expected<uint64_t> streamLength(Codec codec, Bytes bytes, uint64_t size) {
  if (codec == Codec::zstd) {
    size_t length = ZSTD_findFrameCompressedSize(bytes.data(), bytes.size());
    if (ZSTD_isError(length))
      return damaged(size);
    return length;
  }
  // Nothing marks the end of a zlib stream, so this unpacks it and throws the result away.
  uint64_t total = 0;
  TRY_ASSIGN(Bytes rest, unpackStream(codec, bytes, [&](Bytes plain) {
               total += plain.size();
               return total > size ? damaged(size) : Error::success();
             }));
  if (total != size)
    return damaged(size);
  return bytes.size() - rest.size();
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
