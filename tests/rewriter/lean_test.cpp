// What the lean forms leave out, what the cautious ones add, and what both must guard.
#include "rewritten.h"

namespace restep::testing {
namespace {

using llvm::formatv;

const std::string expert = "s_setreg_imm32_b32 hwreg(26, 0, 2), 2\n",
                  laneAddress = "v_lshlrev_b32 v50, 2, v0\n s_wait_alu 0\n";

std::string wmma(unsigned result) {
  return formatv("v_wmma_f32_16x16x64_fp8_fp8 v[{0}:{1}], v[20:27], v[28:35], 0\n", result,
                 result + 7);
}

/// How often `text` occurs in the lean and in the cautious form, both of which must be right.
std::pair<size_t, size_t> countsOf(StringRef text, Case test) {
  test.shape.vgprs = std::max(test.shape.vgprs, 64U);
  const size_t lean = expectSameInBothLayouts(test).count(text);
  test.options.cautious = true;
  return {lean, expectSameInBothLayouts(test).count(text)};
}

using Counts = std::pair<size_t, size_t>;

TEST(Lean, ASplitGetsNoWait) {
  EXPECT_EQ(countsOf("s_wait_dscnt 0x0", {laneAddress + R"(
    ds_load_2addr_b32 v[2:3], v50 offset1:1
    ds_load_b32 v4, v50
    s_wait_dscnt 1
  )" + keepVgprs(2, 4)}),
            Counts(0, 1));
}

TEST(Lean, AClauseStaysUnlessItHoldsAnEdit) {
  const std::string loads = "s_clause 1\n global_load_b32 v2, v50, s[4:5]\n";
  EXPECT_EQ(countsOf("s_clause", {laneAddress + R"(
    s_load_b64 s[4:5], s[0:1], 0
    s_mov_b32 m0, 1
    s_wait_kmcnt 0
  )" + loads + "global_load_b32 v3, v50, s[4:5]\n" +
                                      loads + "global_load_b32 v4, v50, s[4:5]\n" + loads +
                                      "cluster_load_b32 v5, v50, s[4:5]\n" + "s_wait_loadcnt 0\n" +
                                      keepVgprs(2, 6),
                                  {.buffers = 1}}),
            Counts(1, 0))
      << "the first holds the wave's first access, and the last an edit";
}

TEST(Lean, AKernelsFirstInstructionMayWriteMode) {
  const std::string write = "1: s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1\n";
  auto isSafe = [](const std::string &body, bool cautious) {
    return must(rewrite::checkObject(assembleKernel(body), {.cautious = cautious})).safe();
  };
  EXPECT_TRUE(isSafe(write, false));
  EXPECT_FALSE(isSafe(write, true));
  EXPECT_FALSE(isSafe(write + "s_cbranch_execz 1b", false));
}

Case tensorLoop(const std::string &alsoInTheLoop) {
  Case test{formatv(R"(
    s_mov_b32 s4, s20
    s_mov_b32 s21, 3
 1: tensor_load_to_lds s[12:15], s[4:11]
    tensor_load_to_lds s[12:15], s[4:11]
    {0}
    s_sub_co_i32 s21, s21, 1
    s_cmp_lg_u32 s21, 0
    s_cbranch_scc1 1b
    s_wait_tensorcnt 0
  )",
                    alsoInTheLoop)
                .str() +
            keep({"v2"})};
  test.prepare = [](emulator::Wave &wave) {
    std::fill_n(&wave.sgprs[4], 12, 0), wave.sgprs[20] = 0x10003;
  };
  return test;
}

TEST(Lean, AMaskThatOnlyTensorLoadsSeeIsClearedOnce) {
  EXPECT_EQ(countsOf("s_pack_hh", tensorLoop("")), Counts(1, 2));
  EXPECT_EQ(countsOf("s_pack_hh", tensorLoop("v_mov_b32 v2, s4")), Counts(2, 2));
  EXPECT_EQ(countsOf("sa_sdst(0)  ", tensorLoop("")), Counts(0, 4));
}

TEST(Lean, AStoreOfAResultLetsLaterWmmasRunOn) {
  const std::string body =
      laneAddress + wmma(2) + wmma(10) +
      "v_mov_b32 v51, 0\n s_wait_alu depctr_va_vdst(2)\n ds_store_b32 v50, v2\n";
  EXPECT_EQ(countsOf("depctr_va_vdst(1)", {expert + body}), Counts(1, 0));
  EXPECT_TRUE(must(rewrite::checkObject(assembleCase({body, {.vgprs = 64}}), {})).safe());
}

TEST(BothForms, HoldBackALoadIntoARunningWmmasInputs) {
  for (const char *input : {"v20", "v35"}) {
    Case test{expert + laneAddress + wmma(2) +
                  formatv("v_nop\n ds_load_b32 {0}, v50\n s_wait_dscnt 0\n", input).str(),
              {.vgprs = 64}};
    EXPECT_EQ(runPatterned(assembleCase(test), test, emulator::Stepping::a0).rule(),
              "wmma-completion");
    EXPECT_EQ(countsOf("depctr_va_vdst(0)  ", test), Counts(1, 1));
  }
}

TEST(BothForms, KeepAPermutesFollowerSafe) {
  Case test{"v_perm_pk16_b4_u4 v[2:3], v4, v5, v[6:7]\n v_cvt_f32_fp8 v8, v9 clamp"};
  ByteVector input = assembleCase(test);
  for (Layout layout : {Layout::relocate, Layout::preserve}) {
    ByteVector output = must(rewrite::rewriteObject(input, {layout})).output.value().toBytes();
    EXPECT_THAT(disassemble(output), ::testing::ContainsRegex("v_perm_pk16[^\n]*\n\\s*v_nop"));
  }
}

TEST(Lean, ARunOfSitesSharesOneSpillRatherThanCostAWave) {
  std::string sites;
  for (unsigned index = 1; index < 5; ++index)
    sites += formatv("v_cvt_f32_fp8 v{0}, v{0} clamp\n", index);
  for (unsigned index = 2; index < 256; ++index)
    sites += formatv("v_xor_b32 v1, v{0}, v1\n", index);
  Case test{"s_load_b64 s[4:5], s[0:1], 0\n s_wait_kmcnt 0\n" + sites +
                "global_store_b32 v0, v1, s[4:5] scale_offset",
            {.vgprs = 256, .buffers = 1}};
  // With all of LDS, as other cases have it, the VGPRs would not be what limits the waves.
  const ByteVector input = assembleKernel(test.body, test.shape);
  Outcomes lean = expectSameObject(input, test);
  EXPECT_EQ(lean.cost().waves.after, 4U);
  EXPECT_EQ(lean.count("scratch_store"), 1U);
  test.options.cautious = true;
  EXPECT_EQ(expectSameObject(input, test).cost().waves.after, 3U);
}

} // namespace
} // namespace restep::testing
