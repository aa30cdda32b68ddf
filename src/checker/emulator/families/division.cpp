// The steps of IEEE division and of trigonometric range reduction.
//
// A division scales its operands away from overflow and denormals (v_div_scale), refines a
// reciprocal, undoes the scaling in its last FMA (v_div_fmas), and patches up special operands
// (v_div_fixup). The guide's pseudocode for the first two does not compose to a correct quotient.
// The scales here are those that do, which the tests check against the host's division.
#include "checker/emulator/lanewise.h"
#include "checker/emulator/real.h"

#include <llvm/ADT/APFloat.h>

namespace restep::emulator {
namespace {

template <typename T> constexpr int scaleExponent = sizeof(T) == 4 ? 64 : 128;

/// The exponent field.
template <typename T> int biasedExponent(T value) {
  constexpr int bias = std::numeric_limits<T>::max_exponent - 1;
  return std::clamp(std::ilogb(value), -bias, bias + 1) + bias;
}

/// Scales `value`, which is the numerator or the denominator. The flag says that only one of them
/// is scaled, so that the quotient is too.
template <typename T> Flagged<T> scaleForDivision(T value, T denominator, T numerator) {
  using Limits = std::numeric_limits<T>;
  if (numerator == 0 || denominator == 0)
    return {Limits::quiet_NaN(), false};
  T up = std::ldexp(value, scaleExponent<T>), down = std::ldexp(value, -scaleExponent<T>);
  bool tinyReciprocal = std::fabs(denominator) > 1 / Limits::min();
  bool tinyQuotient = std::fabs(numerator / denominator) <= Limits::min();

  if (biasedExponent(numerator) - biasedExponent(denominator) >= Limits::max_exponent * 3 / 4)
    return {value == denominator ? up : value, true};
  if (std::fabs(denominator) < Limits::min())
    return {up, false};
  if (tinyReciprocal && tinyQuotient)
    return {value == denominator ? down : value, true};
  if (tinyReciprocal)
    return {down, false};
  if (tinyQuotient)
    return {value == numerator ? up : value, true};
  return {biasedExponent(numerator) <= Limits::digits ? up : value, false};
}

/// (a·b + c)·2^exponent, rounded to `result` only after the scaling.
double scaledFma(double a, double b, double c, int exponent, const llvm::fltSemantics &result) {
  using llvm::APFloat;
  auto converted = [](APFloat value, const llvm::fltSemantics &semantics) {
    bool inexact = false;
    value.convert(semantics, APFloat::rmNearestTiesToEven, &inexact);
    return value;
  };
  auto quad = [&](double value) { return converted(APFloat(value), APFloat::IEEEquad()); };
  APFloat sum = quad(a);
  sum.fusedMultiplyAdd(quad(b), quad(c), APFloat::rmNearestTiesToEven);
  return converted(scalbn(sum, exponent, APFloat::rmNearestTiesToEven), result).convertToDouble();
}

template <typename T> T lastStep(T a, T b, T quotient, const Lane &lane) {
  if (!(lane.context.wave.vcc() >> lane.index & 1))
    return std::fma(a, b, quotient);
  return scaledFma(a, b, quotient, std::fabs(quotient) >= 2 ? scaleExponent<T> : -scaleExponent<T>,
                   sizeof(T) == 4 ? llvm::APFloat::IEEEsingle() : llvm::APFloat::IEEEdouble());
}

template <typename T> T fixUp(T quotient, T denominator, T numerator) {
  using Limits = std::numeric_limits<T>;
  if (!std::isfinite(numerator) || !std::isfinite(denominator) || numerator == 0 ||
      denominator == 0)
    return numerator / denominator;
  T magnitude = std::isfinite(quotient) ? std::fabs(quotient) : Limits::infinity();
  if (biasedExponent(numerator) - biasedExponent(denominator) <
      Limits::min_exponent - Limits::digits - 1)
    magnitude = 0;
  return std::signbit(numerator) == std::signbit(denominator) ? magnitude : -magnitude;
}

template <typename T> void addSteps(Table &table, const char *suffix) {
  add(table, "v_div_scale_" + Twine(suffix),
      formula([](T a, T b, T c) { return scaleForDivision(a, b, c); }));
  add(table, "v_div_fmas_" + Twine(suffix),
      formula([](T a, T b, T c, Lane lane) { return lastStep(a, b, c, lane); }));
  add(table, "v_div_fixup_" + Twine(suffix), formula([](T a, T b, T c) { return fixUp(a, b, c); }));
}

constexpr unsigned tableBits = 1201, guardBits = 64, workingBits = 2 * (tableBits + guardBits) + 8;

/// arctan(1/n), in fixed point.
llvm::APInt arctanOfInverse(unsigned n) {
  llvm::APInt sum(workingBits, 0);
  llvm::APInt power = llvm::APInt::getOneBitSet(workingBits, tableBits + guardBits).udiv(n);
  for (unsigned odd = 1; !power.isZero(); odd += 2, power = power.udiv(n * n))
    sum += odd % 4 == 1 ? power.udiv(odd) : -power.udiv(odd);
  return sum;
}

/// The first `tableBits` bits of the fraction 2/π, by Machin's formula.
const llvm::APInt &twoOverPi() {
  static const llvm::APInt bits =
      llvm::APInt::getOneBitSet(workingBits, 2 * tableBits + guardBits + 1)
          .udiv(arctanOfInverse(5) * 16 - arctanOfInverse(239) * 4);
  return bits;
}

/// 53 bits of 2/π, from far enough in to matter for the product with `angle`.
double segmentOfTwoOverPi(double angle, unsigned segment) {
  int exponent = biasedExponent(angle);
  int end = 53 * (segment % 32 + 1) + std::max(exponent - 1077, 0);
  llvm::APInt window = twoOverPi().relativeLShr(static_cast<int>(tableBits) - end);
  return std::ldexp(window.extractBitsAsZExtValue(53, 0), (exponent >= 1968 ? 128 : 0) - end);
}

} // namespace

void addDivision(Table &table) {
  addSteps<float>(table, "f32");
  addSteps<double>(table, "f64");
  add(table, "v_div_fixup_f16",
      formula([](float a, float b, float c) { return fixUp(a, b, c); }).as(type::f16));
  add(table, "v_trig_preop_f64", [](double a, uint32_t b) { return segmentOfTwoOverPi(a, b); });
}

} // namespace restep::emulator
