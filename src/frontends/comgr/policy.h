// Where Comgr's rewriter differs from restep's own: its log, its distrust of unknown jumps, its
// entry stubs and its strict mode.
#pragma once

#include "rewriter/policy.h"

namespace restep::comgr {

class Policy final : public rewrite::Policy {
public:
  const errata::Erratum &erratumFor(rules::Rule rule) const override;
  Error inspect(const analysis::Program &program) const override;
  void configure(const analysis::Program &program, layout::PreserveOptions &options) const override;

  /// The entry prologue goes in a stub that jumps to the old entry.
  bool entryStubs = false;
  /// Clear tensor masks only in waves outside a cluster, as strict mode does on B0.
  bool maskOnlyOutsideClusters = false;
};

} // namespace restep::comgr
