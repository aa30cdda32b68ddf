// Bundles and offload binaries that follow one another.
//
// A linker joins the sections of its inputs end to end, so a library has one bundle for each
// source file, with padding between them and no table of contents.
#include "formats/containers/formats.h"

namespace restep::containers {
namespace {

struct Kind {
  StringRef magic, noun;
  Expected<uint64_t> (*size)(Bytes);
  Opened (*open)(Bytes);
  uint64_t alignment;
};

// HIP maps bundles by the page. LLVM reads each offload binary where the last one ended.
constexpr Kind kinds[] = {
    {bundleMagic, "bundle", bundleSize, openBundle, 4096},
    {compressedBundleMagic, "bundle", compressedBundleSize, openCompressedBundle, 4096},
    {offloadBinaryMagic, "image", offloadBinarySize, openOffloadBinary, 8},
};

const Kind *kindAt(Bytes bytes) {
  for (const Kind &kind : kinds)
    if (!bytes.empty() && bytes[0] == kind.magic.bytes_begin()[0] &&
        asText(bytes).starts_with(kind.magic))
      return &kind;
  return nullptr;
}

class Series : public Container {
public:
  using Container::Container;

  Expected<Image> rebuild() override {
    return repack(file, 0, entries, seriesAlignment(entries.front())).image;
  }
};

} // namespace

Error addSeries(Container &container, Bytes region, StringRef prefix) {
  size_t first = container.entries.size();
  while (!region.empty()) {
    const Kind *kind = kindAt(region);
    if (!kind) {
      region = region.drop_front();
      continue;
    }
    std::string name =
        llvm::formatv("{0}{1} {2}", prefix, kind->noun, container.entries.size() - first + 1);
    Expected<uint64_t> size = kind->size(region);
    if (!size)
      return prefix.empty() && container.entries.empty() ? size.takeError()
                                                         : within(name, size.takeError());
    TRY(container.addEntry(name, region.data() - container.file.data(), *size));
    container.entries.back().open = kind->open;
    region = region.drop_front(*size);
  }
  return Error::success();
}

uint64_t seriesAlignment(const Entry &first) {
  const Kind *kind = kindAt(first.stored);
  return kind ? kind->alignment : 1;
}

Opened openSeries(Bytes file) {
  auto series = std::make_unique<Series>(file);
  TRY(addSeries(*series, file, ""));
  if (series->entries.size() > 1)
    return series;
  if (series->entries.front().stored.size() == file.size())
    return series->entries.front().open(file);
  series->entries.front().name.clear();
  return series;
}

} // namespace restep::containers
