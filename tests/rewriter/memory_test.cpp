// The memory, scalar and control rules, and the registers that they borrow.
#include "rewritten.h"

namespace restep::testing {
namespace {

using llvm::formatv;

const std::string laneAddress = "v_lshlrev_b32 v4, 3, v0\n";
const std::string storeByLane = "s_mov_b32 m0, 0x10100\n ds_store_addtid_b32 v1 offset:16\n";

TEST(PairedAccess, EveryFormAndOverlapComputesTheSame) {
  for (const char *site : {
           "ds_load_2addr_b32 v[2:3], v4 offset0:1 offset1:3",
           "ds_load_2addr_b32 v[4:5], v4 offset0:1 offset1:3",
           "ds_load_2addr_b64 v[2:5], v4 offset0:255",
           "ds_load_2addr_stride64_b64 v[4:7], v4 offset0:255 offset1:128",
           "ds_store_2addr_b32 v4, v2, v3 offset1:65",
           "ds_store_2addr_stride64_b32 v4, v2, v2 offset0:7 offset1:7",
           "ds_store_2addr_stride64_b64 v4, v[2:3], v[6:7] offset0:200 offset1:201",
           "ds_storexchg_2addr_rtn_b32 v[2:3], v4, v5, v2 offset1:100",
           "ds_storexchg_2addr_rtn_b32 v[2:3], v4, v3, v2 offset1:100",
           "ds_storexchg_2addr_rtn_b32 v[2:3], v4, v5, v5 offset0:2 offset1:2",
           "ds_storexchg_2addr_stride64_rtn_b64 v[4:7], v4, v[6:7], v[2:3] offset0:130 offset1:1",
       })
    expectSameInBothLayouts({laneAddress + site + "\n s_wait_dscnt 0\n" + keepVgprs(1, 8)});
}

TEST(PairedAccess, ALaterWaitCountStillHolds) {
  Outcomes outcomes = expectSame({laneAddress + R"(
    ds_load_2addr_b32 v[2:3], v4 offset1:1
    ds_load_2addr_b32 v[6:7], v4 offset1:2
    ds_load_b32 v5, v4
    s_wait_dscnt 1
    v_add_nc_u32 v1, v3, v7
    s_wait_dscnt 0
  )" + keepVgprs(1, 8)});
  EXPECT_EQ(outcomes.cost().instructions, 2);
}

TEST(PairedAccess, OperandsKeepTheirBanks) {
  expectSameInBothLayouts({laneAddress + R"(
    s_set_vgpr_msb 0x24
    ds_store_2addr_b32 v4, v2, v3 offset1:1
    s_set_vgpr_msb 0x2400
    ds_load_2addr_b64 v[254:257], v4 offset1:1
    s_wait_dscnt 0
  )" + keepVgprs(250, 260),
                           {.vgprs = 600}});
}

TEST(PairedAccess, IsRefusedOnlyForABankThatItNeeds) {
  std::string join =
      laneAddress + "s_cmp_eq_u32 s2, 0\n s_cbranch_scc1 1f\n s_set_vgpr_msb 0x10\n 1:\n";
  std::string end = "\n s_wait_dscnt 0\n s_set_vgpr_msb 0\n" + keepVgprs(1, 4);
  expectSame({join + "ds_load_2addr_b32 v[2:3], v4 offset1:1" + end, {.vgprs = 300}});
  EXPECT_THAT(refusalOf({join + "ds_store_2addr_b32 v4, v2, v3 offset1:1" + end, {.vgprs = 300}}),
              HasSubstr("differs between the paths"));
  EXPECT_THAT(refusalOf({"ds_store_2addr_b32 v4, v2, v3"}),
              HasSubstr("k+0x0: ds_store_2addr_b32: rule ds-2addr"));
}

TEST(LaneAddress, UsesTwentyBitsOfM0UnderAnyExecAndScheduling) {
  for (const char *setUp :
       {"", "s_mov_b32 exec_lo, 0xf0f0\n", "s_setreg_imm32_b32 hwreg(26, 0, 2), 2\n"})
    expectSameInBothLayouts({setUp + storeByLane +
                             "ds_load_addtid_b32 v2 offset:20\n s_wait_dscnt 0\n"
                             "s_mov_b32 exec_lo, -1\n" +
                             keepVgprs(1, 8)});
}

TEST(Multicast, MasksAreClearedAndRestored) {
  Case cluster{R"(
    s_load_b64 s[4:5], s[0:1], 0
    v_lshlrev_b32 v4, 2, v0
    s_mov_b32 m0, 0x10001
    s_wait_kmcnt 0
    cluster_load_b32 v2, v4, s[4:5]
    s_wait_loadcnt 0
    v_mov_b32 v3, m0
  )" + keepVgprs(2, 4),
               {.buffers = 1}};
  EXPECT_EQ(expectSameInBothLayouts(cluster).count("s_mov_b32 m0, 0 "), 1U);

