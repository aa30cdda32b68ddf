#include "formats/containers/coders.h"

#include "support/limits.h"

#include <bzlib.h>
#include <dlfcn.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

namespace restep::containers {
namespace {

using Output = llvm::MutableArrayRef<uint8_t>;
using enum Coder::Progress;

/// zlib, bzip2 and liblzma name these four fields alike.
template <typename Stream, typename Call>
int callWith(Stream &stream, Bytes &in, Output &out, Call call) {
  stream.next_in = reinterpret_cast<decltype(stream.next_in)>(const_cast<uint8_t *>(in.data()));
  stream.avail_in = in.size();
  stream.next_out = reinterpret_cast<decltype(stream.next_out)>(out.data());
  stream.avail_out = out.size();
  int status = call();
  in = in.take_back(stream.avail_in);
  out = out.take_back(stream.avail_out);
  return status;
}

class Zlib : public Coder {
public:
  explicit Zlib(Codec codec)
      : windowBits(codec == Codec::deflate ? -MAX_WBITS
                   : codec == Codec::gzip  ? MAX_WBITS + 16
                                           : MAX_WBITS) {}
  ~Zlib() override { packs ? deflateEnd(&stream) : inflateEnd(&stream); }

  bool startUnpacking() { return inflateInit2(&stream, windowBits) == Z_OK; }

  bool startPacking(uint64_t, Bytes old) {
    packs = true;
    constexpr int defaultMemoryLevel = 8;
    if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, windowBits, defaultMemoryLevel,
                     Z_DEFAULT_STRATEGY) != Z_OK)
      return false;
    if (windowBits > MAX_WBITS)
      keepHeaderOf(old);
    return true;
  }

  Progress step(Bytes &in, Output &out, bool isLast) override {
    int status = callWith(stream, in, out, [&] {
      return packs ? deflate(&stream, isLast ? Z_FINISH : Z_NO_FLUSH)
                   : inflate(&stream, Z_NO_FLUSH);
    });
    return status == Z_STREAM_END ? ended : status == Z_OK || status == Z_BUF_ERROR ? more : failed;
  }

private:
  /// Extra fields are left out: those in use are indices of the old stream.
  void keepHeaderOf(Bytes old) {
    name.resize(limits::entryNameBytes + 1);
    header.name = name.data();
    header.name_max = limits::entryNameBytes;
    Zlib reader(Codec::gzip);
    uint8_t byte = 0;
    Output out(byte);
    old = old.take_front(limits::mebibyte);
    if (reader.startUnpacking() && inflateGetHeader(&reader.stream, &header) == Z_OK &&
        reader.step(old, out, false) != failed)
      deflateSetHeader(&stream, &header);
  }

  int windowBits;
  bool packs = false;
  z_stream stream{};
  gz_header header{};
  ByteVector name;
};

/// Debian's static libbz2 cannot go into a shared library, and only Debian has the name that a
/// linker would record for its shared one.
struct Bzip2Library {
  template <typename Function> Function *find(const char *name) const {
    return handle ? reinterpret_cast<Function *>(dlsym(handle, name)) : nullptr;
  }

  void *handle = dlopen("libbz2.so.1", RTLD_NOW | RTLD_LOCAL);
#define FUNCTION(name)                                                                             \
  decltype(&BZ2_bz##name) bz##name = find<decltype(BZ2_bz##name)>("BZ2_bz" #name)
  FUNCTION(CompressInit);
  FUNCTION(Compress);
  FUNCTION(CompressEnd);
  FUNCTION(DecompressInit);
  FUNCTION(Decompress);
  FUNCTION(DecompressEnd);
#undef FUNCTION
};

class Bzip2 : public Coder {
public:
  static const Bzip2Library &library() {
    static const Bzip2Library loaded;
    return loaded;
  }

  ~Bzip2() override {
    packs ? library().bzCompressEnd(&stream) : library().bzDecompressEnd(&stream);
  }

  bool startUnpacking() { return library().bzDecompressInit(&stream, 0, 0) == BZ_OK; }

  bool startPacking(uint64_t, Bytes) {
    packs = true;
    return library().bzCompressInit(&stream, 9, 0, 0) == BZ_OK;
  }

  Progress step(Bytes &in, Output &out, bool isLast) override {
    int status = callWith(stream, in, out, [&] {
      return packs ? library().bzCompress(&stream, isLast ? BZ_FINISH : BZ_RUN)
                   : library().bzDecompress(&stream);
    });
    return status == BZ_STREAM_END ? ended : status >= BZ_OK ? more : failed;
  }

private:
  bool packs = false;
  bz_stream stream{};
};

class Xz : public Coder {
public:
  ~Xz() override { lzma_end(&stream); }

