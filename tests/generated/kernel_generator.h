// Seeded kernels that mix the sites of every rule with loops, calls and register pressure.
#pragma once

#include "harness/emulate.h"

#include <random>

namespace restep::testing {

/// The same numbers on every platform, which the standard distributions do not promise.
class Random {
public:
  explicit Random(uint64_t seed) : engine(seed) {}
  unsigned below(size_t limit) { return engine() % limit; }
  bool oneIn(unsigned count) { return below(count) == 0; }
  template <typename T> T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }

private:
  std::mt19937_64 engine;
};

/// Assembly for a kernel `k` that is free of hazards on B0, and stores all that it computed.
std::string generateKernel(uint64_t seed);

/// Runs a generated kernel.
Emulation runGenerated(Bytes object, emulator::Machine machine);

} // namespace restep::testing