  Case tensor{"tensor_load_to_lds s[12:15], s[4:11]\n s_wait_tensorcnt 0\n v_mov_b32 v2, s4\n" +
              keep({"v2"})};
  tensor.prepare = [](emulator::Wave &wave) {
    std::fill_n(&wave.sgprs[4], 12, 0), wave.sgprs[4] = 0x10003;
  };
  expectSameInBothLayouts(tensor);
  EXPECT_EQ(runPatterned(assembleCase(tensor), tensor, emulator::Stepping::a0).rule(),
            "tensor-mask");
}

TEST(Multicast, AGuardCountsOnlyIfNoBranchBypassesIt) {
  auto isSafe = [](const std::string &before) {
    return must(rewrite::checkObject(assembleCase({before + "1: cluster_load_b32 v2, v4, s[4:5]"}),
                                     {}))
        .safe();
  };
  EXPECT_TRUE(isSafe("s_mov_b32 m0, 0\n v_nop\n"));
  EXPECT_FALSE(isSafe("s_cbranch_scc1 1f\n s_mov_b32 m0, 0\n"));
  EXPECT_FALSE(isSafe("s_mov_b32 m0, 0\n s_mov_b32 m0, s3\n"));
}

TEST(ScratchBase, WideReadsUseTheLowOperand) {
  expectSameInBothLayouts({R"(
    s_mov_b64 s[4:5], src_flat_scratch_base_hi
    v_add_nc_u64 v[2:3], src_flat_scratch_base_lo, v[2:3]
    v_mov_b64 v[4:5], s[4:5]
  )" + keepVgprs(2, 6)});
  EXPECT_TRUE(
      must(rewrite::checkObject(assembleCase({"v_mov_b32 v1, src_flat_scratch_base_lo\n v_mov_b64 "
                                              "v[2:3], 230\n v_mov_b64 v[2:3], v[230:231]"}),
                                {}))
          .safe());
}

TEST(ScratchBase, TheLowOperandWaitsForAWriteOfS102) {
  const std::string read = "s_mov_b64 s[4:5], src_flat_scratch_base_hi\n";
  const KernelShape shape{.sgprs = 106};
  EXPECT_EQ(expectSameInBothLayouts({"s_mov_b32 s102, 1\n" + read, shape}).count("s_wait_alu"), 1U);
  EXPECT_EQ(expectSame({"s_mov_b32 s100, 1\n" + read, shape}).count("s_wait_alu"), 0U);
}

TEST(Control, AModeWriteGetsOnlyTheMissingNops) {
  const char *write = "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1\n";
  EXPECT_EQ(expectSameInBothLayouts({formatv("v_nop\n {0} s_nop 0\n {0}", write)}).count("v_nop"),
            4U);
  EXPECT_EQ(expectSame({formatv("s_branch 1f\n v_nop\n v_nop\n 1: {0}", write)}).count("v_nop"),
            4U);
}

TEST(Control, TheClusterBarrierIsRefusedOnlyIfSccIsRead) {
  EXPECT_EQ(refusalOf({"s_barrier_signal_isfirst -3\n s_barrier_wait -3"}), "");
  EXPECT_THAT(
      refusalOf({"s_barrier_signal_isfirst -3\n s_barrier_wait -3\n s_cselect_b32 s2, 1, 0"}),
      HasSubstr("barrier-isfirst"));
  EXPECT_THAT(refusalOf({"v_cvt_scale_pk8_f16_fp8 v[10:13], v[20:21], v8 scale_sel:8"}),
              HasSubstr("cvt-scale-block16"));
  EXPECT_THAT(refusalOf({"v_cvt_scale_pk8_f16_fp4 v[10:13], v20, v8 scale_sel:4"}),
              HasSubstr("cvt-scale-block16"));
  EXPECT_EQ(refusalOf({"v_cvt_scale_pk8_f16_fp8 v[10:13], v[20:21], v8 scale_sel:7"}), "");
  EXPECT_THAT(refusalOf({"s_add_pc_i64 s[2:3]"}), HasSubstr("add-pc"));
}

TEST(Control, OptionalRulesApplyWhenEnabled) {
  Case test{"s_sethalt 0\n s_get_barrier_state s2, -1\n" + growingSite + keepVgprs(2, 4)};
  EXPECT_EQ(must(rewrite::checkObject(assembleCase(test), {})).warnings.size(), 2U);
  test.body = "s_sethalt 0\n" + growingSite + keepVgprs(2, 4);
  test.options.rules.set(rules::Rule::sethalt);
  test.options.rules.set(rules::Rule::entryPrologue);
  Outcomes outcomes = expectSameInBothLayouts(test);
  EXPECT_EQ(outcomes.count("s_sethalt"), 0U);
  EXPECT_EQ(outcomes.count("global_prefetch_b8"), 1U);
  EXPECT_EQ(outcomes.cost().sgprs.after, 66U);
}

TEST(Control, APrologueLeavesAModeWritePadded) {
  rewrite::Options options;
  options.rules.set(rules::Rule::entryPrologue);
  ByteVector input =
      assembleKernel("v_nop\n v_nop\n s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1");
  for (Layout layout : {Layout::relocate, Layout::preserve}) {
    options.layout = layout;
    ByteVector output = must(rewrite::rewriteObject(input, options)).output->toBytes();
    EXPECT_TRUE(must(rewrite::checkObject(output, options)).safe());
  }
}

TEST(Control, ACompletionWaitLeavesAModeWritePadded) {
  Case test{"v_wmma_f32_16x16x64_fp8_fp8 v[2:9], v[10:17], v[18:25], 0\n v_nop\n v_nop\n"
            "s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1\n"};
  test.options.cautious = true;
  expectSameInBothLayouts(test);
}

TEST(Control, AnEndlessSleepIsDrainedOnlyWhenEnabled) {
  Case test{growingSite + "s_monitor_sleep 0x8000\n s_monitor_sleep 1\n s_monitor_sleep 0x8000\n" +
            keepVgprs(2, 4) + "s_monitor_sleep 0x8000\n"};
  Outcomes plain = expectSame(test);
  EXPECT_THAT(plain.rewritten.findings.warnings, ::testing::Contains(HasSubstr("monitor-sleep")));

  test.options.rules.set(rules::Rule::monitorSleep);
  Outcomes drained = expectSameInBothLayouts(test);
  EXPECT_THAT(drained.rewritten.findings.warnings, ::testing::IsEmpty());
  EXPECT_EQ(drained.count("s_wait_xcnt"), plain.count("s_wait_xcnt") + 3);
}

TEST(Control, ASpillBeforeAnEndlessSleepIsDrained) {
  Case test{"s_wait_xcnt 0\n" + storeByLane + "s_monitor_sleep 0x8000\n" + keepVgprs(1, 128),
            {.vgprs = 128, .maxWorkgroupSize = 1024}};
  test.options.rules.set(rules::Rule::monitorSleep);
  EXPECT_GT(expectSameInBothLayouts(test).cost().scratchBytes.after, 0U);
}

TEST(Scratch, AWriteThatKeepsPartOfARegisterDoesNotFreeIt) {
  for (const char *write : {
           "v_writelane_b32 v2, s3, 1",
           "v_mov_b32_dpp v2, v1 row_shr:1",
           "v_cvt_f16_f32 v2, v1",
           "ds_load_u16_d16 v2, v0\n s_wait_dscnt 0",
           "v_fmac_f32 v2, 0, v0",
           "s_mov_b32 exec_lo, 1\n v_mov_b32 v2, 0\n s_mov_b32 exec_lo, -1",
           "s_mov_b32 m0, 1\n v_movreld_b32 v2, v1",
           "s_mov_b32 m0, 1\n v_movrels_b32 v1, v1\n v_mov_b32 v2, 0",
       })
    expectSame({storeByLane + write + "\n" + keepVgprs(1, 3)});
  for (const char *write : {"s_cmp_eq_u32 0, 1\n s_cmov_b64 s[0:1], 0", "s_bitset1_b64 s[0:1], 3",
                            "s_mov_b32 m0, 1\n s_movreld_b32 s0, 5"})
    expectSame(
        {formatv("s_mov_b64 s[0:1], 9\n v_mov_b64 v[2:3], src_flat_scratch_base_lo\n {0}\n", write)
             .str() +
         keepSgprs(0, 2) + keep({"v1"})});
}

TEST(Scratch, ADeadRegisterWithALoadInFlightIsWaitedFor) {
  Outcomes outcomes = expectSame(
      {"v_lshlrev_b32 v3, 2, v0\n ds_load_b32 v15, v3\n" + storeByLane + keepVgprs(1, 15),
       {.vgprs = 16}});
  EXPECT_EQ(outcomes.cost().vgprs.after, 16U);
}

TEST(Scratch, ComesFromDeadRegistersThenGrowthThenASpill) {
  auto costWith = [](unsigned live, KernelShape shape) {
    return expectSameInBothLayouts({storeByLane + keepVgprs(1, live), std::move(shape)}).cost();
  };
  EXPECT_EQ(costWith(20, {.vgprs = 32}).vgprs.after, 32U);
  EXPECT_EQ(costWith(32, {.vgprs = 32}).vgprs.after, 33U);
  rewrite::FunctionCost capped =
      costWith(128, {.vgprs = 128, .scratchBytes = 6, .maxWorkgroupSize = 1024});
  EXPECT_EQ(capped.vgprs.after, 128U);
  EXPECT_EQ(capped.scratchBytes.after, 12U);
  EXPECT_EQ(costWith(1024, {.vgprs = 1024, .maxWorkgroupSize = 32}).scratchBytes.after, 4U);
  EXPECT_THAT(
      refusalOf(
          {storeByLane + keepVgprs(1, 128),
           {.vgprs = 128, .maxWorkgroupSize = 1024, .directives = ".amdhsa_uses_dynamic_stack 1"}}),
      HasSubstr("no fixed place to spill"));
}

TEST(Scratch, WithEverySgprLiveOneIsParkedInALane) {
  Outcomes outcomes = expectSameInBothLayouts(
      {"s_mov_b64 s[0:1], 3\n v_mov_b64 v[2:3], src_flat_scratch_base_lo\n" + keepSgprs(0, 106) +
           keepVgprs(1, 4),
       {.sgprs = 106}});
  EXPECT_EQ(outcomes.count("v_writelane_b32"), 2U);
  expectSame(
      {"s_mov_b64 s[0:1], 3\n s_mov_b32 exec_lo, 6\n v_mov_b64 v[2:3], src_flat_scratch_base_lo\n"
       "s_mov_b32 exec_lo, -1\n" +
           keepSgprs(0, 106) + keepVgprs(1, 128),
       {.vgprs = 128, .sgprs = 106, .maxWorkgroupSize = 1024}});
}

TEST(Scratch, ADeviceFunctionGrowsEveryKernelThatReachesIt) {
  KernelShape other{.name = "other", .vgprs = 48}, unrelated{.name = "unrelated", .vgprs = 200};
  Case test{addressOf("f", 4) + "s_swap_pc_i64 s[30:31], s[4:5]\n" + keepVgprs(1, 32),
            {.ldsBytes = 320 * 1024}};
  std::string source =
      kernelSource(test.body, test.shape) + kernelSource("s_swap_pc_i64 s[30:31], s[2:3]", other) +
      kernelSource("", unrelated) + function("f", storeByLane + "s_set_pc_i64 s[30:31]") +
      ".data\n .quad f\n" + metadataSource({test.shape, other, unrelated});
  Outcomes outcomes = expectSameObject(assemble(source), test);
  std::vector<unsigned> counts;
  counts.reserve(3);
  for (const rewrite::FunctionCost &cost : outcomes.rewritten.costs.functions)
    counts.push_back(cost.vgprs.after);
  EXPECT_THAT(counts, ::testing::ElementsAre(49, 49, 49));
}

TEST(Scratch, AKernelCoversAFunctionWhoseAddressOnlyTheHostKnows) {
  Case test{"s_load_b64 s[4:5], s[0:1], 0\n s_wait_kmcnt 0\n s_swap_pc_i64 s[30:31], s[4:5]\n",
            {},
            ".globl f\n" + function("f", storeByLane + "s_set_pc_i64 s[30:31]")};
  ByteVector input = assembleCase(test);
  rewrite::Costs costs = must(rewrite::rewriteObject(input, {})).costs;
  ASSERT_EQ(costs.functions.size(), 2U);
  EXPECT_EQ(costs.functions[0].vgprs.after, 33U);
  EXPECT_EQ(costs.functions[1].vgprs.after, 33U);
}

TEST(Scratch, AnUncalledFunctionMayIndexItsRegisters) {
  std::string body = storeByLane + "v_movrels_b32 v1, v1\n s_set_pc_i64 s[30:31]";
  EXPECT_EQ(expectSame({"", {}, ".globl f\n" + function("f", body)}).cost().vgprs.after, 34U);
}

TEST(Scratch, WithCallersOutsideTheConventionSaysWhatServes) {
  auto rewriteAlone = [](const std::string &rest) {
    ByteVector input =
        assemble(".globl f\n" + function("f", storeByLane + rest + "\n s_set_pc_i64 s[30:31]"));
    Expected<rewrite::Rewritten> result = rewrite::rewriteObject(input, {});
    return result ? disassemble(result->output->toBytes())
                  : takeFailure(result.takeError()).message();
  };
  EXPECT_THAT(rewriteAlone("v_mov_b32 v9, 0"), HasSubstr("ds_store_b32 v9, v1 offset:16"));
  EXPECT_THAT(rewriteAlone(""), HasSubstr("ds_store_b32 v31, v1 offset:16"));
  EXPECT_THAT(rewriteAlone("s_cmp_eq_u32 s0, 0\n v_cmp_eq_u32 vcc_lo, 0, v31"),
              HasSubstr("scratch_store_b32 off, v0, s32"));
  EXPECT_THAT(rewriteAlone("scratch_store_b32 off, v31, s32"),
              HasSubstr("ds_store_b32 v32, v1 offset:16"));
}

} // namespace
} // namespace restep::testing
