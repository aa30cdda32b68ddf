// What a run left out, and whether that fails it. "Safe" is said only if it left out nothing.
#pragma once

#include "formats/containers/walk.h"

namespace restep::driver {

/// What a run passed over on purpose, by path. A folder stands for all that is in it.
struct Coverage {
  std::vector<std::string> excluded, backups;
  /// It must have found gfx1250 code, and have left out nothing but these.
  bool isStrict = false;
};

struct LeftOut {
  /// Files are anything with `unexamined` and `objects`.
  template <typename File> static LeftOut of(ArrayRef<File> files, const Coverage &coverage) {
    LeftOut counts{.excluded = coverage.excluded.size(), .backups = coverage.backups.size()};
    for (const File &file : files) {
      counts.foundCode |= !file.objects.empty();
      counts.add(file.unexamined);
    }
    return counts;
  }

  void add(ArrayRef<containers::Unexamined> parts);
  size_t total() const { return unopened + links + excluded + backups; }
  /// "2 parts that could not be opened, 1 excluded path".
  std::string text() const;
  /// Why a strict run fails, if it does.
  std::optional<Failure> strictFailure() const;

  size_t unopened = 0, links = 0, excluded = 0, backups = 0;
  bool foundCode = false;
};

} // namespace restep::driver
