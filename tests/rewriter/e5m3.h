// E5M3 from its definition: a list of values, and a search for the nearest.
#pragma once

#include "support/e5m3.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <optional>

namespace restep::testing {

/// 0xFF is where the next value would be, so that rounding up to it is an overflow.
inline double e5m3Value(unsigned code) {
  return code < 8 ? std::ldexp(code, -17)
                  : std::ldexp(8 + code % 8, static_cast<int>(code / 8) - 18);
}

/// With a seed, rounds up if its bits make up the rest of the way.
inline uint8_t e5m3Code(uint32_t bits, E5m3Reading reading, bool saturates,
                        std::optional<uint32_t> seed = {}) {
  static const auto values = [] {
    std::array<double, 256> all{};
    for (unsigned code = 0; code < all.size(); ++code)
      all[code] = e5m3Value(code);
    return all;
  }();
  double value = std::bit_cast<float>(bits);
  if (std::isnan(value))
    return 0xff;
  value = reading == E5m3Reading::clamp ? std::max(value, 0.0) : std::abs(value);
  unsigned code = std::ranges::upper_bound(values, value) - values.begin() - 1;
  if (code < 0xff && value >= 0x1p-18) {
    double way = (value - values[code]) / (values[code + 1] - values[code]);
    code += seed ? way + *seed * 0x1p-32 >= 1 : way > 0.5 || (way == 0.5 && code % 2);
  }
  return code < 0xff ? code : saturates || reading == E5m3Reading::clamp ? 0xfe : 0xff;
}

} // namespace restep::testing
