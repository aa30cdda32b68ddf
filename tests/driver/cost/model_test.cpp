// The model, held against llvm-mca where the two describe the same thing.
#include "driver/cost/model.h"
#include "formats/elf/code_object.h"
#include "harness/toolchain.h"

#include <gmock/gmock.h>
#include <llvm/ADT/StringExtras.h>

#include <random>

namespace restep::cost {
namespace {

using namespace restep::testing;

ByteVector codeOf(const std::string &source) {
  ByteVector file = assembleObject(source);
  object::CodeObject object = must(object::CodeObject::parse(file));
  return std::ranges::find(object.sections, ".text", &object::Section::name)->bytes.vec();
}

Cycles cyclesOf(const std::string &source) {
  Steps steps;
  return LoopModel({codeOf(source)}, steps).cycles();
}

std::string mca(const std::string &source, unsigned iterations) {
  TempDir folder;
  return outputOf({llvmTool("llvm-mca"), "-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx1250",
                   "-iterations=" + std::to_string(iterations), folder.write("in.s", source)});
}

TEST(Timings, AreThoseOfLlvm) {
  std::string source = R"(
    v_wmma_i32_16x16x64_iu8 v[8:15], v[16:23], v[24:31], v[8:15]
    v_wmma_f32_16x16x4_f32 v[8:15], v[16:17], v[24:25], 0
    v_wmma_f32_16x16x32_f16 v[8:15], v[16:23], v[24:31], 0
    v_swmmac_f32_16x16x64_f16 v[8:15], v[16:23], v[24:39], v40
    v_rcp_f64 v[0:1], v[2:3]
    v_exp_f32 v0, v1
    v_ldexp_f32 v0, v1, v2
    v_fma_f64 v[0:1], v[2:3], v[4:5], v[6:7]
    v_mul_lo_u32 v0, v1, v2
    v_mad_nc_u64_u32 v[0:1], v2, v3, v[4:5]
    s_load_b32 s0, s[2:3], 0
    global_load_b32 v0, v[2:3], off
    tensor_load_to_lds s[0:3], s[4:11]
    s_branch 0
    s_add_co_u32 s0, s1, s2)";
  std::string report = mca(source, 1);
  StringRef rows = StringRef(report).split("Instructions:\n").second;
  Steps steps;
  std::set<const Timing *> seen;
  for (const Step *step : steps.allIn(codeOf(source))) {
    StringRef row;
    std::tie(row, rows) = rows.split('\n');
    EXPECT_EQ(std::to_string(step->timing.onA0), llvm::getToken(llvm::getToken(row).second).first)
        << row.str();
    seen.insert(&step->timing);
  }
  for (const Timing &timing : allTimings())
    EXPECT_EQ(seen.contains(&timing), timing.source.starts_with("LLVM")) << timing.what.str();
}

TEST(Timings, AreThoseOfTheManual) {
  std::string manual = asText(readFile(sourcePath("docs/cost.md"))).str();
  for (const Timing &timing : allTimings())
    EXPECT_THAT(manual, ::testing::HasSubstr(llvm::formatv("| {0} | {1} | {2} | {3} |", timing.what,
                                                           timing.onB0, timing.onA0, timing.source)
                                                 .str()));
}

// llvm-mca knows nothing of counters, and holds a quick result back behind a slow one. So it
// applies only to arithmetic of one latency.
TEST(Model, AgreesWithLlvmMcaOnArithmetic) {
  constexpr const char *kinds[][2] = {
      {"v_add_f32 v{0}, v{1}, v{2}", "v_fma_f32 v{0}, v{1}, v{2}, v{0}"},
      {"v_mul_lo_u32 v{0}, v{1}, v{2}", "v_mul_hi_u32 v{0}, s{1}, v{2}"},
      {"v_exp_f32 v{0}, v{1} ; {2}", "v_rcp_f32 v{0}, v{1} ; {2}"},
      {"s_mul_i32 s{0}, s{1}, s{2}", "s_mov_b32 s{0}, s{1} ; {2}"}};
  for (unsigned seed = 0; seed < 8; ++seed) {
    std::mt19937 random(seed);
    std::string source;
    for (unsigned index = 0; index < 40; ++index)
      source += llvm::formatv(kinds[seed % std::size(kinds)][random() % 2], index % 12,
                              random() % 12, random() % 12)
                    .str() +
                "\n";
    double theirs =
        std::stod(StringRef(mca(source, 200)).split("Total Cycles:").second.str()) / 200;
    EXPECT_NEAR(cyclesOf(source).b0, theirs, theirs * 0.05) << source;
  }
}

TEST(Model, StallsAtAWaitForAsLongAsItsOperationTakes) {
  std::string load = "ds_load_b32 v1, v0\n";
  EXPECT_EQ(cyclesOf(load + "s_wait_dscnt 0").b0, 57);
  EXPECT_LT(cyclesOf(load + "s_wait_dscnt 1").b0, 30);
  EXPECT_EQ(cyclesOf(load + "s_wait_loadcnt 0").b0, 2);

  std::string matrix = "v_wmma_f32_16x16x64_fp8_fp8 v[8:15], v[16:23], v[24:31], v[8:15]\n";
  EXPECT_EQ(cyclesOf(matrix).b0, 4);
  EXPECT_EQ(cyclesOf(matrix + "v_nop\n v_nop\n v_nop").rewritten, 8);
  EXPECT_EQ(cyclesOf(matrix + "s_wait_alu depctr_va_vdst(0)").rewritten, 8 + matrixWriteBack + 1);
}

} // namespace
} // namespace restep::cost
