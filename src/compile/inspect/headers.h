// The two formats of kernel header, field by field.
//
// HSA objects have a 64-byte descriptor, apart from the code. Mesa's have a 256-byte
// `amd_kernel_code_t` just before it. Both hold the same two resource registers, at the same
// offset, and what their bits mean depends on the GPU.
#pragma once

#include "support/bytes.h"
#include "support/error.h"
#include "target/occupancy.h"

namespace restep::inspect {

struct Field {
  StringRef name;
  uint64_t value = 0;
  bool isSigned = false;
};

struct Header {
  enum class Format { descriptor, kernelCode } format = Format::descriptor;
  std::string processor;
  ByteVector bytes;

  static constexpr size_t kernelCodeBytes = 256;

  /// As the assembler calls it.
  StringRef formatName() const;
  /// Those that exist on this processor, in the order of their bits.
  std::vector<Field> fields() const;
  /// The value of one of them, or 0 if this header has no such field.
  uint64_t operator[](StringRef name) const;
};

} // namespace restep::inspect
