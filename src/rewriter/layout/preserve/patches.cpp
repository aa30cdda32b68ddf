#include "rewriter/layout/preserve/patches.h"

#include "rewriter/isa/encode.h"

namespace restep::layout {

void Patches::overwrite(Pos at, ArrayRef<uint32_t> words, Pos end) {
  auto put = [&](uint32_t word) {
    overwritten.emplace_back(at++, uint64_t{overwritten.size()} << 32 | word);
  };
  llvm::for_each(words, put);
  while (at < end)
    put(isa::nopWord);
}

Image Patches::imageOf(const analysis::CodeSection &section) {
  if (!std::ranges::is_sorted(overwritten))
    llvm::sort(overwritten);
  Splices splices(program.text);
  splices.copy(section.begin, section.end);
  for (auto patch = std::ranges::lower_bound(overwritten, std::pair(section.begin, uint64_t{0}));
       patch != overwritten.end() && patch->first < section.end; ++patch)
    splices.patch(patch->first - section.begin, static_cast<uint32_t>(patch->second));

  Image image;
  std::move(splices).appendTo(image);
  image.appendView(program.text.object->sections[section.index].bytes.drop_front(image.size()));
  return image;
}

void Patches::name(uint64_t address, uint64_t bytes, Pos at, StringRef suffix) {
  analysis::Owner owner = program.ownerOf(at);
  auto &symbols = changes.addedSymbols;
  if (std::exchange(lastOwner, owner.begin) == owner.begin &&
      StringRef(symbols.back().name).ends_with(suffix) &&
      symbols.back().address + symbols.back().size == address)
    symbols.back().size += bytes;
  else
    symbols.push_back({program.nameOf(owner) + suffix.str(), address, bytes});
}

void Patches::addToPool(ArrayRef<uint32_t> words, Pos owner, StringRef suffix) {
  name(poolEnd(), words.size() * 4, owner, suffix);
  llvm::append_range(pool, words);
}

void Patches::padPoolTo(uint64_t address) {
  pool.resize((address - poolAddress) / 4, isa::codeEndWord);
}

ByteVector Patches::takePool() {
  if (!pool.empty())
    padPoolTo(llvm::alignTo(poolEnd(), tailAlignment) + tailBytes);
  const auto *bytes = reinterpret_cast<const uint8_t *>(pool.data());
  return {bytes, bytes + pool.size() * 4};
}

} // namespace restep::layout
