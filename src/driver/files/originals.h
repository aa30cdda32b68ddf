// The folder in which `--keep-originals` stores what a rewrite replaced.
//
//   manifest.json        every change to a path, oldest first
//   originals/SHA256     the old bytes
//
// Nothing is ever taken out of either. A change is on disk here before it is made, so the manifest
// may list one that never happened. `undo` goes by what it finds at each path.
#pragma once

#include "support/descriptor.h"

#include <sys/stat.h>

namespace restep::driver {

struct RecordedChange {
  bool operator==(const RecordedChange &) const = default;

  std::string path; ///< Absolute.
  /// SHA-256 of the file before and after. Empty where there was none.
  std::string before, after;
  uint32_t mode = 0;
  int64_t modified = 0; ///< In nanoseconds since 1970.
  /// The folder of a container image, whose changes make sense only together.
  std::string image;
};

class Originals {
public:
  enum class Use { create, existing };
  /// Waits for any other process that has the folder open.
  Error open(StringRef path, Use use);

  std::string pathOf(StringRef digest) const;
  /// Stores `contents`, and returns their digest. Any thread may call it.
  Expected<std::string> keep(Bytes contents) const;
  /// Adds to the manifest. The old one is replaced only once the new one is on disk.
  Error record(ArrayRef<RecordedChange> more);

  std::string folder;
  std::vector<RecordedChange> changes;

private:
  Error readManifest();

  FileDescriptor lock;
};

/// Whether `folder` is the `originals` of such a store.
bool holdsOriginals(StringRef folder);

} // namespace restep::driver
