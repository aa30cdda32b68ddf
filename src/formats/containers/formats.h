// The formats, each in the file of its name.
#pragma once

#include "formats/containers/container.h"

namespace restep::containers {

constexpr StringRef bundleMagic = "__CLANG_OFFLOAD_BUNDLE__";
constexpr StringRef compressedBundleMagic = "CCOB";
constexpr StringRef offloadBinaryMagic = "\x10\xff\x10\xad";
constexpr StringRef archiveMagic = "!<arch>\n";
constexpr StringRef kpackMagic = "KPAK";
constexpr StringRef aks2Magic = "AKS2";
constexpr StringRef xzMagic = "\xfd"
                              "7zXZ";

/// Opens anything but a code object, by its magic.
Opened openContainer(Bytes file, Claim claim);

Opened openBundle(Bytes file);
Opened openCompressedBundle(Bytes file);
Opened openOffloadBinary(Bytes file);
Opened openArchive(Bytes file);
Opened openKpack(Bytes file);
Opened openAks2(Bytes file);
Opened openHostBinary(Bytes file);

// The three formats below are found one after another, in a file or in a section. These give the
// size of the one that starts `bytes`.
Expected<uint64_t> bundleSize(Bytes bytes);
Expected<uint64_t> compressedBundleSize(Bytes bytes);
Expected<uint64_t> offloadBinarySize(Bytes bytes);

/// The images within an offload binary. None if `bytes` are anything else.
std::vector<Bytes> offloadImagesOf(Bytes bytes);

/// Adds each bundle or offload binary in `region`, a part of the container, as an entry.
Error addSeries(Container &container, Bytes region, StringRef prefix);
/// The most alignment that is worth keeping in a series that starts with `first`.
uint64_t seriesAlignment(const Entry &first);
/// Opens one bundle or offload binary, or a series of them.
Opened openSeries(Bytes file);

/// Adds whatever GPU code lies in `region`, a part of the container, as embedded entries.
Error addEmbedded(Container &container, Bytes region);

} // namespace restep::containers