  bool startUnpacking() {
    // What AOTriton's own reader allows, and four times what `xz -9` needs.
    return lzma_stream_decoder(&stream, 256 * limits::mebibyte, 0) == LZMA_OK;
  }

  bool startPacking(uint64_t size, Bytes) {
    // A fast preset with the default's dictionary: most of the gain comes from similar kernels.
    lzma_options_lzma options;
    lzma_lzma_preset(&options, 2);
    options.dict_size = std::clamp<uint64_t>(size, LZMA_DICT_SIZE_MIN, LZMA_DICT_SIZE_DEFAULT);
    lzma_filter filters[] = {{LZMA_FILTER_LZMA2, &options}, {LZMA_VLI_UNKNOWN, nullptr}};
    return lzma_stream_encoder(&stream, filters, LZMA_CHECK_CRC64) == LZMA_OK;
  }

  Progress step(Bytes &in, Output &out, bool isLast) override {
    int status = callWith(stream, in, out,
                          [&] { return lzma_code(&stream, isLast ? LZMA_FINISH : LZMA_RUN); });
    if (status == LZMA_STREAM_END)
      return ended;
    return status == LZMA_OK || status == LZMA_BUF_ERROR ? more : failed;
  }

private:
  lzma_stream stream{};
};

class Zstd : public Coder {
public:
  ~Zstd() override {
    ZSTD_freeCCtx(packer);
    ZSTD_freeDCtx(unpacker);
  }

  bool startUnpacking() {
    constexpr int longestWindowLog = 31; // Of `zstd --long=31`.
    unpacker = ZSTD_createDCtx();
    return unpacker &&
           !ZSTD_isError(ZSTD_DCtx_setParameter(unpacker, ZSTD_d_windowLogMax, longestWindowLog));
  }

  bool startPacking(uint64_t size, Bytes old) {
    packer = ZSTD_createCCtx();
    if (!packer)
      return false;
    ZSTD_CCtx_setPledgedSrcSize(packer, size);
    constexpr uint8_t hasChecksum = 4;
    ZSTD_CCtx_setParameter(packer, ZSTD_c_checksumFlag, old.size() > 4 && old[4] & hasChecksum);
    // A bundle repeats much the same code for each GPU, further apart than the usual window.
    if (size > 2 * limits::mebibyte)
      ZSTD_CCtx_setParameter(packer, ZSTD_c_enableLongDistanceMatching, 1);
    return true;
  }

  Progress step(Bytes &in, Output &out, bool isLast) override {
    ZSTD_inBuffer from{in.data(), in.size(), 0};
    ZSTD_outBuffer to{out.data(), out.size(), 0};
    size_t left =
        packer ? ZSTD_compressStream2(packer, &to, &from, isLast ? ZSTD_e_end : ZSTD_e_continue)
               : ZSTD_decompressStream(unpacker, &to, &from);
    in = in.drop_front(from.pos);
    out = out.drop_front(to.pos);
    return ZSTD_isError(left) ? failed : !left && (unpacker || isLast) ? ended : more;
  }

private:
  ZSTD_CCtx *packer = nullptr;
  ZSTD_DCtx *unpacker = nullptr;
};

template <typename Kind, typename Start>
Expected<std::unique_ptr<Coder>> started(std::unique_ptr<Kind> coder, Start start) {
  if (!start(*coder))
    return badInput("there is not enough memory for compressed data");
  return coder;
}

template <typename Start> Expected<std::unique_ptr<Coder>> makeCoder(Codec codec, Start start) {
  if (codec == Codec::zstd)
    return started(std::make_unique<Zstd>(), start);
  if (codec == Codec::xz)
    return started(std::make_unique<Xz>(), start);
  if (codec != Codec::bzip2)
    return started(std::make_unique<Zlib>(codec), start);
  if (!Bzip2::library().handle)
    return refuse("it holds bzip2 data, and libbz2.so.1 is not installed");
  return started(std::make_unique<Bzip2>(), start);
}

} // namespace

Expected<std::unique_ptr<Coder>> makeDecoder(Codec codec) {
  return makeCoder(codec, [](auto &coder) { return coder.startUnpacking(); });
}

Expected<std::unique_ptr<Coder>> makeEncoder(Codec codec, uint64_t size, Bytes old) {
  return makeCoder(codec, [&](auto &coder) { return coder.startPacking(size, old); });
}

} // namespace restep::containers
