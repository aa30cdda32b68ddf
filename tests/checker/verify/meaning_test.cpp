// Outputs that no rule would write in this way, or that leave out what is not needed.
#include "pairs.h"

namespace restep::verify {
namespace {

const std::string pair = "ds_load_2addr_b32 v[2:3], v0 offset1:1\n";
const std::string split = "ds_load_b32 v2, v0\n ds_load_b32 v3, v0 offset:4\n";

TEST(Meaning, AWaitMayCountWhatIsNowInFlight) {
  std::string first = "ds_load_b32 v8, v1\n",
              uses = "v_not_b32 v8, v8\n s_wait_dscnt 0\n ds_store_b64 v8, v[2:3]";
  Rewrite rewrite(first + pair + "s_wait_dscnt 1\n" + uses,
                  first + split + "s_wait_dscnt 2\n" + uses);
  EXPECT_EQ(rewrite.with("dscnt 2", "dscnt 1"), "same");
  EXPECT_THAT(rewrite.with("dscnt 2", "dscnt 3"), HasSubstr("no wait in the output covers"));
  EXPECT_THAT(rewrite.with("s_wait_dscnt 0", ""), HasSubstr("no wait in the output covers"));
}

TEST(Meaning, IndependentInstructionsMayChangePlaces) {
  std::string sum = "v_add_f32 v5, v6, v7\n",
              end = "s_wait_dscnt 0\n v_xor_b32 v2, v2, v3\n ds_store_b32 v5, v2";
  Rewrite rewrite(pair + sum + end, sum + split + end);
  EXPECT_EQ(
      rewrite.with(sum + split, "ds_load_b32 v3, v0 offset:4\n" + sum + "ds_load_b32 v2, v0\n"),
      "same");
  EXPECT_THAT(rewrite.with("s_wait_dscnt 0\n v_xor_b32 v2, v2, v3",
                           "v_xor_b32 v2, v2, v3\n s_wait_dscnt 0"),
              HasSubstr("before a wait for the load"));
  EXPECT_EQ(Rewrite(sum + pair + end, split + sum + end).with("", ""), "same");

  std::string store = "ds_store_b32 v1, v9\n";
  EXPECT_THAT(Rewrite(pair + store + end, split + store + end).with(split + store, store + split),
              StartsWith("differs"));
}

TEST(Meaning, AClauseStaysOnlyAroundWhatIsUnchanged) {
  std::string loads =
      "s_clause 1\n global_load_b32 v4, v0, s[0:1]\n global_load_b32 v5, v1, s[0:1]\n";
  Rewrite rewrite(pair + loads, split + loads);
  EXPECT_EQ(rewrite.with("s_clause 1", "s_nop 0"), "same");
  EXPECT_THAT(rewrite.with("global_load_b32 v5", "s_branch on\n on: global_load_b32 v5"),
              HasSubstr("rule clause"));
  EXPECT_THAT(Rewrite("s_clause 1\n" + pair + pair, split + split).with("ds_", "s_clause 1\n ds_"),
              HasSubstr("rule clause"));
}

TEST(Meaning, AMaskMayBeClearedOnceWhereOnlyTensorLoadsReadIt) {
  std::string clear = "s_pack_hh_b32_b16 s4, 0, s4\n s_wait_alu depctr_sa_sdst(0)\n";
  std::string loop =
      "loop: tensor_load_to_lds s[0:3], s[4:11]\n s_add_co_u32 s2, s2, 64\n s_cbranch_scc1 loop\n";
  Rewrite rewrite(loop, clear + loop);
  EXPECT_THAT(rewrite.with(clear, "s_mov_b32 s4, 0\n"), HasSubstr("another transfer"));
  EXPECT_THAT(rewrite.with(clear, ""), HasSubstr("is not cleared"));
  std::string use = "s_mov_b32 exec_lo, s4";
  EXPECT_THAT(
      reportOf(assemble(sourceOf(loop + use, {})), assemble(sourceOf(clear + loop + use, {}))),
      HasSubstr("afterwards s4"));
}

TEST(Meaning, OnlyAKernelsFirstInstructionMayWriteModeBare) {
  std::string write = "start: s_setreg_imm32_b32 hwreg(HW_REG_WAVE_MODE, 25, 1), 1\n";
  EXPECT_THAT(Rewrite(write, write).with("start:", "s_nop 0\n"), HasSubstr("rule setreg-mode"));
  ByteVector loop = assemble(sourceOf(write + "s_cbranch_scc1 start", {}));
  EXPECT_THAT(reportOf(loop, loop), HasSubstr("rule setreg-mode"));
}

TEST(Meaning, MemoryWaitsForAWmmaUnderExpertScheduling) {
  auto program = [](const std::string &wait, const std::string &access) {
    return R"(
      s_setreg_imm32_b32 hwreg(HW_REG_WAVE_SCHED_MODE, 0, 2), 2
      v_wmma_f32_16x16x64_fp8_fp8 v[0:7], v[16:23], v[24:31], v[0:7]
      v_wmma_f32_16x16x64_fp8_fp8 v[8:15], v[32:39], v[24:31], v[8:15]
    )" + wait +
           "\n" + access;
  };
  for (const char *access : {"ds_store_b32 v40, v3", "ds_load_b32 v17, v40"}) {
    Rewrite rewrite(program("", access), program("s_wait_alu depctr_va_vdst(1)", access),
                    {.vgprs = 48});
    EXPECT_THAT(rewrite.with("va_vdst(1)", "va_vdst(2)"), HasSubstr("rule wmma-completion"));
  }
  EXPECT_EQ(Rewrite(program("", "ds_load_b32 v41, v17"), program("", "ds_load_b32 v41, v17"),
                    {.vgprs = 48})
                .with("", ""),
            "same");
}

TEST(Meaning, ATableLookUpKeepsItsFollower) {
  std::string body = "v_perm_pk16_b4_u4 v[2:3], v4, v5, v[6:7]\n v_not_b32 v8, v8";
  EXPECT_THAT(Rewrite(body, body).with("v_not", "s_nop 0\n v_not"), HasSubstr("it is parted from"));
}

TEST(Meaning, AnEndlessSleepMayEnd) {
  EXPECT_THAT(
      Rewrite("s_monitor_sleep 0x8000", "s_monitor_sleep 127").with("s_monitor_sleep 127", ""),
      StartsWith("differs"));
}

TEST(Meaning, ARegisterMayBeSavedAroundSeveralSites) {
  std::string site = "ds_store_addtid_b32 v1 offset:16\n", between = "v_not_b32 v1, v1\n",
              use = "ds_store_b32 v4, v4";
  std::string restore = "s_wait_dscnt 0\n scratch_load_b32 v4, off, off\n s_wait_loadcnt 0\n";
  std::string many;
  for (unsigned count = 0; count < 8; ++count)
    many += between;
  Rewrite rewrite(site + many + site + many + site + use,
                  "scratch_store_b32 off, v4, off\n s_wait_xcnt 0" + explicitAddress("v4") + many +
                      explicitAddress("v4") + many + explicitAddress("v4") + restore + use,
                  {}, KernelShape{.scratchBytes = 4});
  EXPECT_THAT(rewrite.with(restore, ""), HasSubstr("afterwards v4"));
}

/// A call through a pointer from memory, and a function that has to move.
std::string withCallee(const std::string &atEntry, const std::string &elsewhere) {
  return R"(
    s_load_b64 s[4:5], s[0:1], 0
    s_wait_kmcnt 0
    s_swap_pc_i64 s[30:31], s[4:5]
    --- .p2alignl 8, 0xBF9F0000
    old: )" +
         atEntry + "\n .p2alignl 9, 0xBF9F0000\n" + elsewhere;
}

