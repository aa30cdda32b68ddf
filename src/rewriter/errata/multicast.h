// Cluster and tensor loads, whose 16-bit multicast masks must be zero on A0.
#pragma once

#include "rewriter/edit/replacement.h"

namespace restep::rules {

/// Finds the loads whose masks are already cleared, by code that no branch can bypass.
class MulticastMasks {
public:
  MulticastMasks(const analysis::Program &program, const Settings &settings)
      : program(program), settings(settings) {}

  bool mayMulticast(const isa::Inst &load, Pos at);

private:
  struct Verdict {
    uint16_t mask = 0;
    Pos at = 0;
    bool isClear = false;
  };

  bool isClear(const isa::Operand &mask, Pos at, const Verdict &earlier) const;

  const analysis::Program &program;
  const Settings &settings;
  /// The latest for each register, at which the next walk can stop.
  llvm::SmallVector<Verdict, 2> verdicts;
};

Error clearClusterMask(Replacement &site);
Error clearTensorMask(Replacement &site);

} // namespace restep::rules
