// The rewriter, the verifier and the emulator, each held against the other two.
//
// RESTEP_SEEDS sets how many kernels each test generates, and RESTEP_FIRST_SEED where it starts.
#include "checker/solver/z3_solver.h"
#include "checker/verify/verify.h"
#include "harness/toolchain.h"
#include "mutants.h"
#include "rewriter/rewrite.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <numeric>
#include <set>

namespace restep::testing {
namespace {

using emulator::Stepping;
using rewrite::Layout;

unsigned setting(const char *name, unsigned otherwise) {
  const char *text = std::getenv(name);
  return text ? std::stoul(text) : otherwise;
}

std::vector<unsigned> seeds(unsigned count) {
  std::vector<unsigned> all(setting("RESTEP_SEEDS", count));
  std::iota(all.begin(), all.end(), setting("RESTEP_FIRST_SEED", 0));
  return all;
}

/// Each option comes up with a period of its own.
rewrite::Options optionsFor(unsigned seed, Layout layout) {
  rewrite::Options options{.layout = layout};
  options.e5m3 = seed % 3 == 1 ? E5m3Reading::clamp : E5m3Reading::magnitude;
  options.rules.set(rules::Rule::entryPrologue, seed % 5 == 2 || seed % 7 == 3);
  options.checksInvariants = true;
  return options;
}

/// Nothing if it is refused.
std::optional<ByteVector> rewritten(Bytes input, const rewrite::Options &options) {
  Expected<rewrite::Rewritten> result = rewrite::rewriteObject(input, options);
  if (result)
    return result->output ? result->output->toBytes() : input.vec();
  Failure failure = takeFailure(result.takeError());
  EXPECT_EQ(failure.status, Status::refused) << failure.message();
  std::cout << "refused: " << failure.message() << "\n";
  return std::nullopt;
}

std::string findingsOf(Bytes input, Bytes output, E5m3Reading e5m3 = E5m3Reading::magnitude) {
  std::string text;
  for (const verify::Finding &finding :
       must(verify::verifyObject(input, output, {.e5m3 = e5m3, .pinsEntries = true})).findings)
    text += finding.message() + "\n";
  return text;
}

/// How running `object` differs from the run `expected`, or nothing.
std::string differenceFrom(const Emulation &expected, Bytes object, emulator::Machine machine) {
  Emulation found = runGenerated(object, machine);
  if (found.fault)
    return found.error();
  if (found.buffers != expected.buffers)
    return "it stores other values";
  return found.lds == expected.lds ? "" : "it leaves other values in LDS";
}

TEST(GeneratedKernels, ComputeTheSameOnceRewritten) {
  unsigned attempts = 0, refusals = 0;
  for (unsigned seed : seeds(32)) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    ByteVector relocatable = assembleObject(generateKernel(seed)), input = link({relocatable});
    E5m3Reading e5m3 = optionsFor(seed, {}).e5m3;
    Emulation expected = runGenerated(input, {Stepping::b0, e5m3});
    ASSERT_EQ(expected.error(), "");

    auto check = [&](Bytes before, Layout layout, bool needsLinking) {
      SCOPED_TRACE(layout == Layout::relocate ? "relocate" : "preserve");
      SCOPED_TRACE(needsLinking ? "relocatable" : "linked");
      ++attempts;
      std::optional<ByteVector> output = rewritten(before, optionsFor(seed, layout));
      if (!output)
        return void(++refusals);
      EXPECT_EQ(findingsOf(before, *output, e5m3), "");
      EXPECT_TRUE(rewritten(*output, optionsFor(seed, layout)) == output)
          << "a second pass changes it";
      ByteVector linked = needsLinking ? link({*output}) : *output;
      EXPECT_EQ(differenceFrom(expected, linked, {Stepping::a0, e5m3}), "");
      EXPECT_EQ(differenceFrom(expected, linked, {Stepping::b0, e5m3}), "");
    };
    check(input, Layout::relocate, false);
    check(input, Layout::preserve, false);
    check(relocatable, seed % 2 ? Layout::preserve : Layout::relocate, true);
  }
  std::cout << attempts << " rewrites, " << refusals << " refused\n";
  // Each is a function of a relocatable object with every register live, and no stack.
  EXPECT_LE(refusals, attempts / 16);
}

/// Counts mutants by kind, and prints a table at the end.
class Tally {
public:
  ~Tally() {
    for (const auto &[kind, count] : counts)
      std::cout << llvm::formatv("{0,-20} {1,6} made {2,6} caught\n", kind, count.made,
                                 count.caught)
                       .str();
  }

