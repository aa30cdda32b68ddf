// Putting rewritten files in the place of their originals, and keeping those if asked to.
#pragma once

#include "driver/files/batch.h"
#include "driver/files/paths.h"

namespace restep::driver {

class InPlaceWriter {
public:
  Error open(const RewriteRequest &request);

  /// The files are replaced together, at the latest by `finish`. They are those of the reports with
  /// the paths `subjects`. `image` is their folder, if they are a container image.
  Error replace(ArrayRef<NewFile> files, std::vector<std::string> subjects, unsigned jobs,
                std::vector<std::string> &warnings, StringRef image = "");
  /// Adds to the reports the failures to replace their files.
  void finish(Reports<FileReport> &reports);

private:
  Error keepOriginal(const NewFile &file, StringRef image, Transaction &transaction) const;
  void warnOfOtherLinks(const NewFile &file, std::vector<std::string> &warnings) const;

  std::string backupSuffix;
  std::optional<Originals> originals;
  std::optional<Batch> batch;
};

} // namespace restep::driver
