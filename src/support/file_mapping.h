// Files mapped for reading, and a way to keep a pass over a large one from filling memory.
//
// A page that was read stays in the process until it is unmapped, so one pass over a package of
// 20 GB would hold all of it. A page of a mapped file can be let go at any time: the next read
// brings it back.
#pragma once

#include "support/image.h"

#include <memory>

namespace restep {

class FileMapping {
public:
  /// Null on failure, with the cause in `errno`. `size` may reach past the end of the file.
  static std::unique_ptr<FileMapping> create(int descriptor, uint64_t size);
  ~FileMapping();
  FileMapping(const FileMapping &) = delete;
  FileMapping &operator=(const FileMapping &) = delete;

  const Bytes bytes;

private:
  explicit FileMapping(Bytes bytes);
};

/// Lets go of the pages under `bytes`, if they lie in a FileMapping. They stay readable.
void releasePages(Bytes bytes);

/// For a pass that has reached `at`: releases what lies between `released` and there, once that is
/// enough to be worth a system call.
void releasePagesBehind(const uint8_t *&released, const uint8_t *at);

/// A comparison that releases the pages of both.
bool sameBytes(Bytes first, Bytes second);

/// Calls `use` with each mebibyte of `bytes` in turn, and releases its pages.
Error forEachChunk(Bytes bytes, llvm::function_ref<Error(Bytes)> use);

/// `size` bytes at an address that `start` gives when they are written. Their pages are then
/// released. `start` can keep their owner alive.
Image streamedImage(uint64_t size, const std::function<const uint8_t *()> &start);
/// `bytes` must outlive the image.
Image streamedImage(Bytes bytes);

} // namespace restep
