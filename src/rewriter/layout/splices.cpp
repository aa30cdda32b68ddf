#include "rewriter/layout/splices.h"

namespace restep::layout {
namespace {

constexpr uint32_t imagePartWords = Image::smallPartBytes / 8;

} // namespace

void Splices::push(Part part) {
  total += part.count;
  while (part.count) {
    Part *last = parts.empty() ? nullptr : &parts.back();
    bool continues = last && last->kind == part.kind && part.kind != Part::Kind::repeated &&
                     last->source + last->count == part.source && last->count < imagePartWords;
    if (!continues)
      last = &parts.emplace_back(Part{part.kind, part.source, 0});
    uint32_t taken = std::min(part.count, imagePartWords - last->count);
    last->count += taken;
    part.count -= taken;
    part.source += part.kind == Part::Kind::repeated ? 0 : taken;
  }
}

void Splices::copy(Pos begin, Pos end) { push({Part::Kind::old, begin, end - begin}); }

void Splices::add(ArrayRef<uint32_t> added) {
  push({Part::Kind::added, static_cast<uint32_t>(words.size()),
        static_cast<uint32_t>(added.size())});
  words.insert(words.end(), added.begin(), added.end());
}

void Splices::fill(uint32_t word, size_t count) {
  push({Part::Kind::repeated, word, static_cast<uint32_t>(count)});
}

void Splices::write(ArrayRef<Part> some, uint32_t offset, uint8_t *out) const {
  uint32_t count = 0;
  for (const Part &part : some) {
    uint8_t *to = out + size_t{std::exchange(count, count + part.count)} * 4;
    if (part.kind == Part::Kind::old)
      std::memcpy(to, file + uint64_t{part.source} * 4, part.count * 4);
    else if (part.kind == Part::Kind::added)
      std::memcpy(to, &words[part.source], part.count * 4);
    else
      for (uint32_t index = 0; index < part.count; ++index)
        store(to + index * 4, part.source);
  }
  for (auto patch = std::ranges::lower_bound(patches, std::pair(offset, 0U));
       patch != patches.end() && patch->first < offset + count; ++patch)
    store(out + size_t{patch->first - offset} * 4, patch->second);
}

void Splices::appendTo(Image &image) && {
  auto self = std::make_shared<const Splices>(std::move(*this));
  uint32_t offset = 0;
  for (ArrayRef<Part> rest = self->parts; !rest.empty();) {
    uint32_t count = 0, taken = 0;
    while (taken < rest.size() && count < imagePartWords)
      count += rest[taken++].count;
    image.append(uint64_t{count} * 4, [self, some = rest.take_front(taken), offset](auto buffer) {
      self->write(some, offset, buffer.data());
    });
    rest = rest.drop_front(taken);
    offset += count;
  }
}

} // namespace restep::layout
