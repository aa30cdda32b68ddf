// Finding the code of an input, and where each of its jumps may go.
#pragma once

#include "checker/verify/graph/program.h"

namespace restep::verify {

/// What was found beside the graph.
struct Discovery {
  /// The sites and the reads of the PC: no two objects have the same meaning there for having the
  /// same bytes.
  Bitmap stops;
  /// Code that is reached by nothing that we can see, and so was taken for a function.
  std::vector<Pos> orphans;
  /// The entries to which a word of data seems to hold the distance.
  std::vector<Pos> inOffsetTables;
  /// The data that symbols mark within the code.
  Bitmap data;
  Pos unprovedJump = noPos;   ///< Any jump or call that is Indirect::isUnproved.
  Pos computedCall = noPos;   ///< Any that Indirect::isComputed.
  Pos landsAnywhere = noPos;  ///< Any that Indirect::landsAnywhere.
  std::vector<Pos> openJumps; ///< Those that are unproved, and no calls.
  /// A place that execution reaches both as an instruction and as part of another.
  Pos overlap = noPos;
};

/// Fills in `program`.
Discovery discover(Program &program);

/// Clang gives each OpenCL kernel a copy that other kernels can call, but only by its name.
inline bool isKernelCopy(StringRef name) { return name.starts_with("__clang_ocl_kern_imp_"); }

/// Whether a word is of the kinds that fill the room between functions.
bool isPadding(uint32_t word);

} // namespace restep::verify
