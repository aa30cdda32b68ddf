// Telling formats apart. A file's name is never asked.
#include "formats/containers/formats.h"

namespace restep::containers {
namespace {

struct Unopened {
  StringRef magic, reason;
  size_t offset = 0;
  bool isSource = false;
};

constexpr StringRef bitcode = "LLVM bitcode; check what it is linked into";

constexpr Unopened unopenedFormats[] = {
    {"BC\xc0\xde", bitcode, 0, true},
    {"\xde\xc0\x17\x0b", bitcode, 0, true},
    {"\x03\x02\x23\x07", "SPIR-V; run its program under 'restep exec'", 0, true},
    {"!<thin>\n", "a thin archive, whose members are other files"},
    {zipMagic, "a ZIP archive; unpack it first"},
    {"\x1f\x8b\x08", "gzip data; unpack it first"},
    {xzMagic, "xz data; unpack it first"},
    {zstdMagic, "zstd data; unpack it first"},
    {"1AY&SY", "bzip2 data; unpack it first", 4},
    {"\x04\x22\x4d\x18", "LZ4 data; unpack it first"},
    {"7z\xbc\xaf\x27\x1c", "a 7-Zip archive; unpack it first"},
    {"\xed\xab\xee\xdb", "an RPM package; unpack it first"},
    {"hsqs", "a SquashFS image; unpack it first"},
    {"ustar", "a tar archive; unpack it first", 257},
};

std::unique_ptr<Container> openUnknown(Bytes file, Claim claim) {
  auto container = std::make_unique<Container>(file);
  for (const Unopened &format : unopenedFormats) {
    if (!asText(file).substr(format.offset).starts_with(format.magic))
      continue;
    if (!format.isSource || claim != Claim::otherTarget)
      container->unexamined.push_back(format.reason.str());
    return container;
  }
  if (claim == Claim::gfx1250 && !allZero(file))
    container->unexamined.emplace_back("it is marked for gfx1250, but is not a code object");
  container->recognised = false;
  return container;
}

/// Four letters also start text files. These formats go on with a small number.
bool hasBinaryHeader(StringRef text, StringRef magic) {
  return text.starts_with(magic) && text.take_front(16).contains('\0');
}

} // namespace

Opened openContainer(Bytes file, Claim claim) {
  StringRef text = asText(file);
  if (text.starts_with(bundleMagic) || hasBinaryHeader(text, compressedBundleMagic) ||
      text.starts_with(offloadBinaryMagic))
    return openSeries(file);
  if (text.starts_with("\x7f"
                       "ELF"))
    return openHostBinary(file);
  if (text.starts_with(archiveMagic))
    return openArchive(file);
  if (hasBinaryHeader(text, kpackMagic))
    return openKpack(file);
  if (hasBinaryHeader(text, aks2Magic))
    return openAks2(file);
  if (text.starts_with(zipMagic))
    if (Opened zip = openStoredZip(file); !zip || *zip)
      return zip;
  return openUnknown(file, claim);
}

} // namespace restep::containers
