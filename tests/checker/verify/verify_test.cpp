// Each check, on an output that is right and on several that are not.
#include "pairs.h"

namespace restep::verify {
namespace {

const std::string pairedLoad = R"(
  ds_load_2addr_b32 v[0:1], v0 offset0:1 offset1:3
  s_wait_loadcnt 2
  v_add_f32 v2, v0, v1
  v_readfirstlane_b32 exec_lo, v2
)";

TEST(Verify, JudgesASplitLoadByWhatItLoads) {
  Rewrite rewrite(pairedLoad, R"(
    ds_load_b32 v1, v0 offset:12
    ds_load_b32 v0, v0 offset:4
    s_wait_dscnt 0
    s_wait_loadcnt 2
    v_add_f32 v2, v0, v1
    v_readfirstlane_b32 exec_lo, v2
  )");
  std::string report = rewrite.with("offset:12", "offset:16");
  EXPECT_THAT(report, HasSubstr("rule ds-2addr: its replacement does not read LDS address"));
  EXPECT_THAT(report, HasSubstr("starting from exec=0xffffffff"));
  EXPECT_EQ(rewrite.with("s_wait_dscnt 0", ""), "same");
  EXPECT_EQ(rewrite.with("loadcnt 2", "loadcnt 1"), "same");
  EXPECT_THAT(rewrite.with("v_add_f32", "v_sub_f32"), HasSubstr("afterwards v2"));
  EXPECT_THAT(reportOf(rewrite.input, rewrite.input), HasSubstr("[trigger] k+0x0"));

  std::vector<Change> changes = rewrite.changes();
  ASSERT_EQ(changes.size(), 1u);
  EXPECT_EQ(changes[0].rule, "ds-2addr");
  EXPECT_EQ(changes[0].before.size, 8u);
  EXPECT_EQ(changes[0].after.at(0).size, 20u);
}

TEST(Verify, ReportsEveryChangedInstruction) {
  auto program = [](const std::string &first, const std::string &last) {
    return "v_mov_b32 v1, " + first + "\n .rept 8\n v_not_b32 v2, v2\n .endr\n v_mov_b32 v3, " +
           last + "\n ds_store_b32 v1, v3";
  };
  std::string report =
      Rewrite(program("1", "3"), program("1", "3")).with(program("1", "3"), program("5", "7"));
  EXPECT_THAT(report, HasSubstr("afterwards v1[0] is 0x5, not 0x1"));
  EXPECT_THAT(report, HasSubstr("afterwards v3[0] is 0x7, not 0x3"));
}

TEST(Verify, LetsOnlyDeadRegistersDiffer) {
  std::string tail = "s_cselect_b32 s8, s9, m0\n s_mov_b32 s20, 0\n s_add_co_u32 s8, s8, s20";
  Rewrite rewrite("tensor_load_to_lds s[0:3], s[4:11]\n s_mov_b32 s3, s4\n" + tail, R"(
    s_mov_b32 s20, s4
    s_pack_hh_b32_b16 s4, 0, s4
    tensor_load_to_lds s[0:3], s[4:11]
    s_mov_b32 s4, s20
    s_mov_b32 s3, s4
  )" + tail);
  EXPECT_THAT(rewrite.with("s_mov_b32 s4, s20", ""), HasSubstr("afterwards s4 is"));
  EXPECT_THAT(rewrite.with("s_pack_hh_b32_b16 s4, 0, s4", "s_and_b32 s4, s4, 0xffff0000"),
              HasSubstr("afterwards scc is"));
  EXPECT_THAT(rewrite.with("s_pack_hh_b32_b16 s4, 0, s4", ""), HasSubstr("is not cleared"));
  EXPECT_THAT(rewrite.with("s_pack_hh_b32_b16 s4, 0, s4", "s_mov_b32 s4, 0"),
              HasSubstr("asks for another transfer"));
  EXPECT_THAT(rewrite.with("s_mov_b32 s20, s4", "s_mov_b32 s20, s4\n s_sleep 1"),
              HasSubstr("the output adds `s_sleep 1`"));
}

TEST(Verify, CreditsAMaskOnlyIfNoPathBypassesIt) {
  std::string load = "\n load: cluster_load_b32 v1, v2, s[4:5]";
  std::string guarded = "s_mov_b32 m0, 0" + load, bypassed = "s_cbranch_scc1 load\n" + guarded;
  ByteVector first = assemble(sourceOf(guarded, {})), second = assemble(sourceOf(bypassed, {}));
  EXPECT_EQ(reportOf(first, first), "same");
  EXPECT_THAT(reportOf(second, second), HasSubstr("mask in m0 is not cleared"));
}

TEST(Verify, AWriteUnderAnotherExecDoesNotKill) {
  std::string tail = R"(
    v_mov_b32 v4, 0
    s_mov_b32 exec_lo, s2
    v_mov_b32 v5, 0
    v_mov_b32 v6, 0
    v_add_f32 v2, v2, v6
    s_mov_b32 exec_lo, -1
    v_add_f32 v2, v4, v5
  )";
  Rewrite rewrite("ds_store_addtid_b32 v1 offset:16" + tail, explicitAddress("v4") + tail);
  EXPECT_EQ(rewrite.with(explicitAddress("v4"), explicitAddress("v6")), "same");
  EXPECT_THAT(rewrite.with(explicitAddress("v4"), explicitAddress("v5")),
              HasSubstr("afterwards v5"));
}

