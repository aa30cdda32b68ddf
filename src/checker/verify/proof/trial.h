// Executing a replacement beside its original on the emulator, and seeing what comes out different.
#pragma once

#include "checker/verify/graph/liveness.h"
#include "checker/verify/proof/machine.h"
#include "checker/verify/verify.h"

#include <map>

namespace restep::verify {

/// Straight-line code, in which a far jump stands only for what it does to its register pair.
struct Trial {
  std::vector<Node> before, after;
  Mode mode;
  bool allLanes = false;
};

/// One starting state, in which every lane has the same values.
struct Start {
  std::map<uint32_t, uint32_t> inputs; ///< By their names in terms.
  std::map<uint32_t, uint32_t> lds;    ///< Dwords, by address.
};

struct Discrepancy {
  std::string what;  ///< Such as "v3[4] is 0x1, not 0x2".
  std::string state; ///< A start that shows it.
};

struct Outcome {
  /// Registers left different, each with the part that was.
  std::map<std::pair<Register, Interest>, Discrepancy> registers;
  /// A difference in MODE, or in what is loaded or stored.
  std::optional<Discrepancy> effects;
  std::optional<std::string> obstruction; ///< Why it could not be run.
};

/// From `start`, or else from states that are seeded and aimed at the original's sites.
Outcome runTrial(const Trial &trial, E5m3Reading e5m3, const Start *start = nullptr);
unsigned countStates(const Trial &trial);

} // namespace restep::verify
