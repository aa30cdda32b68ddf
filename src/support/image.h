// An output that is decided, but not yet written.
//
// A rewritten object can be hundreds of megabytes, most of them copied from the input. An image
// lists how to make each part, so that a file is written through a small buffer on each thread
// and the whole never sits in memory.
#pragma once

#include "support/bytes.h"
#include "support/error.h"

#include <functional>
#include <span>

namespace restep {

class Image {
public:
  /// Writes every byte of one part. It may run on any thread, and more than once.
  using Fill = std::function<void(llvm::MutableArrayRef<uint8_t> part)>;
  /// Takes the bytes at an offset. It is called from several threads, or with one job in order.
  using Sink = llvm::function_ref<Error(uint64_t offset, Bytes bytes)>;

  /// A part up to this size may be made twice, so that writes can begin and end on round offsets.
  static constexpr uint64_t smallPartBytes = 32 << 10;

  Image() = default;
  explicit Image(ByteVector bytes) { append(std::move(bytes)); }

  /// `bytes` must outlive the image.
  static Image viewOf(Bytes bytes);
  void appendView(Bytes bytes);
  void append(ByteVector bytes);
  void append(uint64_t size, Fill fill);
  void append(Image other);
  /// Appends zeros until the image has `size` bytes.
  void padTo(uint64_t size);

  uint64_t size() const { return total; }
  Error writeTo(Sink sink, unsigned jobs) const;
  ByteVector toBytes(unsigned jobs = 1) const;
  /// Makes all of it now, and from then on holds only those bytes.
  Bytes flatten(unsigned jobs);
  /// Makes only the parts that hold these bytes. It is shorter where the image ends.
  ByteVector read(uint64_t offset, uint64_t size) const;

private:
  struct Part {
    void copyTo(uint8_t *destination) const;

    uint64_t offset = 0, size = 0;
    const uint8_t *view = nullptr;
    Fill fill;
  };

  std::span<const Part> partsIn(uint64_t begin, uint64_t end) const;

  std::vector<Part> parts;
  uint64_t total = 0;
};

} // namespace restep
