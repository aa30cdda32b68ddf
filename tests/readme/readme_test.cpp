// The README's commands, run as it shows them.
#include "harness/process.h"

#include <gtest/gtest.h>

namespace restep::testing {
namespace {

TEST(Readme, ItsCommandsPrintWhatItShows) {
  TempDir demo;
  outputOf({sourcePath("examples/demo"), buildPath("bin/restep"), demo.path()});

  ByteVector readme = readFile(sourcePath("README.md"));
  StringRef console = asText(readme).split("```console\n$ ").second.split("```").first;
  llvm::SmallVector<StringRef> steps;
  console.split(steps, "\n$ ");
  ASSERT_GE(steps.size(), 3U);
  for (StringRef step : steps) {
    auto [command, shown] = step.split('\n');
    Outcome outcome = run({"bash", "-c", R"(cd "$0" && PATH=$1:$PATH && eval "$2" 2>&1)",
                           demo.path(), buildPath("bin"), command.str()});
    EXPECT_EQ(StringRef(outcome.out).trim().str(), shown.trim().str()) << command.str();
  }
}

} // namespace
} // namespace restep::testing
