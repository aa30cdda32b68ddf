// Files beside a package that depend on its bytes: a database's log, and a signature.
#pragma once

#include "driver/files/results.h"

namespace restep::driver {

/// A database's log may hold kernels that the database does not have yet.
void noteDatabaseLog(StringRef path, Bytes contents, FileOutcome &file);

/// Refuses if new contents at `path` would not fit what lies beside it. `staysTogether` says that
/// the new file will lie beside the same things, in place or in a copy of the tree.
Error checkCompanions(StringRef path, Bytes contents, bool staysTogether);

} // namespace restep::driver
