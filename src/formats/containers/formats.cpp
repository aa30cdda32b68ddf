// Telling formats apart. A file's name is never asked.
#include "formats/containers/formats.h"

#include "formats/packages/packages.h"

namespace restep::containers {
namespace {

using namespace std::string_view_literals;

struct Unopened {
  std::string_view magic;
  StringRef reason;
  size_t offset = 0;
  bool isSource = false;
};

constexpr StringRef bitcode = "LLVM bitcode; check what it is linked into";
constexpr StringRef sqliteLog = "an SQLite log; close the program that has its database open";

constexpr Unopened unopenedFormats[] = {
    {"BC\xc0\xde", bitcode, 0, true},
    {"\xde\xc0\x17\x0b", bitcode, 0, true},
    {"\x03\x02\x23\x07", "SPIR-V; run its program under 'restep exec'", 0, true},
    {"!<thin>\n", "a thin archive, whose members are other files"},
    {"\x04\x22\x4d\x18", "LZ4 data; unpack it first"},
    {"\x02\x21\x4c\x18", "LZ4 data; unpack it first"},
    {"\x5d\0\0\x80\0"sv, "LZMA data; unpack it first"},
    {"\x5d\0\0\0\x04"sv, "LZMA data; unpack it first"},
    {"LZIP\x01", "lzip data; unpack it first"},
    {"\x89LZO\0"sv, "lzop data; unpack it first"},
    {"\x1f\x9d\x90", "data from compress(1); unpack it first"},
    {"7z\xbc\xaf\x27\x1c", "a 7-Zip archive; unpack it first"},
    {"Rar!\x1a\x07", "a RAR archive; unpack it first"},
    {"MSCF\0\0\0\0"sv, "a cabinet archive; unpack it first"},
    {"PK\x07\x08", "a part of a split ZIP archive; unpack it first"},
    {"# This script was generated using Makeself", "a Makeself installer; unpack it first", 10},
    {"SIF_MAGIC", "a Singularity image; unpack it first", 32},
    {"hsqs", "a SquashFS image; unpack it first"},
    {"\x45\x3d\xcd\x28", "a cramfs image; mount it first"},
    {"\xe2\xe1\xf5\xe0", "an EROFS image; mount it first", 1024},
    {"\x53\xef\x01\0\x01\0"sv, "an ext2, ext3 or ext4 image; mount it first", 1080},
    {"XFSB\0"sv, "an XFS image; mount it first"},
    {"_BHRfS_M", "a Btrfs image; mount it first", 65600},
    {"\x01"
     "CD001",
     "an ISO 9660 image; mount it first", 32768},
    {"EFI PART", "a disk image; mount it first", 512},
    {"QFI\xfb", "a QEMU disk image; mount it first"},
    {"KDMV", "a VMware disk image; mount it first"},
    {"\x37\x7f\x06\x82", sqliteLog},
    {"\x37\x7f\x06\x83", sqliteLog},
};

Opened openUnknown(Bytes file, Claim claim) {
  auto container = std::make_unique<Container>(file);
  for (const Unopened &format : unopenedFormats) {
    if (!asText(file).substr(format.offset).starts_with(format.magic))
      continue;
    if (!format.isSource || claim != Claim::otherTarget)
      container->addUnexamined(format.reason);
    return container;
  }
  if (claim == Claim::gfx1250 && !allZero(file))
    container->addUnexamined("it is marked for gfx1250, but is not a code object");
  container->recognised = false;
  return container;
}

/// Four letters also start text files. These formats go on with a small number.
bool hasBinaryHeader(StringRef text, StringRef magic) {
  return text.starts_with(magic) && text.take_front(16).contains('\0');
}

Opened openOther(Bytes file, Claim claim) {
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
  return openUnknown(file, claim);
}

} // namespace

bool isPackage(Bytes file) { return packages::openerFor(file) != nullptr; }

Opened openContainer(Bytes file, Claim claim) {
  packages::Opener open = packages::openerFor(file);
  TRY_ASSIGN(std::unique_ptr<Container> container, open ? open(file) : openOther(file, claim));
  container->isPackage = open != nullptr;
  if (!open && container->entries.empty() && packages::endsAsZip(file))
    container->addUnexamined("a ZIP archive after other data; unpack it first");
  return container;
}

} // namespace restep::containers