TEST(Verify, FollowsLivenessIntoCalleesAndCallers) {
  auto program = [](const std::string &site) {
    return R"(
      s_call_i64 s[30:31], outer
      v_add_f32 v2, v2, v4
      --- outer: )" +
           site + R"(
      s_call_i64 s[28:29], inner
      s_set_pc_i64 s[30:31]
      inner: v_add_f32 v2, v2, v5
      s_set_pc_i64 s[28:29]
    )";
  };
  Rewrite rewrite(program("ds_store_addtid_b32 v1 offset:16"), program(explicitAddress("v6")));
  for (std::string live : {"v4", "v5"})
    EXPECT_THAT(rewrite.with(explicitAddress("v6"), explicitAddress(live)),
                HasSubstr("afterwards " + live));
}

TEST(Verify, ATailCallReturnsOnlyToItsOwnCallers) {
  auto program = [](const std::string &site) {
    return R"(
      s_call_i64 s[30:31], shared
      v_add_f32 v2, v2, v4
      s_call_i64 s[30:31], outer
      v_add_f32 v2, v2, v5
      --- outer: )" +
           site + R"(
      s_branch shared
      shared: s_set_pc_i64 s[30:31]
    )";
  };
  Rewrite rewrite(program("ds_store_addtid_b32 v1 offset:16"), program(explicitAddress("v4")));
  EXPECT_THAT(rewrite.with(explicitAddress("v4"), explicitAddress("v5")),
              HasSubstr("afterwards v5"));
}

TEST(Verify, AnUncalledFunctionKeepsTheCallingConvention) {
  auto program = [](const std::string &site) {
    return "--- .type unused,@function\n unused: " + site + "\n s_set_pc_i64 s[30:31]";
  };
  Rewrite rewrite(program("ds_store_addtid_b32 v1 offset:16"), program(explicitAddress("v32")));
  for (std::string kept : {"v30", "v40"})
    EXPECT_THAT(rewrite.with(explicitAddress("v32"), explicitAddress(kept)),
                HasSubstr("afterwards " + kept));
}

TEST(Verify, NewRegistersAndScratchMustBeDeclared) {
  std::string site = "ds_store_addtid_b32 v1 offset:16", use = "\n v_add_f32 v2, v2, v4";
  Rewrite fresh(site, explicitAddress("v40"), {}, KernelShape{.vgprs = 41});
  EXPECT_THAT(fresh.declaring({.vgprs = 40}), HasSubstr(".vgpr_count is 40, but 41 are needed"));
  EXPECT_THAT(fresh.declaring({.vgprs = 32}), HasSubstr("the descriptor's VGPR count is 32"));
  EXPECT_THAT(fresh.declaring({.vgprs = 600}), HasSubstr("can no longer be launched"));

  Rewrite spilled(site + use,
                  ".set slot, 16\n scratch_store_b32 off, v4, off offset:slot\n s_wait_xcnt 0" +
                      explicitAddress("v4") +
                      "scratch_load_b32 v4, off, off offset:slot\n s_wait_loadcnt 0" + use,
                  {.scratchBytes = 16}, KernelShape{.scratchBytes = 20});
  EXPECT_THAT(spilled.declaring({.scratchBytes = 16}), HasSubstr("needs 20 bytes of scratch"));
  EXPECT_THAT(spilled.with("slot, 16", "slot, 12"), HasSubstr("which k may be using"));
  EXPECT_THAT(spilled.with("s_wait_loadcnt 0", ""), HasSubstr("uses v4 before a wait"));
}

