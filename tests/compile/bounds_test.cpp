#include "compile/build.h"

#include <llvm/ADT/StringExtras.h>

#include <random>

namespace restep::testing {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

const std::string waves = "amdgpu-waves-per-eu", groupSize = "amdgpu-flat-work-group-size";
const Words unoptimised{"-O0", "--emit", "llvm"};

/// The value of `attribute` for each function that `ir` defines, or "default".
std::map<std::string, std::string> attributesOf(StringRef ir, const std::string &attribute) {
  std::map<std::string, std::string> values;
  for (StringRef line : llvm::split(ir, '\n')) {
    if (!line.starts_with("define "))
      continue;
    std::string group = "\nattributes #" + line.split(" #").second.split(' ').first.str() + " ";
    StringRef attributes = ir.split(group).second.split('\n').first;
    StringRef value = attributes.split(attribute + "\"=\"").second.split('"').first;
    values[line.split('@').second.split('(').first.str()] = value.empty() ? "default" : value;
  }
  return values;
}

TEST(Bounds, GiveTheExpectedAnswers) {
  std::string source = textOf(casePath("waves-per-eu.ll"));
  std::map<std::string, std::string> expected;
  for (StringRef line : llvm::split(source, '\n'))
    if (line.consume_front("; expect "))
      expected[line.split(' ').first.str()] = line.split(' ').second;
  ASSERT_EQ(expected.size(), 35U);
  for (const char *gpu : {"gfx900", "gfx1250"})
    EXPECT_EQ(attributesOf(build(casePath("waves-per-eu.ll"), gpu, unoptimised), waves), expected);
}

/// Many small call graphs in one module, with cycles, mistyped calls, escapes and invalid ranges.
std::string randomGraphs(unsigned seed) {
  std::mt19937 random(seed);
  auto oneIn = [&](unsigned count) { return random() % count == 0; };
  auto range = [&](const std::string &attribute, std::vector<unsigned> ends) {
    unsigned low = ends[random() % ends.size()], high = ends[random() % ends.size()];
    return llvm::formatv(R"( "{0}"="{1},{2}")", attribute, std::min(low, high), std::max(low, high))
        .str();
  };

  constexpr unsigned graphs = 60, size = 10, kernels = 3;
  std::string ir =
      "target triple = \"amdgcn-amd-amdhsa\"\n@escaped = addrspace(1) global ptr null\n";
  for (unsigned node = 0; node < graphs * size; ++node) {
    auto callee = [&] { return node / size * size + kernels + random() % (size - kernels); };
    bool isKernel = node % size < kernels;
    ir += llvm::formatv("define {0} void @f{1}()",
                        isKernel    ? "amdgpu_kernel"
                        : oneIn(12) ? ""
                                    : "internal",
                        node);
    if (isKernel != oneIn(7))
      ir +=
          oneIn(8) ? " \"" + waves + "\"=\"4\"" : range(waves, {0, 1, 1, 2, 3, 5, 8, 10, 10, 123});
    if (isKernel != oneIn(7))
      ir += range(groupSize, {1, 1, 32, 64, 128, 256, 1024, 2000});
    ir += " {\n";
    for (unsigned calls = random() % 3; calls > 0; --calls)
      ir += llvm::formatv("  call {0} @f{1}()\n", oneIn(8) ? "float" : "void", callee());
    if (oneIn(25))
      ir += llvm::formatv("  store volatile ptr @f{0}, ptr addrspace(1) @escaped\n", callee());
    ir += "  ret void\n}\n";
  }
  return ir;
}

TEST(Bounds, EqualThoseOfLlvmsAttributor) {
  TempDir folder;
  for (auto [seed, gpu] : {std::pair{1, "gfx900"}, {2, "gfx1250"}, {3, "gfx1010"}}) {
    std::string source = folder.write("graphs.ll", randomGraphs(seed));
    std::string ours = build(source, gpu, unoptimised);
    std::string theirs = outputOf(
        {llvmTool("opt"), "-S", std::string("-mcpu=") + gpu, "-passes=amdgpu-attributor", source});
    for (const std::string &attribute : {waves, groupSize}) {
      auto values = attributesOf(ours, attribute), reference = attributesOf(theirs, attribute);
      EXPECT_GT(reference.size(), 300U); // The attributor deletes functions that nothing calls.
      for (const auto &[function, value] : reference) {
        // Where clamping leaves an empty range, LLVM writes it, and we leave the text as it was.
        auto [low, high] = StringRef(value).split(',');
        if (!high.empty() && std::stoi(low.str()) > std::stoi(high.str()))
          continue;
        EXPECT_EQ(values[function], value) << function << " " << attribute << " on " << gpu;
      }
    }
  }
}

TEST(Bounds, WarnAboutRangesThatWillNotHold) {
  TempDir folder;
  auto warningFor = [&](const std::string &range, const std::string &group,
                        const std::string &body = "") {
    std::string source = folder.write(
        "k.ll",
        llvm::formatv(
            "@lds = addrspace(3) global [32768 x i8] poison\n"
            "define amdgpu_kernel void @k() \"{0}\"=\"{1}\" \"{2}\"=\"{3}\" {{\n{4}\nret void\n}",
            waves, range, groupSize, group, body)
            .str());
    Outcome outcome = tryBuild(source, "gfx942", unoptimised);
    EXPECT_EQ(attributesOf(outcome.out, waves)["k"], range);
    return outcome.err;
  };
  EXPECT_EQ(warningFor("2,8", "1,256"), "");
  EXPECT_THAT(warningFor("9,10", "1,256"),
              ContainsRegex("k.ll: warning: k: .*9,10. is invalid: this GPU allows 1,8"));
  EXPECT_THAT(warningFor("4,2", "1,256"), HasSubstr("its minimum exceeds its maximum"));
  EXPECT_THAT(warningFor("2,8", "256,64"), ContainsRegex("256,64. is invalid"));
  EXPECT_THAT(warningFor("1,2", "1,1024"),
              HasSubstr("ignored in favour of 4,8: a workgroup of 1024"));
  EXPECT_THAT(warningFor("8,8", "256,256", "store i8 0, ptr addrspace(3) @lds"),
              HasSubstr("32768 bytes of LDS reach only 2"));
}

TEST(Bounds, ExplainNamesTheCallers) {
  std::string text =
      tryBuild(casePath("waves-per-eu.ll"), "gfx1250", unoptimised + Words{"--explain"}).err;
  EXPECT_THAT(text, HasSubstr("default_to_1_4: waves 1,4 (from kernel_1_4)"));
  EXPECT_THAT(text, HasSubstr("default_captured_address: waves unbounded (its address is taken)"));
}

/// A callee with `floats` values alive at once, for two kernels with the given wave ranges.
std::string sharedCallee(unsigned floats, const std::string &linkage, const std::string &first,
                         const std::string &second) {
  std::string ir = "define " + linkage + " void @callee(ptr addrspace(1) %p) noinline {\n";
  for (unsigned index = 0; index < floats; ++index)
    ir += llvm::formatv("%v{0} = load volatile float, ptr addrspace(1) %p\n", index);
  for (unsigned index = 0; index < floats; ++index)
    ir += llvm::formatv("store volatile float %v{0}, ptr addrspace(1) %p\n", index);
  ir += "ret void\n}\n";
  for (auto [name, range] : {std::pair{"first", first}, {"second", second}})
    ir += llvm::formatv(
        "define amdgpu_kernel void @{0}(ptr addrspace(1) %p) \"{1}\"=\"256,256\" {2} {{\n"
        "call void @callee(ptr addrspace(1) %p)\nret void\n}\n",
        name, groupSize, range.empty() ? "" : llvm::formatv(R"("{0}"="{1}")", waves, range).str());
  return ir;
}

TEST(Bounds, ASharedCalleeIsClonedWhereSharingCosts) {
  TempDir folder;
  auto compiled = [&](const std::string &ir, const std::string &level) {
    return kernelsOf(build(folder.write("k.ll", ir), "gfx1250", {level}));
  };
  for (const std::string &ir :
       {sharedCallee(96, "internal", "16,16", ""), sharedCallee(96, "", "16,16", "16,16")}) {
    EXPECT_LT(compiled(ir, "-O1")["first"].occupancy()->waves, 16U);
    EXPECT_EQ(compiled(ir, "-O2")["first"].occupancy()->waves, 16U);
  }
  std::string ir = sharedCallee(96, "internal", "16,16", "2,4");
  EXPECT_GT(compiled(ir, "-O1")["second"].scratchBytes, 0U);
  auto cloned = compiled(ir, "-O2");
  EXPECT_EQ(cloned["second"].scratchBytes, 0U);
  EXPECT_EQ(cloned["first"].occupancy()->waves, 16U);

  std::string small = folder.write("small.ll", sharedCallee(4, "internal", "16,16", "2,4"));
  EXPECT_THAT(build(small, "gfx1250", {"--emit", "llvm"}), Not(HasSubstr("@callee.")));
}

} // namespace
} // namespace restep::testing
