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

} // namespace restep::driver
