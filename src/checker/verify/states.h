// Starting states for trying a replacement: seeded, and aimed at where its site can go wrong.
#pragma once

#include "checker/verify/registers.h"

#include <map>

namespace restep::verify {

/// An instruction, with the mode in which it runs.
struct Step {
  const Decoded *instruction = nullptr;
  Mode mode;
};

class States {
public:
  /// `original` is the input's code, which decides what each register's values stand for.
  States(ArrayRef<Step> original, Mode start);

  unsigned count() const { return stateCount; }
  /// Sets everything but the VGPRs.
  void fillScalars(unsigned state, emulator::Wave &wave) const;
  emulator::Lanes lanesOf(unsigned state, Register name) const;

private:
  enum class Meaning : uint8_t { bits, ldsAddress, factor, addend, scale, real, seed, codes };
  void learn(const Step &step);
  uint32_t valueOf(unsigned state, Register name, unsigned lane) const;

  std::map<Register, Meaning> meanings;
  Mode start;
  unsigned stateCount = 12;
  bool needsAllLanes = false;
};

} // namespace restep::verify
