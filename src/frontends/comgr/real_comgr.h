// The Comgr that RESTEP_COMGR_LIBRARY names.
//
// HIP compiles and unbundles with Comgr, so a library that takes Comgr's place has to offer all of
// it. We do so by passing calls on. Data objects then belong to the real library too, so that a
// handle works in any function.
#pragma once

namespace restep::comgr {

/// Whether one is named, even one that cannot be loaded.
bool hasRealComgr();

/// Null if there is no real Comgr, or it lacks the function.
void *realFunction(const char *name) noexcept;

} // namespace restep::comgr
