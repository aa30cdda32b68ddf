// Four compression libraries behind one interface.
//
// LLVM's wrappers have no xz, cannot find the end of a stream, and end the process when memory
// runs out. libarchive's filters have no zlib, and do not test gzip's checksum.
#pragma once

#include "formats/containers/codec.h"

namespace restep::containers {

class Coder {
public:
  enum class Progress { more, ended, failed };

  Coder() = default;
  Coder(const Coder &) = delete;
  Coder &operator=(const Coder &) = delete;
  virtual ~Coder() = default;

  /// Drops from the front of `in` what it has read, and from that of `out` what it has written.
  /// `isLast` says that no input follows `in`. Neither may exceed 4 GiB.
  virtual Progress step(Bytes &in, llvm::MutableArrayRef<uint8_t> &out, bool isLast) = 0;
};

Expected<std::unique_ptr<Coder>> makeDecoder(Codec codec);
/// For `size` plain bytes, in place of the stream `old`.
Expected<std::unique_ptr<Coder>> makeEncoder(Codec codec, uint64_t size, Bytes old);

} // namespace restep::containers
