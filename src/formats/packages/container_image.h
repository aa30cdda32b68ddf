// Container images, as OCI lays them out and as `docker save` writes them.
//
// An image is a set of files that know each other by SHA-256. A layer's digest is its file name,
// and stands in a manifest. The digest of its unpacked bytes, its diff ID, stands in the
// configuration. Those two documents have digests of their own, and so on up to `index.json`:
//
//   index.json -> manifest -> configuration (diff_ids)
//                          -> layers
//
// So a changed layer changes every document above it. The same holds in a folder and in a tar file.
#pragma once

#include "support/bytes.h"
#include "support/error.h"

#include <map>

namespace restep::packages {

struct ImageFile {
  std::string name;
  Bytes bytes; ///< Needed only for a document, and for a layer that has a replacement.
  bool isDocument = false;
  std::optional<Bytes> replacement;
};

struct ImageUpdate {
  /// `text` with the new digest in place of each old one.
  std::string rename(StringRef text) const;

  std::map<size_t, ByteVector> documents; ///< New contents, by index among the files.
  std::map<std::string, std::string, std::less<>> digests;
};

constexpr uint64_t largestImageDocument = 4 << 20;
constexpr StringRef missingLayer = "a layer that the image names, but does not hold";

/// A file for which both hold makes its folder an image.
bool mayMarkImage(StringRef path);
bool marksImage(Bytes contents);

bool isImageDocument(StringRef path, Bytes contents);
/// The layers that the documents name, and that are not among `names`.
std::vector<std::string> findMissingLayers(ArrayRef<ImageFile> files, ArrayRef<std::string> names);

/// Works out what the replaced layers change. Refuses an image that is signed.
Expected<ImageUpdate> updateImage(ArrayRef<ImageFile> files);

/// The digests that stand in `after` where others stand in `before`, two versions of a document.
std::map<std::string, std::string> pairDigests(Bytes before, Bytes after);

} // namespace restep::packages
