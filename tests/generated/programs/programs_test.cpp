// Compiles generated source, and runs the input on B0 against each layout's output on A0.
//
//   RESTEP_SEEDS, RESTEP_FIRST_SEED   how many programs, and where to start
//   RESTEP_JOBS                       how many at a time; by default, one for each core
//   RESTEP_EXECUTABLE                 another restep than this build's
//   RESTEP_KEEP                       where the source, commands and objects of a failure go
//   RESTEP_INPUTS                     keeps compiled inputs, since compiling takes most of the time
#include "harness/process.h"
#include "support/parallel.h"
#include "trial.h"

#include <gtest/gtest.h>

#include <iostream>
#include <mutex>

namespace restep::testing {
namespace {

std::string setting(const char *name, const std::string &otherwise) {
  const char *text = std::getenv(name);
  return text ? text : otherwise;
}

constexpr std::array incidentNames = {"unusable input", "wrong output",  "refused",
                                      "lost relocate",  "lost preserve", "false differs",
                                      "undecided"};

TEST(GeneratedPrograms, StoreTheSameOnceRewritten) {
  unsigned count = std::stoul(setting("RESTEP_SEEDS", "40"));
  unsigned first = std::stoul(setting("RESTEP_FIRST_SEED", "0"));
  TrialSettings settings{.restep = setting("RESTEP_EXECUTABLE", buildPath("bin/restep")),
                         .keepIn = setting("RESTEP_KEEP", buildPath("failed-programs")),
                         .cache = setting("RESTEP_INPUTS", "")};
  settings.help = outputOf({settings.restep, "rewrite", "--help"});

  std::array<unsigned, incidentNames.size()> programsWith{};
  std::mutex mutex;
  parallelDo(count, std::stoul(setting("RESTEP_JOBS", "0")), [&](size_t index, unsigned) {
    std::vector<Incident> incidents = tryProgram(first + index, settings);
    std::scoped_lock lock(mutex);
    for (const Incident &incident : incidents)
      std::cout << "seed " << first + index << ": " << incidentNames[incident.kind] << ": "
                << incident.cause << "\n"
                << std::flush;
    for (auto [kind, programs] : llvm::enumerate(programsWith))
      programs +=
          llvm::is_contained(llvm::map_range(incidents, std::mem_fn(&Incident::kind)), kind);
  });

  std::cout << "Of " << count << " programs (see " << settings.keepIn << "):\n";
  for (auto [name, programs] : llvm::zip(incidentNames, programsWith))
    std::cout << llvm::formatv("{0,6} {1}\n", programs, name).str();
  auto percent = [&](unsigned share) { return count * share / 100; };
  EXPECT_EQ(programsWith[Incident::wrongOutput], 0u);
  EXPECT_EQ(programsWith[Incident::falseDiffers], 0u);
  EXPECT_LE(programsWith[Incident::refused] + programsWith[Incident::lostRelocate], percent(1));
  EXPECT_LE(programsWith[Incident::lostPreserve], percent(2));
  EXPECT_LE(programsWith[Incident::undecided], percent(1));
  EXPECT_LE(programsWith[Incident::unusable], percent(4));
}

} // namespace
} // namespace restep::testing
