// Floating-point formats of 4 to 16 bits. A double holds each of their values exactly.
//
// llvm::APFloat lacks UE5M3 and stochastic rounding, and is too slow to run once a lane. The tests
// use it as the reference.
#pragma once

#include <cstdint>

namespace restep::emulator {

struct FloatFormat {
  enum class Top : uint8_t {
    ieee,    ///< The top exponent holds infinity and the NaNs.
    lastNan, ///< Only the last code is a NaN.
    finite,
  };

  uint8_t exponentBits, mantissaBits;
  Top top;
  bool hasSign = true;

  constexpr unsigned bits() const { return hasSign + exponentBits + mantissaBits; }
  constexpr int bias() const { return (1 << (exponentBits - 1)) - 1; }
  constexpr uint32_t magnitudeMask() const { return (1u << (exponentBits + mantissaBits)) - 1; }
  /// The code of the largest finite value.
  constexpr uint32_t largest() const {
    return magnitudeMask() - (top == Top::ieee ? 1u << mantissaBits : top == Top::lastNan);
  }
};

namespace format {
constexpr FloatFormat f16{5, 10, FloatFormat::Top::ieee}, bf16{8, 7, FloatFormat::Top::ieee};
constexpr FloatFormat fp8{4, 3, FloatFormat::Top::lastNan}, bf8{5, 2, FloatFormat::Top::ieee};
constexpr FloatFormat ue5m3{5, 3, FloatFormat::Top::lastNan, false};
constexpr FloatFormat fp6{2, 3, FloatFormat::Top::finite}, bf6{3, 2, FloatFormat::Top::finite};
constexpr FloatFormat fp4{2, 1, FloatFormat::Top::finite};
} // namespace format

/// The first four are numbered as in MODE.
enum class Rounding : uint8_t { nearestEven, up, down, towardZero, stochastic };
/// What becomes the largest finite value, instead of infinity or NaN.
enum class Saturate : uint8_t { nothing, overflow, overflowAndInfinity };

struct Narrowing {
  Rounding rounding = Rounding::nearestEven;
  Saturate saturate = Saturate::nothing;
  uint32_t seed = 0; ///< Stochastic rounding adds it, as a fraction of the last place.
};

/// Bits of `code` above the format's are ignored.
double decode(FloatFormat format, uint32_t code);
uint32_t encode(FloatFormat format, double value, Narrowing how = {});

/// The step of `v_prng_b32`, which also renews the seeds of packed conversions.
constexpr uint32_t nextRandom(uint32_t seed) { return seed << 1 ^ (seed >> 31 ? 197 : 0); }

/// 2^(code - 127), or NaN.
double decodeE8m0(uint8_t code);

/// A sum and the error of its rounding. Together they are exact.
struct ExactSum {
  double sum, error;
  ExactSum(double first, double second);
  /// Rounded to odd, so that narrowing it gives what narrowing the exact sum would.
  double sticky() const;
};

} // namespace restep::emulator
