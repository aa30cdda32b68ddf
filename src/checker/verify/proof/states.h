// Starting states for trying a replacement: seeded, and aimed at where its site can go wrong.
#pragma once

#include "checker/emulator/wave.h"
#include "checker/verify/proof/trial.h"

namespace restep::verify {

class States {
public:
  /// The original decides what each register's values stand for.
  explicit States(const Trial &trial);

  unsigned count() const { return aimedCount + (constants.empty() ? 0 : constantCount); }
  /// Sets everything but the VGPRs.
  void fillScalars(unsigned state, emulator::Wave &wave) const;
  emulator::Lanes lanesOf(unsigned state, Register name) const;
  /// What memory holds, at an address that is a multiple of 4.
  uint32_t dwordAt(unsigned state, uint64_t address) const;

private:
  enum class Meaning : uint8_t { bits, ldsAddress, factor, addend, scale, real, seed, codes };
  void learn(const Instruction &instruction, Mode mode);
  std::optional<uint32_t> constantFor(unsigned state, uint32_t choice) const;
  uint32_t valueOf(unsigned state, Register name, unsigned lane) const;

  std::map<Register, Meaning> meanings;
  Mode start;
  /// Those that only the replacement names. The last few states are made of them.
  std::vector<uint32_t> constants;
  static constexpr unsigned constantCount = 6;
  unsigned aimedCount = 12;
  bool needsAllLanes;
};

} // namespace restep::verify
