#include "checker/emulator/small_float.h"

#include "checker/emulator/real.h"

namespace restep::emulator {
namespace {

using Top = FloatFormat::Top;

constexpr unsigned doubleMantissaBits = 52;
constexpr int doubleBias = 1023;
constexpr uint64_t hiddenBit = uint64_t{1} << doubleMantissaBits;

bool roundsAway(Rounding rounding, bool negative) {
  return rounding == (negative ? Rounding::down : Rounding::up);
}

/// The code of a finite value without its sign. It may be beyond the format's largest.
uint64_t roundMagnitude(FloatFormat format, double value, Narrowing how) {
  uint64_t bits = std::bit_cast<uint64_t>(std::fabs(value));
  int exponent = static_cast<int>(bits >> doubleMantissaBits) - doubleBias;
  int lowest = 1 - format.bias();
  unsigned dropped = doubleMantissaBits - format.mantissaBits + std::max(lowest - exponent, 0);
  bool away = roundsAway(how.rounding, std::signbit(value));
  if (dropped > doubleMantissaBits + 1) // Less than half of the smallest value.
    return away && value != 0;

  uint64_t significand = bits % hiddenBit | hiddenBit, lastPlace = uint64_t{1} << dropped;
  if (how.rounding == Rounding::nearestEven)
    significand += lastPlace / 2 - 1 + (significand >> dropped & 1);
  else if (how.rounding == Rounding::stochastic)
    significand += uint64_t{how.seed} << (dropped - 32);
  else if (away)
    significand += lastPlace - 1;
  // The hidden bit, and any carry, add to the exponent field.
  return (significand >> dropped) +
         (static_cast<uint64_t>(std::max(exponent - lowest, 0)) << format.mantissaBits);
}

uint32_t encodeMagnitude(FloatFormat format, double value, Narrowing how) {
  uint32_t largest = format.largest(), beyond = largest + (format.top != Top::finite);
  if (std::isnan(value)) {
    if (format.top != Top::ieee)
      return beyond;
    uint64_t payload = std::bit_cast<uint64_t>(value) % hiddenBit | hiddenBit / 2;
    return beyond | payload >> (doubleMantissaBits - format.mantissaBits);
  }
  if (std::isinf(value))
    return how.saturate == Saturate::overflowAndInfinity ? largest : beyond;
  uint64_t code = roundMagnitude(format, value, how);
  if (code <= largest)
    return code;
  bool overflows = how.rounding == Rounding::nearestEven || how.rounding == Rounding::stochastic ||
                   roundsAway(how.rounding, std::signbit(value));
  return overflows && how.saturate == Saturate::nothing ? beyond : largest;
}

} // namespace

double decode(FloatFormat format, uint32_t code) {
  uint32_t magnitude = code & format.magnitudeMask(), one = 1u << format.mantissaBits;
  int exponent = magnitude >> format.mantissaBits;
  uint64_t mantissa = magnitude & (one - 1);
  double value = NAN;
  if (magnitude <= format.largest())
    value = static_cast<uint32_t>(mantissa + (exponent ? one : 0)) *
            powerOfTwo(std::max(exponent, 1) - format.bias() - format.mantissaBits);
  else if (format.top == Top::ieee)
    value = std::bit_cast<double>(std::bit_cast<uint64_t>(HUGE_VAL) |
                                  mantissa << (doubleMantissaBits - format.mantissaBits));
  return format.hasSign && code >> (format.bits() - 1) & 1 ? -value : value;
}

uint32_t encode(FloatFormat format, double value, Narrowing how) {
  uint32_t sign = format.hasSign && std::signbit(value);
  return sign << (format.bits() - 1) | encodeMagnitude(format, value, how);
}

double decodeE8m0(uint8_t code) { return code == 0xFF ? NAN : powerOfTwo(code - 127); }

ExactSum::ExactSum(double first, double second) : sum(first + second) {
  double ofSecond = sum - first;
  error = (first - (sum - ofSecond)) + (second - ofSecond);
}

double ExactSum::sticky() const {
  if (!std::isfinite(sum) || error == 0 || std::bit_cast<uint64_t>(sum) & 1)
    return sum;
  return std::nextafter(sum, std::copysign(HUGE_VAL, error));
}

} // namespace restep::emulator
