// The pairs in cases/.
#include "checker/solver/z3_solver.h"
#include "pairs.h"

#include <filesystem>

namespace restep::verify {
namespace {

const std::string folder = sourcePath("tests/checker/verify/cases/");

TEST(Cases, GetTheVerdictInTheirNames) {
  unsigned count = 0;
  for (const auto &entry : std::filesystem::directory_iterator(folder)) {
    if (entry.path().extension() != ".s")
      continue;
    ++count;
    std::string source = asText(readFile(entry.path())).str(), name = entry.path().filename();
    ByteVector input = assemble(source), output = assemble(".set OUTPUT, 1\n" + source);
    for (const Solver *solver : {&z3Solver(), static_cast<const Solver *>(nullptr)})
      EXPECT_THAT(reportOf(input, output, {.solver = solver}),
                  StartsWith(name.starts_with("right") ? "same" : "differs"))
          << name;
  }
  EXPECT_EQ(count, 8u);
}

std::string reportOnOld(const std::string &name) {
  return reportOf(readFile(folder + "0.1.0/" + name + ".in"),
                  readFile(folder + "0.1.0/" + name + ".out"));
}

TEST(Cases, TheWrongOutputsOfTheFirstReleaseDiffer) {
  for (const char *name :
       {"callback-index", "unlaunchable", "ashr-pk", "other-section", "relative-vtable",
        "relative-table", "biased-pointer", "constant-jump-target"})
    EXPECT_THAT(reportOnOld(name), StartsWith("differs")) << name;
}

TEST(Cases, ItsRightOutputsAreTheSame) {
  for (const char *name : {"pointer-array", "replay", "permlane", "smovrels-callee",
                           "mode-from-register", "computed-run"})
    EXPECT_EQ(reportOnOld(name), "same") << name;
}

} // namespace
} // namespace restep::verify
