// Seeded programs in OpenCL C and HIP C++, so that the rewriter meets what compilers emit.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace restep::testing {

/// Its kernel `k` takes one buffer, with `wordsPerItem` words for each work-item. What it stores
/// there depends neither on addresses nor on the order in which waves run.
struct SourceProgram {
  static constexpr unsigned wordsPerItem = 2;

  std::string source;
  bool isHip = false;
  unsigned block = 0; ///< The kernel's largest workgroup.
  std::vector<std::string> compileFlags, linkFlags;
  /// It wants the macro BIAS: how many words the array `words` lies behind some function.
  bool usesBias = false;
  bool rewriteBeforeLinking = false;
};

SourceProgram generateProgram(uint64_t seed);

} // namespace restep::testing