TEST(Verify, FindsHazardsThatAnEditIntroduces) {
  std::string head = R"(
    v_nop
    v_nop
    s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1
    s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2
    global_load_b32 v4, v2, s[0:1]
    global_store_b32 v2, v5, s[0:1]
  )";
  std::string body = explicitAddress("v6");
  body.insert(body.find("ds_store"), "s_wait_alu depctr_va_vdst(0)\n");
  auto with = [&](const std::string &scratch) {
    std::string renamed = body;
    for (size_t at; (at = renamed.find("v6")) != std::string::npos;)
      renamed.replace(at, 2, scratch);
    return renamed;
  };
  Rewrite rewrite(head + "ds_store_addtid_b32 v1 offset:16", head + body);
  EXPECT_THAT(rewrite.with(body, with("v4")), HasSubstr("uses v4 before a wait for the load"));
  std::string report = rewrite.with(body, with("v5"));
  EXPECT_THAT(report, HasSubstr("overwrites v5 with no s_wait_xcnt"));
  EXPECT_THAT(report, HasSubstr("overwrites v5 with no wait for vm_vsrc"));
  EXPECT_EQ(rewrite.with(body, "s_wait_idle\n" + with("v5")), "same");
  EXPECT_THAT(rewrite.with("s_wait_alu depctr_va_vdst(0)", ""), HasSubstr("no wait for va_vdst"));
}

TEST(Verify, ChecksBanksAtEveryKeptInstruction) {
  Rewrite rewrite(
      "s_set_vgpr_msb 0x10\n ds_store_2addr_b32 v0, v1, v2 offset1:1\n v_not_b32 v1, v1",
      R"(
    s_set_vgpr_msb 0x10
    ds_store_b32 v0, v1
    s_set_vgpr_msb 0x1014
    ds_store_b32 v0, v2 offset:4
    s_set_vgpr_msb 0x1410
    s_wait_dscnt 0
    v_not_b32 v1, v1
  )",
      {.vgprs = 300});
  EXPECT_THAT(rewrite.with("0x1014", "0x1010"), HasSubstr("another value at LDS address"));
  EXPECT_THAT(rewrite.with("0x1410", "0x1411"), HasSubstr("runs with VGPR banks 0x11"));
  EXPECT_THAT(rewrite.with("0x1410", "0x0110"), HasSubstr("does not repeat the previous banks"));
}

TEST(Verify, HoldsMatrixInstructionsToA0Timing) {
  Rewrite rewrite(R"(
    loop: v_add_f32 v8, v0, v1
    v_wmma_f32_16x16x128_fp8_bf8 v[0:7], v[16:31], v[32:47], 1.0
    s_cbranch_scc1 loop
  )",
                  R"(
    loop: v_add_f32 v8, v0, v1
    v_wmma_scale_f32_16x16x128_f8f6f4 v[0:7], v[16:31], v[32:47], 1.0, 0, 0 matrix_b_fmt:MATRIX_FMT_BF8
    s_wait_alu depctr_va_vdst(0)
    .rept 8
    v_nop
    .endr
    s_cbranch_scc1 loop
  )",
                  {.vgprs = 48});
  EXPECT_THAT(rewrite.with(".rept 8", ".rept 7"), HasSubstr("after 7 VALU instructions"));
  EXPECT_EQ(rewrite.with("s_wait_alu depctr_va_vdst(0)", ""), "same");
  EXPECT_THAT(rewrite.with("matrix_b_fmt", "matrix_a_fmt"), HasSubstr("afterwards v0"));
}

TEST(Verify, TriesEveryCodeOfAConversion) {
  std::string use = "v_add_f32 v2, v1, v1";
  Rewrite rewrite("v_cvt_f32_fp8 v1, v3 byte_sel:1 clamp\n" + use, R"(
    v_bfe_u32 v8, v3, 8, 8
    v_cvt_f32_u32 v9, v8
    v_mul_f32 v9, 0x37000000, v9
    v_lshl_add_u32 v1, v8, 20, 0x38000000
    v_cmp_gt_u32_e64 s20, 8, v8
    v_cndmask_b32_e64 v1, v1, v9, s20
    v_cmp_eq_u32_e64 s20, 0xff, v8
    v_cndmask_b32_e64 v1, v1, 0x7fa3d000, s20
  )" + use);
  EXPECT_THAT(rewrite.with("s20, 8, v8", "s20, 7, v8"), HasSubstr("afterwards v1"));
  EXPECT_THAT(rewrite.with("0xff, v8", "0xfe, v8"), HasSubstr("afterwards v1"));
  EXPECT_EQ(rewrite.with("0x7fa3d000", "0x7fc00000"), "same");
}

