// What this machine would do with a gfx1250 program, learned from files alone.
//
// Nothing is loaded or run: this has to work where starting ROCr is what fails.
#pragma once

#include "support/bytes.h"
#include "support/error.h"

namespace restep::hook {

struct Gpu {
  unsigned node = 0;
  std::string processor;
  std::optional<unsigned> revision;
};

/// The GPUs in the kernel driver's topology, below the root of a sysfs.
std::vector<Gpu> findGpus(const std::string &sysfs);

/// The ROCr that the dynamic linker would find, or else the one of the ROCm installation.
std::optional<std::string> findRocr();

/// A library that ROCr would load, and that can change code objects.
struct Candidate {
  enum class Route { byName, toolsList, comgr };
  enum class Kind { missing, restep, foreign };

  Route route{};
  Kind kind = Kind::missing;
  std::string name;        ///< The path, or the name that was looked for.
  std::string blockedBy;   ///< Why the environment keeps it from working; empty if it does not.
  bool translates = false; ///< Unlike a profiler, say.
  /// ROCr has two routes and was told neither. Which it then takes was decided when it was built.
  bool mayBeDefault = false;

  bool isActive() const { return blockedBy.empty(); }
  bool mayBeActive() const { return isActive() || mayBeDefault; }
};

/// The names in HSA_TOOLS_LIB.
std::vector<std::string> listedTools();
/// Whether a tool library has the name of one of AMD's translators.
bool isNamedAsTranslator(StringRef path);

/// In the order in which ROCr loads them.
Expected<std::vector<Candidate>> findCandidates(const std::optional<std::string> &rocr);

} // namespace restep::hook
