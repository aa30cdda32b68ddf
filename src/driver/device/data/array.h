// The contents of a buffer, with the type and shape that a file or the user gave them.
#pragma once

#include "support/bytes.h"
#include "support/error.h"

namespace llvm {
struct fltSemantics; // NOLINT(readability-identifier-naming)
} // namespace llvm

namespace restep::device {

struct ElementType {
  /// All but the last have NumPy's letter.
  enum class Kind : char {
    signedInteger = 'i',
    unsignedInteger = 'u',
    real = 'f',
    complex = 'c',
    boolean = 'b',
    opaque = 'V',
    brainFloat = 'B',
  };

  /// From "f32", "u8" and the like, in any letter case.
  static std::optional<ElementType> named(StringRef name);
  std::string name() const;
  /// Null unless it is a floating-point type.
  const llvm::fltSemantics *semantics() const;
  bool operator==(const ElementType &) const = default;

  Kind kind = Kind::unsignedInteger;
  uint32_t bytes = 1;
};

/// Row-major.
struct Layout {
  static constexpr size_t maxDimensions = 64; ///< As in NumPy.

  /// From "64x32xf16".
  static std::optional<Layout> parse(StringRef text);
  /// Both saturate instead of overflowing.
  uint64_t elements() const;
  uint64_t bytes() const;
  std::string text() const;

  ElementType type;
  std::vector<uint64_t> shape;
};

struct Array {
  ByteVector bytes;
  std::optional<Layout> layout; ///< Unset for plain bytes.
};

/// The bytes of a number that was written in decimal or hexadecimal.
Expected<ByteVector> encodeScalar(ElementType type, StringRef text);

} // namespace restep::device
