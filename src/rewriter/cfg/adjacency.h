// The edges of a directed graph, packed by source.
#pragma once

#include "support/bytes.h"
#include "support/large_vector.h"

#include <numeric>

namespace restep::analysis {

class Adjacency {
public:
  Adjacency() = default;

  /// `forEachEdge(add)` calls `add(from, to)` for each edge. It runs twice.
  Adjacency(size_t nodes, auto forEachEdge, unsigned jobs = 1) : offsets(nodes + 2, jobs) {
    forEachEdge([&](uint32_t from, uint32_t) { ++offsets[from + 2]; });
    std::partial_sum(offsets.begin(), offsets.end(), offsets.begin());
    targets = ZeroedArray<uint32_t>(offsets.back(), jobs);
    forEachEdge([&](uint32_t from, uint32_t to) { targets[offsets[from + 1]++] = to; });
  }

  ArrayRef<uint32_t> operator[](uint32_t from) const {
    return {targets.data() + offsets[from], targets.data() + offsets[from + 1]};
  }

private:
  ZeroedArray<uint32_t> offsets, targets;
};

} // namespace restep::analysis
