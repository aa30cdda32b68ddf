// The note in which a rewritten object says how it was made.
//
// It is an ELF note of the owner "restep", in a section of its own that is not loaded. Its contents
// are JSON. An object has one for each time that it was rewritten, and a linker joins those of its
// inputs.
#pragma once

#include "support/bytes.h"

#include <string>

namespace restep::object {

inline constexpr StringRef provenanceSection = ".note.restep";

/// The number of the set of rules. Raise it when a rule is added, or its trigger or action changes.
inline constexpr unsigned currentRuleSet = 2;
/// Earlier sets had a fault, so what they made should be made again. Set 1 wrote no note.
inline constexpr unsigned oldestSoundRuleSet = 2;

struct Provenance {
  bool isOutdated() const { return ruleSet < oldestSoundRuleSet; }

  std::string version;
  unsigned ruleSet = 0;
  std::string options;   ///< As on the command line.
  std::string inputHash; ///< "xxh128:" and 32 hexadecimal digits.
};

/// Oldest first. It reads only the section headers and the notes, and passes over a damaged one.
std::vector<Provenance> readProvenance(Bytes object);

} // namespace restep::object
