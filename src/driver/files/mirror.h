// The frame of a copied tree: its folders and links. The caller fills in the files.
#pragma once

#include "driver/files/tree.h"

namespace restep::driver {

/// Creates the folders, or takes over those of an earlier run, and all that is not a regular file.
Error beginMirror(const Tree &tree, StringRef destination);

/// A warning for each link that, in the copy, still leads to the original and its B0 code.
std::vector<FileOutcome> findLinksBack(const Tree &tree, StringRef destination);

/// Gives the folders their attributes, now that nothing more is written to them.
void finishMirror(const Tree &tree, StringRef destination);

/// Makes `path` a hard link to `existing`, in one step.
Error replaceWithHardLink(const std::string &path, const std::string &existing);

} // namespace restep::driver
