// Knowing restep's own backups, so that no later run rewrites the only original.
//
// Neither a name nor the contents can tell: `libblas.so.1` may be a live copy of `libblas.so`. So
// each folder with backups has a list of them, in the form that `sha256sum` prints. A file counts
// only while it has the bytes that the list says.
#pragma once

#include "support/bytes.h"
#include "support/error.h"

#include <sys/stat.h>

namespace restep::driver {

constexpr StringRef backupListName = ".restep-backups";

class BackupList {
public:
  BackupList() = default;
  /// Empty if the folder has no list.
  explicit BackupList(StringRef folder);
  bool holds(StringRef name) const;

private:
  std::string folder, lines;
};

/// Release 0.1.0 kept no list. Its backup has one of the usual suffixes, which nothing loads, and
/// lies beside a file that has the same objects, made safe and without a note.
bool isUnlistedBackup(StringRef path);
/// Lists such a backup, since the file beside it will not always be there to tell.
void adoptUnlistedBackup(const std::string &path);

/// Whether it is a backup, or lies among the originals that `--keep-originals` stored.
bool isBackup(StringRef path);

/// Keeps the file at `path`, which has `contents`, as `path + suffix`. Returns the paths of what
/// it wrote.
Expected<std::vector<std::string>> makeBackup(const std::string &path, StringRef suffix,
                                              Bytes contents, const struct stat &status);

} // namespace restep::driver
