// IEEE 754 operations that the C++ library lacks, or leaves open at zeros and NaNs.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <limits>

namespace restep::emulator {

/// -0 comes before +0.
inline bool precedes(double a, double b) { return a < b || (a == b && std::signbit(a)); }

/// These prefer a number to a NaN.
inline double minimumNumber(double a, double b) { return std::isnan(b) || precedes(a, b) ? a : b; }
inline double maximumNumber(double a, double b) { return std::isnan(b) || precedes(b, a) ? a : b; }

/// These prefer a NaN, and make it quiet.
inline double minimum(double a, double b) {
  return std::isunordered(a, b) ? a + b : minimumNumber(a, b);
}
inline double maximum(double a, double b) {
  return std::isunordered(a, b) ? a + b : maximumNumber(a, b);
}

/// To the nearest integer and ties to even, whatever the host's rounding mode.
inline double roundEven(double value) { return ::roundeven(value); }

/// `exponent` must be that of a normal double.
inline double powerOfTwo(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(exponent + 1023) << 52);
}

/// The same as std::ldexp, which is slow.
inline double timesPowerOfTwo(double value, int exponent) {
  return exponent > -1023 && exponent < 1024 ? value * powerOfTwo(exponent)
                                             : std::ldexp(value, exponent);
}

/// Truncates and saturates. A NaN gives 0.
template <typename Integer> Integer toInteger(double value) {
  using Limits = std::numeric_limits<Integer>;
  return std::isnan(value) ? 0 : std::clamp<double>(value, Limits::min(), Limits::max());
}

} // namespace restep::emulator
