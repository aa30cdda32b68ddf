// Executing a replacement as A0 beside its original as B0, and seeing what comes out different.
#pragma once

#include "checker/verify/liveness.h"
#include "checker/verify/states.h"
#include "checker/verify/verify.h"

namespace restep::verify {

/// Straight-line code, in which a far jump stands only for what it does to its register pair.
/// Edits that are alike make equal trials, and so are executed once.
struct Trial {
  std::vector<const Decoded *> before, after;
  Mode mode;
  /// Scalar registers whose low 16 bits are known to be zero at the start.
  std::vector<Register> masked;

  auto key() const { return std::tie(before, after, mode, masked); }
  bool operator<(const Trial &other) const { return key() < other.key(); }
};

struct Discrepancy {
  std::string what;  ///< Such as "v3[4] is 0x1, not 0x2".
  std::string state; ///< A start that shows it.
};

struct Outcome {
  /// Registers left different, which is harmless only if nothing reads them.
  std::map<std::pair<Register, Lanes>, Discrepancy> registers;
  /// A difference that is never harmless, or why the trial could not be run.
  std::optional<Discrepancy> failure;
  Verdict verdict = Verdict::differs; ///< Of the failure.
  /// The offsets in scratch that only the replacement writes.
  uint64_t spillBegin = ~uint64_t{0}, spillEnd = 0;
  bool spillsOnStack = false; ///< They count from the stack pointer.
  unsigned executions = 0;
};

/// The register whose low 16 bits are the multicast mask of a cluster or tensor load.
std::optional<Register> multicastMaskOf(const Decoded &instruction);

/// Each instruction's operation() must have been made already, if several threads run trials.
Outcome runTrial(const Trial &trial, E5m3Reading e5m3);

} // namespace restep::verify
