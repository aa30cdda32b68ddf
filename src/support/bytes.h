// Views of raw bytes, and little-endian access to them.
#pragma once

#include <llvm/ADT/ArrayRef.h>
#include <llvm/ADT/StringRef.h>

#include <bit>
#include <cstdint>
#include <cstring>
#include <vector>

namespace restep {

using llvm::ArrayRef;
using llvm::StringRef;

using Bytes = ArrayRef<uint8_t>;
using ByteVector = std::vector<uint8_t>;

static_assert(std::endian::native == std::endian::little, "ROCm hosts are little-endian");

template <typename T> T load(const uint8_t *at) {
  T value;
  std::memcpy(static_cast<void *>(&value), at, sizeof value);
  return value;
}

template <typename T> void store(uint8_t *at, const T &value) {
  std::memcpy(at, &value, sizeof value);
}

/// Whether `size` bytes at `offset` lie within `limit` bytes. Cannot overflow.
constexpr bool fitsWithin(uint64_t offset, uint64_t size, uint64_t limit) {
  return offset <= limit && size <= limit - offset;
}

inline bool allZero(Bytes bytes) {
  return bytes.empty() || (!bytes[0] && bytes.drop_front() == bytes.drop_back());
}

inline StringRef asText(Bytes bytes) {
  return {reinterpret_cast<const char *>(bytes.data()), bytes.size()};
}

inline Bytes asBytes(StringRef text) { return {text.bytes_begin(), text.size()}; }

} // namespace restep