TEST(Verify, FollowsTrampolinesGatewaysAndLongBranches) {
  std::string tail = "back: s_wait_loadcnt 2\n v_add_f32 v2, v0, v1\n"
                     "v_readfirstlane_b32 exec_lo, v2\n done: s_mov_b32 s2, s10\n";
  Rewrite rewrite("s_cbranch_scc1 done" + pairedLoad + "done: s_mov_b32 s2, s10", R"(
    s_cbranch_scc0 site
    s_branch done
    site: s_get_pc_i64 s[8:9]
    s_branch gateway
  )" + tail + R"(---
    gateway: s_add_nc_u64 s[8:9], s[8:9], slot - (site + 4)
    s_set_pc_i64 s[8:9]
    slot: ds_load_b32 v1, v0 offset:12
    ds_load_b32 v0, v0 offset:4
    s_wait_dscnt 0
    s_mov_b64 s[12:13], 0
    s_branch back
  )");
  EXPECT_THAT(rewrite.with("s_branch back", "s_branch done"), HasSubstr("differs"));
  EXPECT_THAT(rewrite.with("(site + 4)", "(site - 4)"), HasSubstr("differs"));
  EXPECT_THAT(rewrite.with("scc0", "scc1"), HasSubstr("differs"));
  EXPECT_THAT(rewrite.with("s[12:13]", "s[10:11]"), HasSubstr("afterwards s10"));
}

TEST(Verify, AddressesFollowTheCodeButNotTheData) {
  auto program = [](const std::string &growth) {
    return growth + R"(
      first: s_get_pc_i64 s[4:5]
      s_add_nc_u64 s[4:5], s[4:5], table@rel64 + 4
      s_load_b32 s6, s[4:5], 0
      s_wait_kmcnt 0
      second: s_get_pc_i64 s[4:5]
      s_add_co_u32 s4, s4, callee@rel32@lo + 4
      s_add_co_ci_u32 s5, s5, callee@rel32@hi + 12
      v_mov_b32 v1, s4
      v_mov_b32 v2, s5
      --- .type callee,@function
      callee: v_not_b32 v3, v3
      last: s_set_pc_i64 s[30:31]
      .section .data.rel.ro,"aw"
      .quad callee
    )";
  };
  Rewrite rewrite(program(""), program("s_nop 0"));
  EXPECT_THAT(rewrite.with("rel64 + 4", "rel64 + 8"), HasSubstr("the address in s4 was"));
  EXPECT_THAT(rewrite.with("callee@rel32@lo", "last@rel32@lo"), HasSubstr("[address]"));
  EXPECT_THAT(rewrite.with(".quad callee", ".quad last"), HasSubstr("callee+0x0"));

  ByteVector input = assembleObject(sourceOf(program(""), {}));
  std::string moved = program("s_nop 0");
  EXPECT_EQ(reportOf(input, assembleObject(sourceOf(moved, {}))), "same");
  moved.replace(moved.find("rel64 + 4"), 9, "rel64 + 8");
  EXPECT_THAT(reportOf(input, assembleObject(sourceOf(moved, {}))), HasSubstr("the address in s4"));
}

TEST(Verify, WhatAFarJumpLeavesIsDeadAtTheReturnOfAnUncalledFunction) {
  auto program = [](const std::string &growth) {
    return "--- .type outer,@function\n outer: " + growth + R"(
      s_call_i64 s[30:31], inner
      scratch_load_b32 v1, off, s20
      s_endpgm
      .type inner,@function
      inner: s_get_pc_i64 s[20:21]
      base: s_add_co_u32 s20, s20, far - base
      s_add_co_ci_u32 s21, s21, 0
      s_set_pc_i64 s[20:21]
      far: s_set_pc_i64 s[30:31]
    )";
  };
  Rewrite rewrite(program(""), program("s_nop 0"));
  EXPECT_THAT(rewrite.with("far: ", "far: scratch_store_b32 off, v1, s20\n"), StartsWith("differ"));
}

/// A replacement that borrows s[20:21], and keeps them in v7 meanwhile.
const std::string parking = R"(
  v_writelane_b32 v7, s20, 0
  v_writelane_b32 v7, s21, 1
  s_mov_b64 s[20:21], src_flat_scratch_base_lo
  v_mov_b64 v[2:3], s[20:21]
  v_readlane_b32 s20, v7, 0
  v_readlane_b32 s21, v7, 1
)";

