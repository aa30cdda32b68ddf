// The code objects in a file, however deeply they are wrapped.
//
// Users have bundles, libraries and archives, nested and compressed, and rarely a bare object.
// These functions recognise each layer by its magic, and put the layers back around new objects.
// A bare code object is handed over as it is: nothing reads past its ELF header.
#pragma once

#include "support/image.h"

namespace restep {
class MemoryGate;
} // namespace restep

namespace restep::containers {

/// An AMDGPU code object, for any processor.
struct FoundObject {
  /// The layers around it, outermost first and joined by ": ". Empty for a bare object.
  std::string location;
  /// Aligned to 8 if the file is. Unpacked bytes are freed soon after the visit; copy to keep them.
  Bytes bytes;
  bool isGfx1250 = false;
  /// It was found by searching a format that cannot be written back.
  bool embedded = false;
  /// Sorts the objects of a file into the order in which one job visits them.
  std::vector<uint32_t> position;
  /// How many threads this visit may use.
  unsigned jobs = 1;
};

/// Where a library that kpack has split looks for its GPU code.
struct KpackReference {
  std::string binary; ///< Its name in an archive.
  /// Relative to its folder. `@GFXARCH@` stands for the GPU.
  std::vector<std::string> searchPaths;
};

/// Something that may hold or become gfx1250 code, and that was not looked into.
struct Unexamined {
  enum class Kind { unopened, link, excluded };

  std::string location, reason;
  Kind kind = Kind::unopened;
  /// Set for a library that is waiting to be paired with its archive.
  std::optional<KpackReference> kpack;
  /// For a file that was asked about by name, and shows nothing else.
  Status status = Status::refused;
};

/// What a walk learned besides the objects.
struct Inventory {
  /// False for a file of no known format in which nothing was found.
  bool recognised = false;
  std::vector<Unexamined> unexamined;
  /// The libraries whose gfx1250 code the file's kpack archives hold, as KpackReference::binary.
  std::vector<std::string> kpackBinaries;
};

struct WalkOptions {
  /// With more than one job, visits run on several threads at once. 0: one for each core.
  unsigned jobs = 1;
  /// Lets walks that run side by side share one bound on unpacked bytes.
  MemoryGate *gate = nullptr;
  /// Says which files within packages to leave as they are, by their paths there.
  std::function<bool(StringRef)> isExcluded;
};

/// Whether it is an archive of files, a compressed stream or a database. A walk reads those a piece
/// at a time.
bool isPackage(Bytes file);

/// Visits every object. An error from `visit` ends the walk, and gains the object's location.
Expected<Inventory> forEachObject(Bytes file, llvm::function_ref<Error(const FoundObject &)> visit,
                                  const WalkOptions &options = {});

struct Replaced {
  Inventory inventory;
  /// Unset if no object was replaced. It refers to the bytes of the file.
  std::optional<Image> output;
};

/// Returns new contents for an object, which may refer to its bytes, or nothing to keep it.
using Replace = llvm::function_ref<Expected<std::optional<Image>>(const FoundObject &)>;

/// Rebuilds the file around the objects that `replace` changes. All others keep their bytes.
Expected<Replaced> replaceObjects(Bytes file, Replace replace, const WalkOptions &options = {});

using VisitPair = llvm::function_ref<Error(const FoundObject &before, Bytes after)>;

/// Visits every object of `before` with the one in the same place in `after`. Where the two files
/// do not have the same entries, the error has Status::finding.
Expected<Inventory> forEachObjectPair(Bytes before, Bytes after, VisitPair visit,
                                      const WalkOptions &options = {});

} // namespace restep::containers
