// Z3, as the verifier's solver.
#pragma once

namespace restep::verify {

class Solver;

/// Z3 is opened when it is first asked something. Where it is not installed, it decides nothing.
const Solver &z3Solver();
/// Opens it now.
bool hasZ3();

} // namespace restep::verify
