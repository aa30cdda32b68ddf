// What checking found in an object, and what rewriting it costs. Nothing here refers to the input.
#pragma once

#include "rewriter/errata/list.h"

#include <array>
#include <string>

namespace restep::rewrite {

enum class Layout { relocate, preserve };

/// Indexed by rules::Rule.
using SiteCounts = std::array<uint32_t, rules::ruleCount>;

struct FunctionSites {
  std::string name;
  uint64_t address = 0;
  bool isKernel = false;
  SiteCounts counts{};
};

struct Site {
  rules::Rule rule{};
  uint32_t function = 0; ///< An index into Findings::functions.
  uint64_t address = 0;
  StringRef mnemonic; ///< Static text; empty for a site in the metadata.
  uint8_t size = 0;
};

struct Findings {
  bool safe() const { return counts == SiteCounts{}; }

  size_t kernelCount = 0;
  SiteCounts counts{};
  std::vector<FunctionSites> functions; ///< Those with a site, by address.
  std::vector<Site> sites;              ///< By address; only if asked for.
  std::vector<std::string> warnings;
};

struct Change {
  unsigned before = 0, after = 0;
};

struct LoopCost {
  uint64_t offset = 0; ///< Of the loop's first instruction, in the input's function.
  uint32_t instructions = 0, waits = 0, nops = 0, lostMulticasts = 0;
};

struct FunctionCost {
  int64_t instructions = 0, bytes = 0; ///< Added.
  /// For a device function, `after` is what its callers must provide, or 0 if no more than before.
  Change vgprs, sgprs, scratchBytes;
  Change waves; ///< Per SIMD; kernels only.
  std::vector<LoopCost> loops;
};

struct Costs {
  Layout layout = Layout::relocate;
  /// Why the automatic choice did not relocate, if it did not.
  std::string fallbackReason;
  /// One for each of Findings::functions, which after a rewrite also lists the kernels that have no
  /// site but grew for a callee.
  std::vector<FunctionCost> functions;
  std::array<int64_t, rules::ruleCount> instructionsByRule{};
};

} // namespace restep::rewrite
