// GPU code in places that no format accounts for.
//
// A program can hold a code object as a plain array, and a disk image can hold anything. Such code
// cannot be written back, since nothing says who knows its size, but `check` must not miss it. So
// every byte outside an entry is searched, in one pass, for the start of something known.
#include "formats/containers/formats.h"
#include "formats/elf/code_object.h"

#include <llvm/BinaryFormat/ELF.h>

namespace restep::containers {
namespace {

using namespace llvm::ELF;

constexpr size_t blockSize = 256, prefixSize = 3;

/// Written without branches, so that the compiler tests a vector of positions at a time.
bool mayStartSomething(const uint8_t *at) {
  auto is = [at](const char *prefix) {
    return static_cast<uint8_t>((at[0] ^ prefix[0]) | (at[1] ^ prefix[1]) | (at[2] ^ prefix[2]));
  };
  return !std::min({is(ElfMagic), is(compressedBundleMagic.data()), is(kpackMagic.data()),
                    is(aks2Magic.data())});
}

bool blockMayStartSomething(const uint8_t *block) {
  uint8_t any = 0;
  for (size_t index = 0; index < blockSize; ++index)
    any |= static_cast<uint8_t>(mayStartSomething(block + index));
  return any;
}

/// An ELF file ends with its last table or section. Nothing if `bytes` do not hold it whole.
std::optional<uint64_t> elfSize(Bytes bytes) {
  if (bytes.size() < sizeof(Elf64_Ehdr))
    return std::nullopt;
  auto header = load<Elf64_Ehdr>(bytes.data());
  uint64_t tableSize = header.e_shnum * sizeof(Elf64_Shdr);
  if (header.e_shstrndx >= header.e_shnum || !fitsWithin(header.e_shoff, tableSize, bytes.size()))
    return std::nullopt;
  // Zeros would pass for a table of empty sections, and a rebuild leaves zeros where code was.
  uint64_t names = header.e_shoff + header.e_shstrndx * sizeof(Elf64_Shdr);
  if (load<Elf64_Shdr>(&bytes[names]).sh_type != SHT_STRTAB)
    return std::nullopt;
  uint64_t end = std::max(sizeof header, header.e_shoff + tableSize);
  for (uint64_t at = 0; at < tableSize; at += sizeof(Elf64_Shdr)) {
    auto section = load<Elf64_Shdr>(&bytes[header.e_shoff + at]);
    if (section.sh_type == SHT_NOBITS)
      continue;
    if (!fitsWithin(section.sh_offset, section.sh_size, bytes.size()))
      return std::nullopt;
    end = std::max(end, section.sh_offset + section.sh_size);
  }
  return end;
}

bool startsCompressedBundle(StringRef text) {
  return text.starts_with(compressedBundleMagic) && text.size() > 32 && text[4] >= 1 &&
         text[4] <= 3 && !text[5] && (text[6] == 0 || text[6] == 1) && !text[7];
}

/// Each false start can cost a pass over a table or a stream, so their number is bounded.
constexpr size_t mostFalseStarts = 256;

class Search {
public:
  explicit Search(Container &container) : container(container) {}

  /// Records whatever starts `bytes`, and returns how many of them that accounts for.
  Expected<uint64_t> examine(Bytes bytes) {
    if (bytes.begin() >= container.dead.begin() && bytes.begin() < container.dead.end())
      return std::min<uint64_t>(container.dead.end() - bytes.begin(), bytes.size());
    // There may be too little of a header to tell what it is.
    container.hasFragments |= bytes.size() < sizeof(Elf64_Ehdr);
    StringRef text = asText(bytes);
    object::Target target = object::targetOf(bytes);
    if (target == object::Target::gfx1250)
      return record(bytes, elfSize(bytes), "the start of a gfx1250 code object");
    if (target == object::Target::otherGpu)
      return record(bytes, elfSize(bytes), "");
    if (startsCompressedBundle(text))
      return record(bytes, llvm::expectedToOptional(compressedBundleSize(bytes)),
                    "the start of a compressed bundle");
    if (text.starts_with(kpackMagic) && text.substr(4, 4) == StringRef("\1\0\0\0", 4))
      return record(bytes, std::nullopt, "a kpack archive");
    if (text.starts_with(aks2Magic) && text.substr(16).starts_with(xzMagic))
      return record(bytes, std::nullopt, "an AKS2 archive");
    return 1;
  }

private:
  /// Without a size it cannot be examined, and is listed as `what` unless that is empty.
  Expected<uint64_t> record(Bytes bytes, std::optional<uint64_t> size, StringRef what) {
    uint64_t offset = bytes.data() - container.file.data();
    std::string place = llvm::formatv("offset {0:x}", offset);
    if (size) {
      TRY(container.addEntry(place, offset, *size));
      container.entries.back().embedded = true;
      container.embedded.push_back(container.entries.back().stored);
      return *size;
    }
    container.hasFragments = true;
    if (++falseStarts > mostFalseStarts)
      return refuse("it holds more than {0} pieces of GPU code that cannot be read",
                    mostFalseStarts);
    if (!what.empty())
      container.addUnexamined(what.str() + " at " + place);
    return 1;
  }

  Container &container;
  size_t falseStarts = 0;
};

} // namespace

Error addEmbedded(Container &container, Bytes region) {
  // What starts at 0 is the container itself.
  if (region.data() == container.file.data() && !region.empty())
    region = region.drop_front();
  Search search(container);
  while (region.size() >= prefixSize) {
    if (region.size() >= blockSize + prefixSize && !blockMayStartSomething(region.data())) {
      region = region.drop_front(blockSize);
      continue;
    }
    for (size_t done = 0; done < blockSize && region.size() >= prefixSize;) {
      uint64_t step = 1;
      if (mayStartSomething(region.data())) {
        TRY_ASSIGN(step, search.examine(region));
      }
      region = region.drop_front(step);
      done += step;
    }
  }
  return Error::success();
}

} // namespace restep::containers
