// Inputs for the probes, and the results that the host expects of them.
//
// Nothing here comes from the emulator or the rewriter, since both are on trial.
#pragma once

#include "support/bytes.h"
#include "support/e5m3.h"

#include <array>
#include <functional>
#include <random>

namespace restep::device::selftest {

constexpr unsigned lanes = 32, inputsPerLane = 64, resultsPerLane = 16;

/// What one wave is given, and must give back. probes/probe.inc has the kernel's side.
struct Case {
  std::array<std::array<uint32_t, inputsPerLane>, lanes> inputs{};
  std::array<std::array<uint32_t, resultsPerLane>, lanes> results{};
};

using Random = std::mt19937;
using Reference = std::function<Case(Random &, E5m3Reading)>;

/// The results are these of a lane's inputs.
Reference copies(std::vector<unsigned> sources);
/// Sums of pairs. Those from this index on are rounded toward zero.
Reference sums(unsigned firstTruncated);

enum class Values { inRange, subnormal, carrying, negative, tooLarge };
Reference e5m3Unpacked(bool ofNans);
Reference e5m3Packed(Values values, bool saturates = false);
Reference e5m3Stochastic(Values values);
Reference fp8FromHalves();
Reference fp8Doubled();

enum class Format { fp8, bf8, fp4 };
struct Wmma {
  Format a = Format::fp8, b = Format::fp8;
  unsigned rows = 16, k = 128;
  unsigned scaleBlock = 0; ///< How many values of k share a scale; 0 without scales.
  bool halfResult = false;
  unsigned repeats = 1; ///< How often A times B is added to C.
};
/// The inputs are so small that no sum rounds, in whatever order it is taken.
Reference matrixProduct(Wmma shape);
/// Matrices whose sums do round, and results of zero.
Reference inexactMatrices();

} // namespace restep::device::selftest
