#include "support/image.h"

#include "support/parallel.h"

#include <memory>

namespace restep {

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

Error Image::writeTo(Sink sink, unsigned jobs) const {
  std::vector<ByteVector> buffers(workersFor(parts.size(), jobs));
  return parallelFor(parts.size(), jobs, [&](size_t index, unsigned worker) {
    const Part &part = parts[index];
    if (part.view)
      return sink(part.offset, {part.view, part.size});
    ByteVector &buffer = buffers[worker];
    if (buffer.size() < part.size)
      buffer.resize(part.size);
    part.fill({buffer.data(), part.size});
    return sink(part.offset, {buffer.data(), part.size});
  });
}

ByteVector Image::toBytes(unsigned jobs) const {
  ByteVector bytes(total);
  llvm::cantFail(parallelFor(parts.size(), jobs, [&](size_t index, unsigned) {
    const Part &part = parts[index];
    if (part.view)
      std::memcpy(&bytes[part.offset], part.view, part.size);
    else
      part.fill({&bytes[part.offset], part.size});
    return Error::success();
  }));
  return bytes;
}

} // namespace restep
