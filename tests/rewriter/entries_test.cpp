// Addresses that escape keep their bits, and still lead to their code.
#include "rewritten.h"

namespace restep::testing {
namespace {

using llvm::formatv;

const std::string call = "s_swap_pc_i64 s[30:31], s[4:5]\n", keepResults = keepVgprs(2, 8);

std::string adder(const std::string &name, unsigned amount, const std::string &more = "") {
  return function(name, formatv("{0}{1}v_add_nc_u32 v5, {2}, v5\n s_set_pc_i64 s[30:31]",
                                growingSite, more, amount));
}

/// Calls the function whose distance from `table` is its entry `index`, by way of a VGPR.
std::string callThroughTable(unsigned index) {
  return addressOf("table", 6) +
         formatv(R"(
    s_load_b32 s4, s[6:7], {0}
    s_wait_kmcnt 0
    s_ashr_i32 s5, s4, 31
    v_add_nc_u64 v[8:9], s[4:5], s[6:7]
    v_readfirstlane_b32 s4, v8
    v_readfirstlane_b32 s5, v9
  )",
                 4 * index)
             .str() +
         call;
}

const std::string table = ".rodata\n .p2align 2\n table: .long f - table, g - table, h - table\n";

const std::string prologue = "s_wait_loadcnt_dscnt 0\n s_wait_kmcnt 0\n";
const std::string needsAVgpr = "s_mov_b32 m0, 0\n ds_store_addtid_b32 v1\n";

void expectSameStrippedOrNot(Case test) {
  test.options.layout = Layout::relocate;
  test.shape.ldsBytes = 320 * 1024;
  std::string source =
      kernelSource(test.body, test.shape) + test.after + metadataSource({test.shape});
  expectSameObject(assemble(source), test);
  for (const char *stripping : {"--strip-all", "--discard-all"})
    expectSameObject(assemble(source, {stripping}), test);

  ByteVector unlinked = assembleObject(source);
  ByteVector output = must(rewrite::rewriteObject(unlinked, test.options)).output->toBytes();
  Emulation after = runPatterned(link({output}), test, emulator::Stepping::a0);
  EXPECT_EQ(after.error(), "");
  EXPECT_EQ(after.waves.at(0).vgprs[5],
            runPatterned(link({unlinked}), test, emulator::Stepping::b0).waves.at(0).vgprs[5]);
}

TEST(Entries, ATableOfOffsetsStillLeadsToItsFunctions) {
  std::string calls = callThroughTable(2) + callThroughTable(0) + callThroughTable(1) + keepResults;
  for (unsigned distance : {0, 300000})
    expectSameStrippedOrNot({calls,
                             {},
                             adder("f", 1) + adder("g", 20, filler(40)) + adder("h", 300) +
                                 function("big", filler(distance) + "s_set_pc_i64 s[30:31]") +
                                 table});
}

TEST(Entries, AFunctionThatIsAlsoJumpedToStaysInItsTable) {
  expectSameStrippedOrNot(
      {callThroughTable(0) + callThroughTable(1) + callThroughTable(2) + keepResults,
       {},
       function("f", growingSite + growingSite + "s_branch g") +
           function("g", prologue + growingSite + "s_set_pc_i64 s[30:31]") +
           adder("h", 300, "s_cbranch_execz h\n") + table});
}

TEST(Entries, NoOpsBeforeAFunctionMayBePaddingOrItsStart) {
  const std::string calls = callThroughTable(0) + callThroughTable(1) + callThroughTable(2);
  for (const std::string &start : {prologue, std::string(), std::string("s_nop 0\n s_nop 0\n")}) {
    std::string functions;
    for (const char *name : {"f", "g", "h"})
      functions += ".p2align 7\n" + function(name, start + ".rept 12\n" + growingSite + ".endr\n" +
                                                       "v_lshl_add_u32 v5, v5, 1, v2\n"
                                                       "s_set_pc_i64 s[30:31]");
    expectSameStrippedOrNot({calls + keepResults, {}, functions + table});
  }
}

TEST(Entries, AFunctionTooLargeForItsOnlyKernelKeepsItsRegisters) {
  std::string body;
  for (unsigned index = 2; index < 70; ++index)
    body += formatv("v_add_nc_u32 v1, v1, v{0}\n", index);
  // The kernel only looks at the address.
  expectSameInBothLayouts({addressOf("f", 4) + "v_mov_b32 v6, s4\n" + keepResults,
                           {.vgprs = 16},
                           function("f", needsAVgpr + body + "s_set_pc_i64 s[30:31]")});
}

TEST(Entries, AnUnknownBankDoesNotMakeAFunctionTooLargeToCall) {
  const std::string eitherBank = R"(
    s_cbranch_execnz 1f
    s_set_vgpr_msb 0x40
    1: v_mov_b32 v3, 0
    s_set_vgpr_msb 0
  )";
  expectSameInBothLayouts(
      {callThroughTable(1) + keepVgprs(1, 48),
       {.vgprs = 48},
       adder("f", 1) + adder("g", 20, eitherBank + needsAVgpr) + adder("h", 300) + table});
}

