#include "support/image.h"

#include "support/large_vector.h"
#include "support/parallel.h"

#include <llvm/Support/MathExtras.h>

#include <algorithm>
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

std::span<const Image::Part> Image::partsIn(uint64_t begin, uint64_t end) const {
  return {std::ranges::upper_bound(parts, begin, {}, &Part::offset) - 1,
          std::ranges::lower_bound(parts, end, {}, &Part::offset)};
}

Error Image::writeTo(Sink sink, unsigned jobs) const {
  // The page cache takes aligned pieces of this size in one step, and at twice the speed.
  constexpr uint64_t batchBytes = 256 << 10;
  std::vector<uint64_t> cuts = {0};
  while (cuts.back() < total) {
    uint64_t cut = std::min(llvm::alignTo(cuts.back() + 1, batchBytes), total);
    const Part &last = partsIn(cut - 1, cut)[0];
    cuts.push_back(last.view || last.size <= smallPartBytes ? cut : last.offset + last.size);
  }

  std::vector<ByteVector> buffers(workersFor(cuts.size() - 1, jobs));
  return parallelFor(cuts.size() - 1, jobs, [&](size_t index, unsigned worker) {
    uint64_t begin = cuts[index], end = cuts[index + 1];
    std::span<const Part> batch = partsIn(begin, end);
    if (batch.size() == 1 && batch[0].view)
      return sink(begin, {batch[0].view + (begin - batch[0].offset), end - begin});

    // There is room on both sides for a small part that reaches over.
    ByteVector &buffer = buffers[worker];
    uint64_t base = batch[0].view ? begin : batch[0].offset;
    buffer.resize(std::max<uint64_t>(buffer.size(), std::min(end + smallPartBytes, total) - base));
    for (const Part &part : batch) {
      uint64_t from = std::max(part.offset, base), to = std::min(part.offset + part.size, end);
      if (part.view)
        std::memcpy(&buffer[from - base], part.view + (from - part.offset), to - from);
      else
        part.fill({&buffer[from - base], part.size});
    }
    return sink(begin, {&buffer[begin - base], end - begin});
  });
}

ByteVector Image::toBytes(unsigned jobs) const {
  ByteVector bytes(total);
  parallelDo(parts.size(), jobs,
             [&](size_t index, unsigned) { parts[index].copyTo(&bytes[parts[index].offset]); });
  return bytes;
}

Bytes Image::flatten(unsigned jobs) {
  auto whole = std::make_shared<ZeroedArray<uint8_t>>(total);
  parallelDo(parts.size(), jobs, [&](size_t index, unsigned) {
    parts[index].copyTo(whole->data() + parts[index].offset);
  });
  parts.assign(total ? 1 : 0, {0, total, whole->data(), [whole](auto) {}});
  return {whole->data(), total};
}

ByteVector Image::read(uint64_t offset, uint64_t size) const {
  ByteVector bytes, made;
  if (offset >= total || size == 0)
    return bytes;
  uint64_t end = offset + std::min(size, total - offset);
  for (const Part &part : partsIn(offset, end)) {
    if (!part.view) {
      made.resize(part.size);
      part.fill(made);
    }
    Bytes whole = Bytes(part.view ? part.view : made.data(), part.size);
    llvm::append_range(
        bytes,
        whole.take_front(end - part.offset).drop_front(offset - std::min(offset, part.offset)));
  }
  return bytes;
}

} // namespace restep
