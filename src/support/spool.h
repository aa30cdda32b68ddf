// Bytes that are written once and then read, and that may be too many for memory.
//
// A small spool is on the heap. A large one is a temporary file that has no name, and is mapped.
#pragma once

#include "support/descriptor.h"
#include "support/file_mapping.h"

namespace restep {

class Spool {
public:
  static Expected<std::shared_ptr<Spool>> of(const Image &image);

  /// Makes room for `size` bytes in all.
  Error reserve(uint64_t size);
  Error append(Bytes bytes);
  Error append(const Image &image);

  /// Aligned to 8. They may move with the next `append`.
  Bytes bytes() const { return {mapping ? mapping->bytes.data() : heap.get(), used}; }
  bool isOnDisk() const { return mapping != nullptr; }

private:
  std::unique_ptr<uint8_t[]> heap;
  FileDescriptor file;
  std::unique_ptr<FileMapping> mapping;
  uint64_t used = 0, capacity = 0;
};

/// The bytes of `spool` from `offset` to its present end. The image keeps the spool alive.
Image imageOf(const std::shared_ptr<const Spool> &spool, uint64_t offset = 0);

/// Creates an empty file in the folder that TMPDIR names, and returns its path.
Expected<std::string> createTemporaryFile(FileDescriptor &file);
/// Writes at the file's position.
Error writeToTemporaryFile(const FileDescriptor &file, Bytes bytes);

} // namespace restep
