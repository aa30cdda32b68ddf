#include "support/spool.h"

#include "support/limits.h"

#include <llvm/ADT/SmallString.h>
#include <llvm/Support/FileSystem.h>
#include <llvm/Support/MathExtras.h>

namespace restep {
namespace {

Error temporaryFileError(StringRef cause) {
  return badInput("cannot write a temporary file: {0}; TMPDIR chooses the folder", cause);
}

} // namespace

Expected<std::shared_ptr<Spool>> Spool::of(const Image &image) {
  auto spool = std::make_shared<Spool>();
  TRY(spool->append(image));
  return spool;
}

Error Spool::reserve(uint64_t size) {
  if (size <= capacity)
    return Error::success();
  if (size <= limits::spoolBytesInMemory) {
    capacity = std::clamp(2 * capacity, size, limits::spoolBytesInMemory);
    auto larger = std::make_unique_for_overwrite<uint8_t[]>(capacity);
    llvm::copy(bytes(), larger.get());
    heap = std::move(larger);
    return Error::success();
  }
  if (file.number < 0) {
    TRY_ASSIGN(std::string path, createTemporaryFile(file));
    unlink(path.c_str());
    TRY(writeToTemporaryFile(file, bytes()));
    heap.reset();
  }
  // Mapping it as it grows meets a limit on memory early, and not after the disk has filled.
  mapping.reset();
  capacity = llvm::alignTo(size, limits::spoolBytesInMemory);
  mapping = FileMapping::create(file.number, capacity);
  return mapping ? Error::success() : badInput("there is not enough memory for {0} bytes", size);
}

Error Spool::append(Bytes bytes) {
  TRY(reserve(used + bytes.size()));
  if (isOnDisk())
    TRY(writeToTemporaryFile(file, bytes));
  else
    llvm::copy(bytes, heap.get() + used);
  used += bytes.size();
  return Error::success();
}

Error Spool::append(const Image &image) {
  TRY(reserve(used + image.size()));
  return image.writeTo([&](uint64_t, Bytes bytes) { return append(bytes); }, 1);
}

Image imageOf(const std::shared_ptr<const Spool> &spool, uint64_t offset) {
  return streamedImage(spool->bytes().size() - offset,
                       [spool, offset] { return spool->bytes().data() + offset; });
}

Expected<std::string> createTemporaryFile(FileDescriptor &file) {
  llvm::SmallString<128> path;
  if (std::error_code error = llvm::sys::fs::createTemporaryFile("restep", "", file.number, path))
    return temporaryFileError(error.message());
  return path.str().str();
}

Error writeToTemporaryFile(const FileDescriptor &file, Bytes bytes) {
  return writeAll(file.number, bytes) ? Error::success()
                                      : temporaryFileError(llvm::sys::StrError());
}

} // namespace restep
