#include "layout/splices.h"

namespace restep::layout {
namespace {

constexpr uint32_t imagePartWords = 32 * 1024;

} // namespace

void Splices::push(Part part) {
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

void Splices::appendTo(Image &image) && {
  auto self = std::make_shared<const Splices>(std::move(*this));
  for (size_t first = 0, end = 0; first < self->parts.size(); first = end) {
    uint64_t count = 0;
    while (end < self->parts.size() && count < imagePartWords)
      count += self->parts[end++].count;
    image.append(count * 4, [self, first, end](llvm::MutableArrayRef<uint8_t> buffer) {
      uint8_t *out = buffer.data();
      for (const Part &part : ArrayRef(self->parts).slice(first, end - first)) {
        if (part.kind == Part::Kind::old)
          std::memcpy(out, self->file + uint64_t{part.source} * 4, part.count * 4);
        else if (part.kind == Part::Kind::added)
          std::memcpy(out, &self->words[part.source], part.count * 4);
        else
          for (uint32_t index = 0; index < part.count; ++index)
            store(out + index * 4, part.source);
        out += part.count * 4;
      }
    });
  }
}

} // namespace restep::layout
