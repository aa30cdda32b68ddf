#include "formats/containers/editor.h"

#include "support/file_mapping.h"

namespace restep::containers {

void Editor::replace(uint64_t offset, uint64_t oldSize, Image contents) {
  if (contents.size() != oldSize) {
    growth[offset + oldSize] = static_cast<int64_t>(contents.size() - oldSize);
    shifts.clear();
  }
  edits[offset] = {oldSize, std::move(contents)};
}

void Editor::zero(uint64_t offset, uint64_t size) {
  Image zeros;
  zeros.padTo(size);
  if (size)
    replace(offset, size, std::move(zeros));
}

uint64_t Editor::newOffset(uint64_t offset) const {
  if (shifts.empty()) {
    int64_t total = 0;
    for (auto [end, added] : growth)
      shifts[end] = total += added;
  }
  auto after = shifts.upper_bound(offset);
  return after == shifts.begin() ? offset : offset + std::prev(after)->second;
}

bool Editor::touchesKept(uint64_t offset, uint64_t size) const {
  auto next = std::ranges::upper_bound(kept, file.data() + offset, {}, &Bytes::end);
  return next != kept.end() && next->begin() < file.data() + offset + size;
}

Expected<Image> Editor::extract(uint64_t begin, uint64_t end) {
  Image image;
  uint64_t next = begin;
  auto keepUpTo = [&](uint64_t offset) {
    Bytes bytes = file.slice(next, offset - next);
    image.append(isStreamed ? streamedImage(bytes) : Image::viewOf(bytes));
  };
  for (auto at = edits.lower_bound(begin); at != edits.end() && at->first < end;) {
    auto &[offset, edit] = *at;
    if (offset < next || !fitsWithin(offset, edit.oldSize, end) ||
        touchesKept(offset, edit.oldSize))
      return badInput("two parts of the file overlap at offset {0}", offset);
    keepUpTo(offset);
    image.append(std::move(edit.contents));
    next = offset + edit.oldSize;
    at = edits.erase(at);
  }
  keepUpTo(end);
  return image;
}

} // namespace restep::containers