TEST(Verify, FollowsAnAddressThatAReplacementParks) {
  auto add = [](const std::string &target) {
    return "s_add_nc_u64 s[20:21], s[20:21], " + target + "@rel64 + 4 + (. - born)";
  };
  const std::pair<std::string, std::string> uses[] = {
      {"table", "s_load_b32 s6, s[20:21], 0"}, {"callee", "s_swap_pc_i64 s[30:31], s[20:21]"}};
  for (const auto &[target, use] : uses)
    for (bool addsFirst : {true, false}) {
      SCOPED_TRACE(use + (addsFirst ? ", added before" : ", added after"));
      auto program = [&](const std::string &site) {
        return llvm::formatv(R"(
          s_get_pc_i64 s[20:21]
          born: {0}
          {1}
          {2}
          --- .type callee,@function
          callee: v_not_b32 v2, v3
          s_set_pc_i64 s[30:31]
        )",
                             addsFirst ? add(target) : site, addsFirst ? site : add(target), use)
            .str();
      };
      Rewrite rewrite(program("v_mov_b64 v[2:3], src_flat_scratch_base_lo"), program(parking));
      EXPECT_THAT(rewrite.with("rel64 + 4", "rel64 + 8"), HasSubstr("differs"));
      EXPECT_THAT(rewrite.with("s20, v7, 0", "s20, v7, 1"), HasSubstr("differs"));
      EXPECT_THAT(rewrite.with("v_mov_b64", "v_mov_b32 v7, 0\n v_mov_b64"), HasSubstr("differs"));
    }
}

TEST(Verify, DoesNotTakeTheInputsOwnLaneWritesForParking) {
  std::string body = R"(
    s_get_pc_i64 s[20:21]
    s_add_nc_u64 s[20:21], s[20:21], table@rel64 + 4
    v_writelane_b32 v7, s20, 0
    v_writelane_b32 v7, s21, 1
    v_readlane_b32 s20, v7, 0
    v_readlane_b32 s21, v7, 1
    s_load_b32 s6, s[20:21], 0
  )";
  Rewrite rewrite(body, "s_nop 0" + body);
  EXPECT_THAT(rewrite.with("rel64 + 4", "rel64 + 8"), HasSubstr("the address in s20 was"));
  EXPECT_THAT(rewrite.with("s_load", "s_add_nc_u64 s[20:21], s[20:21], 4\n s_load"),
              HasSubstr("afterwards s20"));
}

TEST(Verify, AComputedJumpIsUndecidedOnceCodeMoves) {
  std::string body = R"(
    s_get_pc_i64 s[4:5]
    s_add_nc_u64 s[4:5], s[4:5], s[2:3]
    s_set_pc_i64 s[4:5]
    v_mov_b32 v1, 1
    v_mov_b32 v1, 2
  )";
  EXPECT_THAT(Rewrite(body, body).with("v_mov_b32 v1, 1", "s_nop 0\n v_mov_b32 v1, 1"),
              StartsWith("undecided"));
}

TEST(Verify, AnUndecodableWordIsUndecided) {
  ByteVector object = assemble(sourceOf(".long 0xFFFFFFFF", {}));
  EXPECT_THAT(reportOf(object, object), StartsWith("undecided"));
}

TEST(Verify, ChecksWhatLiesOutsideTheCode) {
  std::string body =
      "s_nop 0\n v_nop\n v_nop\n s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1";
  std::string data = "---\n .data\n .long 7";
  Rewrite rewrite("s_nop 0\n s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1" + data,
                  body + data);
  EXPECT_THAT(rewrite.with("v_nop", "s_nop 0"), HasSubstr("rule setreg-mode"));
  EXPECT_THAT(rewrite.with(".long 7", ".long 8"), HasSubstr("offset 0x0 of .data changed"));
  EXPECT_THAT(rewrite.declaring({.ldsBytes = 64}), HasSubstr("of .rodata changed"));
  EXPECT_THAT(rewrite.declaring({.maxWorkgroupSize = 255}), HasSubstr(".max_flat_workgroup_size"));

  Bytes input = rewrite.input;
  EXPECT_THAT(reportOf(input, input.drop_back(100)), HasSubstr("[loader]"));
  EXPECT_EQ(takeFailure(verifyObject(input, asBytes("text")).takeError()).status, Status::badInput);
}

} // namespace
} // namespace restep::verify
