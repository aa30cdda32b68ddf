// The small kernels with which `restep selftest` questions a board.
#pragma once

#include "driver/device/selftest/reference.h"
#include "target/rules.h"

namespace restep::device::selftest {

struct Probe {
  enum class Kind {
    erratum,    ///< The original should fail on A0 alone.
    precaution, ///< The original should pass on both steppings.
    question,   ///< Whether the original passes answers an unconfirmed choice.
    b0Question, ///< The same, but A0 fails the original for another reason.
  };
  enum Trait : unsigned {
    timing = 1,      ///< It may pass by luck, so it repeats under load.
    risky = 2,       ///< The original can hang or fault a GPU.
    alwaysRisky = 4, ///< So can the rewritten forms.
    refused = 8,     ///< The rule has no replacement, and the rewriter must say so.
    inPairs = 16,    ///< It runs in clusters of two workgroups.
    decisive = 32,   ///< Every source says that every A0 fails it every time.
  };

  bool is(Trait trait) const { return traits & trait; }
  /// A linked object with the kernel `probe`.
  ByteVector object() const;

  StringRef name;
  std::optional<rules::Rule> rule;
  Kind kind;
  unsigned traits;
  Reference reference;
  StringRef claim;  ///< Of a question: what is true if the original passes.
  StringRef kernel; ///< In probes/*.s, if that has another name.
};

std::vector<Probe> allProbes();

} // namespace restep::device::selftest
