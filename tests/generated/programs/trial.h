// One generated program, from source to the comparison of what it stores before and after.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace restep::testing {

/// Something that went otherwise than it should.
struct Incident {
  enum Kind : uint8_t {
    unusable, ///< LLVM cannot compile the program, or what it makes is wrong on B0.
    wrongOutput,
    refused, ///< In both layouts.
    lostRelocate,
    lostPreserve,
    falseDiffers, ///< The verifier's verdict on an output that stores the right values.
    undecided,
  };

  Kind kind;
  std::string cause;
};

struct TrialSettings {
  std::string restep;
  /// Its `rewrite --help`, since a released version lacks some flags.
  std::string help;
  /// A program with an incident leaves its files in a folder below this, named by its seed.
  std::string keepIn;
  /// If not empty, a folder that keeps compiled inputs for later runs.
  std::string cache;
};

std::vector<Incident> tryProgram(unsigned seed, const TrialSettings &settings);

} // namespace restep::testing
