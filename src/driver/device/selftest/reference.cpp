#include "driver/device/selftest/reference.h"

#include <llvm/ADT/APFloat.h>

#include <cmath>

namespace restep::device::selftest {
namespace {

using llvm::APFloat;
using Dwords = llvm::MutableArrayRef<uint32_t>;

constexpr unsigned e5m3Largest = 0xFE, e5m3Nan = 0xFF;

uint32_t bitsOf(double value, const llvm::fltSemantics &format) {
  bool inexact = false;
  APFloat narrow(value);
  narrow.convert(format, APFloat::rmNearestTiesToEven, &inexact);
  return narrow.bitcastToAPInt().getZExtValue();
}

double valueOf(uint32_t bits, const llvm::fltSemantics &format) {
  return APFloat(format, llvm::APInt(APFloat::getSizeInBits(format), bits)).convertToDouble();
}

/// A lane's registers form one string of bits, whose slots have `width` bits and start as zero.
void put(Dwords registers, unsigned slot, unsigned width, uint32_t bits) {
  registers[slot * width / 32] |= bits << slot * width % 32;
}

unsigned between(Random &random, unsigned low, unsigned high) {
  return low + random() % (high - low + 1);
}

/// Calls `fill` with the inputs and results of each lane.
template <typename Fill> Reference lanewise(const Fill &fill) {
  return [=](Random &random, E5m3Reading reading) {
    Case made;
    for (unsigned lane = 0; lane < lanes; ++lane)
      fill(Dwords(made.inputs[lane]), Dwords(made.results[lane]), random, reading);
    return made;
  };
}

/// It goes on past the largest code, which is where rounding has to look.
double e5m3Value(unsigned code) {
  int exponent = static_cast<int>(code >> 3);
  return exponent ? std::ldexp(8 + (code & 7), exponent - 18) : std::ldexp(code, -17);
}

/// Stochastic rounding if there is a seed, and otherwise to the nearest even code.
unsigned e5m3Code(float value, std::optional<uint32_t> seed, bool saturates, E5m3Reading reading) {
  if (reading == E5m3Reading::clamp && value < 0)
    return 0;
  double magnitude = std::abs(value);
  unsigned code = 0;
  while (code < e5m3Nan && e5m3Value(code + 1) <= magnitude)
    ++code;
  double fraction = (magnitude - e5m3Value(code)) / (e5m3Value(code + 1) - e5m3Value(code));
  code += seed ? fraction + std::ldexp(*seed, -32) >= 1
               : fraction > 0.5 || (fraction == 0.5 && code % 2);
  if (code <= e5m3Largest)
    return code;
  return saturates || reading == E5m3Reading::clamp ? e5m3Largest : e5m3Nan;
}

/// A value at or above some code. Exact values, ties and their neighbours are common.
float pick(Values values, Random &random) {
  unsigned exponent = between(random, 1, 30);
  unsigned code = values == Values::subnormal  ? between(random, 1, 6)
                  : values == Values::carrying ? 8 * exponent + 7
                  : values == Values::tooLarge ? between(random, e5m3Largest, 0x11F)
                                               : 8 * exponent + between(random, 0, 6);
  constexpr unsigned half = 1 << 19;
  const unsigned fractions[] = {0, half, half - 1, half + 1, between(random, 0, 2 * half - 1)};
  double step = e5m3Value(code + 1) - e5m3Value(code);
  unsigned fraction = fractions[std::min(between(random, 0, 9), 4u)];
  auto value = static_cast<float>(e5m3Value(code) + step * fraction / (2 * half));
  if (values == Values::tooLarge && between(random, 0, 15) == 0)
    return INFINITY;
  return values == Values::negative ? -value : value;
}

Reference e5m3Rounded(Values values, bool stochastic, bool saturates) {
  return lanewise([=](Dwords inputs, Dwords results, Random &random, E5m3Reading reading) {
    for (unsigned index = 0; index < 16; ++index) {
      float value = pick(values, random);
      inputs[index] = std::bit_cast<uint32_t>(value);
      std::optional<uint32_t> seed;
      if (stochastic)
        seed = inputs[16 + index] = random();
      put(results, index, 8, e5m3Code(value, seed, saturates, reading));
    }
  });
}

// Where a lane's inputs hold the operands of a WMMA.
constexpr unsigned firstOfA = 0, firstOfB = 16, firstOfC = 32, scalesOfA = 48, scalesOfB = 50;

const llvm::fltSemantics &semanticsOf(Format format) {
  return format == Format::fp8   ? APFloat::Float8E4M3FN()
         : format == Format::bf8 ? APFloat::Float8E5M2()
                                 : APFloat::Float4E2M1FN();
}

/// Makes the rows of A or the columns of B, and returns their values with the scales applied.
std::vector<std::vector<double>> makeOperand(Case &made, Random &random, const Wmma &shape,
                                             Format format, unsigned count, unsigned first,
                                             unsigned firstScale) {
  unsigned width = format == Format::fp4 ? 4 : 8, run = 128 / width;
  std::vector<std::vector<double>> values(count, std::vector<double>(shape.k));
  for (unsigned line = 0; line < count; ++line) {
    double scale = 1;
    for (unsigned k = 0; k < shape.k; ++k) {
      if (shape.scaleBlock && k % shape.scaleBlock == 0) {
        unsigned code = between(random, 126, 128);
        put(Dwords(made.inputs[line]).drop_front(firstScale), k / shape.scaleBlock, 8, code);
        scale = std::ldexp(1, static_cast<int>(code) - 127);
      }
      double value = between(random, 0, 4) - 2.0;
      // Runs of k alternate between the halves of the wave. Rows from 16 take the next registers.
      Dwords registers = made.inputs[line % 16 + 16 * (k / run % 2)];
      put(registers.drop_front(first + 8 * (line / 16)), k / (2 * run) * run + k % run, width,
          bitsOf(value, semanticsOf(format)));
      values[line][k] = value * scale;
    }
  }
  return values;
}

} // namespace

Reference copies(std::vector<unsigned> sources) {
  return lanewise(
      [sources = std::move(sources)](Dwords inputs, Dwords results, Random &random, E5m3Reading) {
        std::ranges::generate(inputs, std::ref(random));
        for (auto [result, source] : llvm::zip_first(results.take_front(sources.size()), sources))
          result = inputs[source];
      });
}

Reference sums(unsigned firstTruncated) {
  return lanewise([=](Dwords inputs, Dwords results, Random &random, E5m3Reading) {
    for (uint32_t &input : inputs)
      input = between(random, std::bit_cast<uint32_t>(1.0f), std::bit_cast<uint32_t>(256.0f));
    for (size_t index = 0; index < resultsPerLane; ++index) {
      APFloat sum(std::bit_cast<float>(inputs[2 * index]));
      sum.add(APFloat(std::bit_cast<float>(inputs[2 * index + 1])),
              index < firstTruncated ? APFloat::rmNearestTiesToEven : APFloat::rmTowardZero);
      results[index] = sum.bitcastToAPInt().getZExtValue();
    }
  });
}

Reference e5m3Unpacked(bool ofNans) {
  return lanewise([=](Dwords inputs, Dwords results, Random &random, E5m3Reading) {
    for (unsigned index = 0; index < resultsPerLane; ++index) {
      unsigned code = ofNans ? e5m3Nan : between(random, 0, e5m3Largest);
      put(inputs, index, 8, code);
      results[index] = ofNans ? 0x7FA3'D000 : bitsOf(e5m3Value(code), APFloat::IEEEsingle());
    }
  });
}

Reference e5m3Packed(Values values, bool saturates) {
  return e5m3Rounded(values, /*stochastic=*/false, saturates);
}

Reference e5m3Stochastic(Values values) {
  return e5m3Rounded(values, /*stochastic=*/true, /*saturates=*/false);
}

Reference fp8FromHalves() {
  return lanewise([](Dwords inputs, Dwords results, Random &random, E5m3Reading) {
    for (unsigned index = 0; index < 8; ++index) {
      unsigned code = between(random, 0x08, 0x7E);
      put(inputs, index, 16, bitsOf(valueOf(code, APFloat::Float8E4M3FN()), APFloat::IEEEhalf()));
      put(results.drop_front(index / 2), index % 2, 8, code);
    }
  });
}

Reference fp8Doubled() {
  return lanewise([](Dwords inputs, Dwords results, Random &random, E5m3Reading) {
    for (unsigned index = 0; index < 8; ++index) {
      unsigned code = between(random, 0x08, 0x7E);
      put(inputs, index, 8, code);
      results[index] = bitsOf(2 * valueOf(code, APFloat::Float8E4M3FN()), APFloat::IEEEsingle());
    }
  });
}

Reference matrixProduct(Wmma shape) {
  return [=](Random &random, E5m3Reading) {
    Case made;
    auto a = makeOperand(made, random, shape, shape.a, shape.rows, firstOfA, scalesOfA);
    auto b = makeOperand(made, random, shape, shape.b, 16, firstOfB, scalesOfB);
    const llvm::fltSemantics &format =
        shape.halfResult ? APFloat::IEEEhalf() : APFloat::IEEEsingle();
    for (unsigned row = 0; row < shape.rows; ++row) {
      for (unsigned column = 0; column < 16; ++column) {
        double c = between(random, 0, 64) - 32.0, sum = 0;
        for (unsigned k = 0; k < shape.k; ++k)
          sum += a[row][k] * b[column][k];
        unsigned lane = column + 16 * (row / 8 % 2), slot = row % 8 + 8 * (row / 16);
        unsigned width = APFloat::getSizeInBits(format);
        put(Dwords(made.inputs[lane]).drop_front(firstOfC), slot, width, bitsOf(c, format));
        put(made.results[lane], slot, width, bitsOf(c + shape.repeats * sum, format));
      }
    }
    return made;
  };
}

Reference inexactMatrices() {
  return lanewise([](Dwords inputs, Dwords, Random &random, E5m3Reading) {
    // Up to 30 with either sign, so that no sum leaves the range of f16.
    for (unsigned slot = 0; slot < 4 * firstOfC; ++slot)
      put(inputs, slot, 8, between(random, 0, 0x5F) | between(random, 0, 1) << 7);
    for (uint32_t &c : inputs.slice(firstOfC, 8))
      c = between(random, std::bit_cast<uint32_t>(1.0f), std::bit_cast<uint32_t>(256.0f));
  });
}

} // namespace restep::device::selftest
