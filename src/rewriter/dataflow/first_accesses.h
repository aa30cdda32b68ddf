// The instructions that may be a wave's first vector memory operation. Only clauses care, so an
// object without any gets none.
#pragma once

#include "rewriter/cfg/functions.h"

namespace restep::analysis {

class FirstAccesses {
public:
  void find(const Text &text, const Graph &graph);

  ArrayRef<Pos> in(const Function &function) const {
    return {std::to_address(std::ranges::lower_bound(all, function.begin)),
            std::to_address(std::ranges::lower_bound(all, function.end))};
  }

private:
  std::vector<Pos> all; ///< Sorted.
};

} // namespace restep::analysis
