// A copy of a tree.
//
// An old copy must lose what the input no longer has, and a folder of the user's must lose nothing.
// So each file and folder that restep makes there gets an extended attribute, and only what has
// that, and has not changed since, is removed unasked.
#pragma once

#include "driver/files/tree.h"
#include "support/output_file.h"

namespace restep::driver {

/// Creates the folders, or takes over those of an earlier run, and all that is not a regular file.
/// Adds to the tree's blind spots what it leaves in the copy, and links that lead back from there.
/// With `removesAll`, it leaves nothing that the input does not have.
Error beginMirror(Tree &tree, StringRef destination, bool removesAll);

/// Writes the new contents or, if there are none, the old.
Error writeNew(OutputFile &output, const NewFile &file, unsigned jobs);
/// Puts it at its targets, with the attributes of its source.
Error copyFile(const NewFile &file, unsigned jobs, std::vector<std::string> &warnings);

/// Gives the folders their attributes, now that nothing more is written to them.
void finishMirror(const Tree &tree, StringRef destination);

} // namespace restep::driver