  /// Whether the verifier passes it. Then it must be proved as far as its `original` is, and not
  /// have slipped through a test.
  bool survives(Bytes input, Bytes original, const Mutant &mutant) {
    auto resultOf = [&](Bytes output, const verify::Solver *solver) {
      return must(verify::verifyObject(input, output, {.solver = solver, .pinsEntries = true}));
    };
    verify::Result result = resultOf(mutant.bytes, nullptr);
    if (result.verdict == verify::Verdict::same && result.tested)
      result = resultOf(mutant.bytes, &verify::z3Solver());
    bool same = result.verdict == verify::Verdict::same;
    if (same && result.tested)
      EXPECT_LE(result.tested, resultOf(original, &verify::z3Solver()).tested)
          << mutant.description;
    for (const std::string &kind : {mutant.kind, std::string("all")}) {
      ++counts[kind].made;
      counts[kind].caught += !same;
    }
    return same;
  }

  struct Count {
    unsigned made = 0, caught = 0;
  };
  std::map<std::string, Count> counts;
};

TEST(Mutants, AreCaughtOrProvedEquivalent) {
  Tally tally;
  for (unsigned seed : seeds(10)) {
    ByteVector input = assemble(generateKernel(seed));
    std::optional<ByteVector> output =
        rewritten(input, {seed % 2 ? Layout::preserve : Layout::relocate});
    if (!output)
      continue;
    // Or every mutant would count as caught.
    ASSERT_EQ(findingsOf(input, *output), "") << "seed " << seed;
    Emulation expected = runGenerated(input, {Stepping::b0});
    Random random(seed);
    for (const Mutant &mutant : mutate(input, *output, 14, random))
      if (tally.survives(input, *output, mutant))
        EXPECT_EQ(differenceFrom(expected, mutant.bytes, {Stepping::a0}), "")
            << "seed " << seed << ", " << mutant.kind << ": " << mutant.description;
  }
  // The rest are harmless, as a wait that was not needed is. These kinds never are.
  for (const char *kind : {"address", "bank", "count too low", "offset", "relocation"})
    EXPECT_EQ(tally.counts[kind].caught, tally.counts[kind].made) << kind;
  EXPECT_GE(tally.counts["all"].caught, tally.counts["all"].made * 8 / 10);
}

/// These cannot be run without their hosts. So survivors are listed, and none may be of a kind that
/// always changes what the code does.
TEST(Mutants, DISABLED_OfRealObjectsAreCaught) {
  const char *folder = std::getenv("CORPUS");
  ASSERT_TRUE(folder) << "`make test-corpus` runs this";
  constexpr uintmax_t largest = 256 << 10;
  std::set<std::filesystem::path> paths;
  for (const auto &entry : std::filesystem::recursive_directory_iterator(folder))
    if (entry.path().extension() == ".co" && entry.file_size() <= largest)
      paths.insert(entry.path());
  Tally tally;
  Random random(0);
  for (const std::filesystem::path &path : paths) {
    ByteVector input = readFile(path);
    std::optional<ByteVector> output =
        rewritten(input, {random.pick({Layout::relocate, Layout::preserve})});
    if (!output)
      continue;
    ASSERT_EQ(findingsOf(input, *output), "") << path;
    for (const Mutant &mutant : mutate(input, *output, 10, random)) {
      if (!tally.survives(input, *output, mutant))
        continue;
      std::cout << "survived: " << path.filename() << ", " << mutant.kind << ": "
                << mutant.description << "\n";
      EXPECT_NE(mutant.kind, "count too low");
    }
  }
}

} // namespace
} // namespace restep::testing
