// Checking and rewriting one gfx1250 code object, linked or relocatable.
//
// Both functions are thread-safe, print nothing, and give the same answer for any number of jobs.
#pragma once

#include "formats/elf/address_map.h"
#include "rewriter/results.h"
#include "support/e5m3.h"
#include "support/image.h"

#include <functional>

namespace restep::rewrite {

struct Options {
  /// Unset: relocate where every code address is accounted for, and preserve otherwise.
  std::optional<Layout> layout;
  rules::RuleSet rules = rules::RuleSet::defaults();
  E5m3Reading e5m3 = E5m3Reading::magnitude;
  unsigned jobs = 1; ///< 0: one for each core.
  /// Fill Findings::sites.
  bool listSites = false;
  /// Add all that AMD's rewriters add, and not only what its compilers do for native A0 code.
  bool cautious = false;
  /// Never give a kernel more private memory, or fewer waves. At load time, HIP has already read
  /// both from its own copy.
  bool keepsScratchSize = false;

  // What the Comgr front ends need.
  /// One jump with an unknown target rules out padding, shared trampolines and moved runs, even
  /// where every code address is accounted for.
  bool distrustUnknownTargets = false;
  /// Give each kernel without an entry prologue a stub that runs one and jumps to the old entry.
  /// With no rules, this works on any gfx12.5 object.
  bool entryStubs = false;
  /// Clear multicast masks only in waves outside a cluster, as Comgr's strict mode does on B0.
  bool maskOnlyOutsideClusters = false;
  /// Told, a line at a time, what the analysis and the layout find.
  std::function<void(StringRef)> log;
};

struct Rewritten {
  Findings findings;
  Costs costs;
  /// Unset if there was nothing to fix. It refers to the input's bytes.
  std::optional<Image> output;
  object::AddressMap addresses;
};

/// Finds what A0 would get wrong. Refuses an object whose code cannot all be read.
Expected<Findings> checkObject(Bytes input, const Options &options);

Expected<Rewritten> rewriteObject(Bytes input, const Options &options);

} // namespace restep::rewrite