TEST(Entries, ATableOfPointersGoesOnPastANull) {
  Outcomes outcomes =
      expectSame({addressOf("table", 6) + "s_mov_b32 s8, 16\n s_load_b64 s[4:5], s[6:7], s8\n" +
                      "s_wait_kmcnt 0\n" + call + keepVgprs(1, 48),
                  {.vgprs = 48},
                  adder("f", 1) + adder("g", 20, needsAVgpr) +
                      ".section .data.rel.ro,\"aw\"\n .p2align 3\n table: .quad f, 0, g\n"});
  EXPECT_EQ(outcomes.cost().vgprs.after, 49U);
}

TEST(Entries, AFarJumpAtAnEntryLeavesLiveRegistersAlone) {
  // The callee writes no SGPR, and its caller keeps a value in all but the last few.
  Case test{callThroughTable(0) + "s_mov_b64 s[4:5], 0\n s_mov_b64 s[30:31], 0\n" +
                keepSgprs(2, 96) + keepVgprs(1, 8),
            {.sgprs = 96},
            adder("f", 1) + adder("g", 2) + adder("h", 3) +
                function("big", filler(300000) + "s_set_pc_i64 s[30:31]") + table};
  test.options.layout = Layout::relocate;
  EXPECT_GE(expectSame(test).count("s_get_pc_i64 s[96:97]"), 1U);
}

TEST(Entries, AnAddressThatIsCalledAndThenReadKeepsItsBits) {
  // The distance to a datum is the same wherever the object is loaded.
  const std::string observe =
      addressOf("datum", 8) + "s_sub_co_u32 s8, s8, s4\n v_mov_b32 v6, s8\n";
  for (const std::string &callee : {adder("f", 1), adder("f", 1, observe)})
    for (const std::string &after :
         {observe, "s_call_i64 s[30:31], g\n" + observe, std::string()}) {
      Case test{addressOf("f", 4) + call + after + keepResults,
                {},
                adder("g", 2) + callee + ".data\n datum: .long 0\n"};
      expectSameInBothLayouts(test);
    }
}

TEST(Entries, ProvedCallsGoStraightToMovedCode) {
  Case test{addressOf("f", 4) + call + addressOf("g", 4) + call + keepResults,
            {},
            adder("f", 1) + adder("g", 2)};
  test.options.layout = Layout::relocate;
  Outcomes proved = expectSame(test);
  EXPECT_EQ(proved.count("s_branch"), 0U);

  // With an unproved call beside them, only that one takes a jump.
  test.body = callThroughTable(0) + test.body;
  test.after += adder("h", 3) + table;
  Outcomes mixed = expectSame(test);
  constexpr unsigned addedByThreeSplits = 3;
  EXPECT_EQ(mixed.after.steps - mixed.before.steps, addedByThreeSplits + 1);
}

TEST(Entries, MovedFunctionsReuseTheRoomThatOthersLeave) {
  std::string functions, offsets = ".rodata\n .p2align 2\n table:\n", calls;
  for (unsigned index = 0; index < 40; ++index) {
    functions += adder(formatv("f{0}", index), index, filler(1000 + 64 * index));
    offsets += formatv(".long f{0} - table\n", index);
    calls += callThroughTable(index);
  }
  Case test{calls + keepResults, {}, functions + offsets};
  test.options.layout = Layout::relocate;
  Outcomes outcomes = expectSame(test);
  EXPECT_LT(outcomes.output.size(), outcomes.input.size() * 1.2);
}

TEST(Entries, ALabelWhoseAddressEscapesStaysValid) {
  std::string toLanes =
      addressOf("again", 4) + "v_writelane_b32 v9, s4, 0\n v_writelane_b32 v9, s5, 1\n";
  std::string jump = "v_readlane_b32 s8, v9, 0\n v_readlane_b32 s9, v9, 1\n s_set_pc_i64 s[8:9]\n";
  Case test{"s_mov_b32 s10, 2\n s_call_i64 s[30:31], f\n" + keepResults,
            {},
            function("f", toLanes + growingSite +
                              "again: v_add_nc_u32 v5, 1, v5\n s_sub_co_u32 s10, s10, 1\n"
                              "s_cbranch_scc1 done\n" +
                              jump + "done: s_set_pc_i64 s[30:31]")};
  expectSameInBothLayouts(test);
}

TEST(Refusals, NameTheTrueCause) {
  const std::string store = "ds_store_2addr_b32 v0, v1, v2 offset1:5\n";
  EXPECT_THAT(refusalOf({"s_setreg_b32 hwreg(HW_REG_WAVE_MODE, 0, 4), s7\n" + store}),
              HasSubstr("the write of MODE at k+0x0 leaves unknown"));
  EXPECT_THAT(refusalOf({"s_cbranch_scc1 1f\n s_set_vgpr_msb 0x10\n 1:" + store}),
              HasSubstr("differs between the paths"));

  Case full{"v_mov_b64 v[2:3], src_flat_scratch_base_lo\n" + keepSgprs(0, 106) + keepVgprs(1, 128),
            {.vgprs = 128, .sgprs = 106, .maxWorkgroupSize = 1024}};
  full.options.keepsScratchSize = true;
  EXPECT_THAT(refusalOf(full), ::testing::AllOf(HasSubstr("no SGPR is free"),
                                                HasSubstr("rewrite the file ahead of time")));
}

} // namespace
} // namespace restep::testing
