// Sequential reading of DWARF data.
#pragma once

#include "support/bytes.h"

#include <llvm/BinaryFormat/Dwarf.h>
#include <llvm/Support/LEB128.h>

namespace restep::object::debug {

namespace dwarf = llvm::dwarf;

inline constexpr unsigned addressBytes = 8;

/// A number, and the bytes of its section that encode it.
struct Field {
  uint64_t value = 0, offset = 0, size = 0;
  uint64_t end() const { return offset + size; }
};

/// Yields zeros once it has run off the end, so that a caller checks once for each record.
class Reader {
public:
  explicit Reader(Bytes bytes, uint64_t offset = 0) : bytes(bytes) { seek(offset); }

  Field fixed(unsigned size) {
    Field field{0, at, size};
    if (skip(size))
      std::memcpy(&field.value, &bytes[field.offset], size);
    return field;
  }

  /// The value is that of an unsigned LEB128, but a signed one has the same length.
  Field leb() {
    Field field{0, at, 0};
    for (uint64_t byte = 0x80; byte & 0x80; ++field.size) {
      byte = fixed(1).value;
      if (field.size < 10)
        field.value |= (byte & 0x7f) << 7 * field.size;
    }
    return field;
  }

  StringRef text() {
    StringRef found = asText(bytes).substr(at).take_until([](char c) { return c == 0; });
    skip(found.size() + 1);
    return found;
  }

  bool skip(uint64_t size) {
    failed |= size > bytes.size() - at;
    at = failed ? bytes.size() : at + size;
    return !failed;
  }

  void seek(uint64_t offset) {
    at = 0;
    skip(offset);
  }

  uint64_t offset() const { return at; }
  bool atEnd() const { return at == bytes.size(); }

  Bytes bytes;
  bool failed = false;

private:
  uint64_t at = 0;
};

/// Most sections are a series of these: a length, and that many bytes.
struct Contribution {
  explicit Contribution(Reader &section) : start(section.offset()), length(section.fixed(4)) {
    if (length.value == dwarf::DW_LENGTH_DWARF64)
      length = section.fixed(8);
    if (section.skip(length.value))
      body = Reader(section.bytes.take_front(section.offset()), length.end());
    body.failed |= section.failed;
  }

  /// The size of an offset into another section.
  unsigned offsetBytes() const { return length.size; }
  uint64_t end() const { return body.bytes.size(); }

  uint64_t start;
  Field length;
  Reader body{{}}; ///< Its offsets are those of the section.
};

inline void appendFixed(ByteVector &out, uint64_t value, unsigned size) {
  const auto *first = reinterpret_cast<const uint8_t *>(&value);
  out.insert(out.end(), first, first + size);
}

inline void appendLeb(ByteVector &out, uint64_t value) {
  uint8_t encoded[10];
  out.insert(out.end(), encoded, encoded + llvm::encodeULEB128(value, encoded));
}

inline void appendSignedLeb(ByteVector &out, int64_t value) {
  uint8_t encoded[10];
  out.insert(out.end(), encoded, encoded + llvm::encodeSLEB128(value, encoded));
}

} // namespace restep::object::debug
