// What a file has besides its bytes: owner, mode, extended attributes and times.
#pragma once

#include "support/bytes.h"

#include <string>
#include <sys/stat.h>

namespace restep::driver {

/// Gives an open file or folder the owner, mode and extended attributes of `source`, whose status
/// is `status`. Returns the names of what could not be kept.
std::vector<std::string> copyAttributes(const std::string &source, const struct stat &status,
                                        int descriptor);

void copyTimes(const struct stat &status, int descriptor);
/// In nanoseconds since 1970.
int64_t modifiedAt(const struct stat &status);
void setModified(int descriptor, int64_t nanoseconds);

/// Marks a file or folder as one that restep made in a copy. Call it after the last change to a
/// file's bytes and times, and before its mode is set.
void markAsCopy(int descriptor);
/// Whether it has that mark and, if it is a file, has not been written to since.
bool isMarkedAsCopy(const std::string &path, const struct stat &status);

} // namespace restep::driver