TEST(Meaning, AnOldEntryMustLeadToItsFunction) {
  std::string symbol = ".type f,@function\n f: ", end = "s_wait_dscnt 0\n s_set_pc_i64 s[30:31]\n";
  ByteVector input = assemble(sourceOf(withCallee(symbol + pair + end, ""), {}));
  auto reportOn = [&](const std::string &jump) {
    return reportOf(input, assemble(sourceOf(withCallee(jump, symbol + split + end), {})),
                    {.pinsEntries = true});
  };
  auto far = [](const std::string &registers) {
    return llvm::formatv("s_get_pc_i64 {0}\n s_add_nc_u64 {0}, {0}, f@rel64 + 4\n s_set_pc_i64 {0}",
                         registers)
        .str();
  };
  EXPECT_EQ(reportOn("s_branch f"), "same");
  EXPECT_EQ(reportOn(far("s[40:41]")), "same");
  EXPECT_THAT(reportOn(far("s[34:35]")), HasSubstr("afterwards s34"));
  EXPECT_THAT(reportOn("s_code_end"), HasSubstr("its old address no longer leads to it"));
  EXPECT_THAT(reportOn(".set second, f + 8\n s_branch second"), StartsWith("differs"));
}

TEST(Meaning, ATableMayLeadToTheNoOpsBeforeAFunction) {
  const std::string end = "s_wait_dscnt 0\n s_set_pc_i64 s[30:31]\n";
  const std::string table = ".rodata\n .p2align 2\n .long old - .\n";
  ByteVector input = assemble(sourceOf(withCallee("s_nop 0\n" + pair + end, table), {}));
  auto reportOn = [&](const std::string &first) {
    return reportOf(input, assemble(sourceOf(withCallee(first + split + end, table), {})));
  };
  EXPECT_EQ(reportOn("s_nop 0\n"), "same");
  EXPECT_THAT(reportOn("s_code_end\n"), StartsWith("differs"));
}

} // namespace
} // namespace restep::verify
