// Comparing what a kernel wrote with what it should have.
#pragma once

#include "driver/device/data/array.h"

namespace restep::device {

struct Differences {
  uint64_t count = 0, elements = 0;
  std::vector<std::string> first; ///< Such as "[2, 5]: got 1.5, expected 1.25".
};

class Expectation {
public:
  /// Fails if an output of this size and layout can never be compared with `expected`. Whichever of
  /// the two is plain bytes takes the other's layout.
  static Expected<Expectation> create(Array expected, uint64_t outputBytes,
                                      std::optional<Layout> output,
                                      std::optional<double> tolerance);

  Differences compare(Bytes output) const;

  Layout output;

private:
  Array expected;
  double tolerance = 0;
};

} // namespace restep::device
