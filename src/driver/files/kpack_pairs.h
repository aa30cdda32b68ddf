// Pairing each library that kpack has split with the archive that now holds its GPU code.
//
// A walk lists such a library as not examined. That is withdrawn once its archive has been seen.
#pragma once

#include "driver/files/results.h"

namespace restep::driver {

/// The files in which a library on disk would look for gfx1250 code. Nothing if it has no archive
/// for any GPU.
std::optional<std::vector<std::string>> findKpackArchives(StringRef library,
                                                          const containers::KpackReference &);

/// A library on disk is paired as the runtime does it, by path. One within a package may be
/// installed anywhere, so it is paired by the name under which an archive lists it.
void pairKpacks(ArrayRef<FileOutcome *> files);

template <typename File> void pairKpacks(Reports<File> &reports) {
  std::vector<FileOutcome *> outcomes;
  outcomes.reserve(reports.files.size());
  for (File &file : reports.files)
    outcomes.push_back(&file);
  pairKpacks(outcomes);
}

} // namespace restep::driver
