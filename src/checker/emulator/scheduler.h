// Running a grid.
//
// Clusters run one after another, in order. Within one, the waves take turns, so a wave may wait
// for any other of its cluster and for any earlier workgroup. Every run of a launch is the same.
#pragma once

#include "checker/emulator/dispatch.h"

namespace restep::emulator {

RunResult runGrid(const Dispatch &dispatch);

} // namespace restep::emulator
