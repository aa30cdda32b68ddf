// Checking and rewriting one gfx1250 code object, linked or relocatable.
//
// Both functions are thread-safe, print nothing, and give the same answer for any number of jobs.
#pragma once

#include "formats/elf/address_map.h"
#include "rewriter/results.h"
#include "support/e5m3.h"
#include "support/image.h"
#include "support/parallel.h"

#include <functional>

namespace restep::rewrite {

class Policy;

/// A function between two stages.
struct Listing {
  struct Line {
    uint64_t address = 0;
    std::vector<uint32_t> words; ///< Any number of instructions.
    bool isAdded = false;
    std::string note;
  };

  StringRef stage;
  std::string function;
  std::vector<Line> lines;
};

/// For looking into the pipeline. Its functions are called on the caller's thread.
struct Observer {
  std::function<void(StringRef stage, StageTime)> onStage;
  /// After the stage of this name, `onListing` gets each function.
  std::string listsAfter;
  std::function<void(const Listing &)> onListing;
};

/// In the order in which they run.
std::vector<std::string> stageNames();

struct Options {
  /// Unset: relocate if the code can move, and preserve otherwise.
  std::optional<Layout> layout;
  rules::RuleSet rules = rules::defaultRules();
  E5m3Reading e5m3 = E5m3Reading::magnitude;
  unsigned jobs = 1; ///< 0: one for each core.
  /// Fill Findings::sites.
  bool listSites = false;
  /// Add all that AMD's rewriters add, and not only what its compilers do for native A0 code.
  bool cautious = false;
  /// Never give a kernel more private memory, or fewer waves. At load time, HIP has already read
  /// both from its own copy.
  bool keepsScratchSize = false;

  /// Fail if a stage breaks what the next relies on. It costs time, and is for testing restep.
  bool checksInvariants = false;
  Observer observer;
  const Policy *policy = nullptr; ///< See policy.h.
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
