#include "support/image.h"

#include "support/parallel.h"

#include <memory>

namespace restep {

Image Image::viewOf(Bytes bytes) {
  Image image;
  image.appendView(bytes);
  return image;
}

void Image::appendView(Bytes bytes) {
  if (!bytes.empty())
    parts.push_back({total, bytes.size(), bytes.data(), nullptr});
  total += bytes.size();
}

void Image::append(ByteVector bytes) {
  // The part's Fill is never called; it only keeps the bytes alive.
  auto owner = std::make_shared<const ByteVector>(std::move(bytes));
  if (!owner->empty())
    parts.push_back({total, owner->size(), owner->data(), [owner](auto) {}});
  total += owner->size();
}

void Image::append(uint64_t size, Fill fill) {
  if (size)
    parts.push_back({total, size, nullptr, std::move(fill)});
  total += size;
}

void Image::append(Image other) {
  for (Part &part : other.parts) {
    part.offset += total;
    parts.push_back(std::move(part));
  }
  total += other.total;
}

void Image::padTo(uint64_t size) {
  constexpr uint64_t largestPart = 1 << 20;
  while (size > total)
    append(std::min(size - total, largestPart),
           [](auto part) { std::memset(part.data(), 0, part.size()); });
}

void Image::Part::copyTo(uint8_t *destination) const {
  if (view)
    std::memcpy(destination, view, size);
  else
    fill({destination, size});
}

Error Image::writeTo(Sink sink, unsigned jobs) const {
  // Small parts are gathered, so that each call of the sink is worth a system call.
  constexpr uint64_t batchBytes = 256 << 10;
  std::vector<ArrayRef<Part>> batches;
  for (const Part &part : parts) {
    if (batches.empty() || part.offset + part.size - batches.back()[0].offset > batchBytes)
      batches.emplace_back(part);
    else
      batches.back() = {batches.back().begin(), &part + 1};
  }

  std::vector<ByteVector> buffers(workersFor(batches.size(), jobs));
  return parallelFor(batches.size(), jobs, [&](size_t index, unsigned worker) {
    ArrayRef<Part> batch = batches[index];
    uint64_t offset = batch[0].offset, size = batch.back().offset + batch.back().size - offset;
    if (batch.size() == 1 && batch[0].view)
      return sink(offset, {batch[0].view, size});
    ByteVector &buffer = buffers[worker];
    if (buffer.size() < size)
      buffer.resize(size);
    for (const Part &part : batch)
      part.copyTo(&buffer[part.offset - offset]);
    return sink(offset, {buffer.data(), size});
  });
}

ByteVector Image::toBytes(unsigned jobs) const {
  ByteVector bytes(total);
  llvm::cantFail(parallelFor(parts.size(), jobs, [&](size_t index, unsigned) {
    parts[index].copyTo(&bytes[parts[index].offset]);
    return Error::success();
  }));
  return bytes;
}

} // namespace restep
