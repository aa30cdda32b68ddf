// Code addresses of every kind, in code that grows.
#include "formats/elf/writer.h"
#include "rewritten.h"

namespace restep::testing {
namespace {

using llvm::formatv;

const std::string keepResults = keepVgprs(2, 6);
/// Enough growth to push the code after it out of its section.
const std::string muchGrowth = ".rept 700\n" + growingSite + ".endr\n";
const std::string callee =
    function("f", growingSite + "v_add_nc_u32 v5, 7, v5\n s_set_pc_i64 s[30:31]");

/// Jumps to `label` as Tensile does, whichever way it lies.
std::string tensileJump(const std::string &label, const std::string &jump = "s_set_pc_i64 s[4:5]") {
  return formatv(R"(
    s_get_pc_i64 s[4:5]
    8: s_add_co_i32 s6, {0} - 8b - 4, 4
    s_wait_alu 0
    s_cmp_ge_i32 s6, 0
    s_cbranch_scc1 9f
    s_abs_i32 s6, s6
    s_sub_co_u32 s4, s4, s6
    s_sub_co_ci_u32 s5, s5, 0
    {1}
    s_branch 7f
    9: s_add_co_u32 s4, s4, s6
    s_wait_alu 0
    s_add_co_ci_u32 s5, s5, 0
    {1}
    7:
  )",
                 label, jump);
}

TEST(Addresses, DataKeepsItsAddress) {
  std::string data = ".data\n .globl shared\n shared: .long 5, 6\n local: .long 7, 8\n";
  Case test{muchGrowth + addressOf("local", 4) + R"(
    s_get_pc_i64 s[6:7]
    s_add_co_u32 s6, s6, shared@gotpcrel32@lo+4
    s_add_co_ci_u32 s7, s7, shared@gotpcrel32@hi+12
    s_load_b64 s[8:9], s[6:7], 0
    v_mov_b32 v6, 0
    s_wait_kmcnt 0
    global_store_b32 v6, v0, s[8:9] offset:4
    global_load_b32 v4, v6, s[4:5] offset:4
    global_load_b32 v5, v6, s[8:9]
    s_wait_loadcnt 0
  )" + keepResults,
            {},
            data};
  Outcomes outcomes = expectSameInBothLayouts(test);
  EXPECT_EQ(outcomes.after.waves.at(0).vgprs[4][0], 8U);
  EXPECT_EQ(outcomes.after.waves.at(0).vgprs[5][0], 5U);
}

TEST(Addresses, ABiasedArrayBaseInsideTheCodeKeepsItsValue) {
  // The index is whatever leads from the base to the table, as if a compiler had folded it.
  for (const char *base : {"f", "f + 8"}) {
    Case test{formatv(R"(
      {1}
      s_get_pc_i64 s[4:5]
      1: s_add_nc_u64 s[4:5], s[4:5], {0} - 1b
      global_load_b32 v4, v6, s[4:5]
      s_wait_loadcnt 0
      {2}
    )",
                      base, muchGrowth, keepResults),
              {},
              callee + ".data\n table: .long 77\n"};
    ByteVector input = assembleCase(test);
    object::CodeObject parsed = must(object::CodeObject::parse(input));
    auto find = [&](StringRef name) {
      return std::ranges::find(parsed.symbols, name, &object::Symbol::name)->address;
    };
    uint32_t index = find("table") - find("f") - (base[1] ? 8 : 0);
    test.prepare = [&](emulator::Wave &wave) { wave.vgprs[6].fill(index); };
    test.options.layout = Layout::relocate;
    EXPECT_EQ(expectSameObject(input, test).after.waves.at(0).vgprs[4][0], 77U);
  }
}

TEST(Addresses, FunctionPointersMayTravelAnywhere) {
  std::string call = "s_swap_pc_i64 s[30:31], s[8:9]\n";
  for (const std::string &route : {
           addressOf("table", 4) + "s_load_b64 s[8:9], s[4:5], 8\n s_wait_kmcnt 0\n",
           addressOf("f", 4) +
               "v_writelane_b32 v9, s4, 3\n v_writelane_b32 v9, s5, 4\n s_mov_b64 s[4:5], 0\n"
               "s_call_i64 s[30:31], g\n v_readlane_b32 s8, v9, 3\n v_readlane_b32 s9, v9, 4\n",
           addressOf("f", 4) + "v_mov_b64 v[8:9], s[4:5]\n scratch_store_b64 off, v[8:9], off\n"
                               "scratch_load_b64 v[10:11], off, off\n s_wait_loadcnt 0\n"
                               "v_readfirstlane_b32 s8, v10\n v_readfirstlane_b32 s9, v11\n",
       }) {
    std::string parksReturn =
        function("g", "v_writelane_b32 v12, s30, 0\n v_writelane_b32 v12, s31, 1\n"
                      "s_call_i64 s[30:31], f\n v_readlane_b32 s20, v12, 0\n"
                      "v_readlane_b32 s21, v12, 1\n s_set_pc_i64 s[20:21]");
    Case test{formatv("{0}{1}{2}{3}", muchGrowth, route, call, keepResults),
              {.scratchBytes = 8},
              parksReturn + callee +
                  ".section .data.rel.ro,\"aw\"\n .p2align 3\n table: .quad g, f\n"};
    expectSameInBothLayouts(test);
    test.options.layout = Layout::relocate;
    std::string source =
        kernelSource(test.body, {.ldsBytes = 320 * 1024, .scratchBytes = 8}) + test.after;
    expectSameObject(
        assemble(source + metadataSource({{.ldsBytes = 320 * 1024, .scratchBytes = 8}}),
                 {"--strip-all"}),
        test);
  }
}

TEST(Addresses, AStaleHalfOfACalledAddressIsNoUseOfIt) {
  Case test{addressOf("f", 4) +
                "s_swap_pc_i64 s[30:31], s[4:5]\n s_mov_b32 s4, 2.0\n"
                "v_pk_mul_f32 v[4:5], s[4:5], v[4:5] op_sel_hi:[0,1]\n" +
                growingSite + keepResults,
            {.ldsBytes = 320 * 1024}};
  expectSameObject(
      assemble(kernelSource(test.body, test.shape) + callee + metadataSource({test.shape}),
               {"--strip-all"}),
      test);
}

TEST(Addresses, ALoopThatCountsInHalfOfOneIsFollowedToAnEnd) {
  Case test{R"(
    s_get_pc_i64 s[4:5]
    s_mov_b32 s6, 3
    1: s_add_co_u32 s4, s4, 0x10000
    s_sub_co_u32 s6, s6, 1
    s_cmp_lg_u32 s6, 0
    s_cbranch_scc1 1b
    s_mov_b64 s[4:5], 0
  )" + growingSite +
            keepResults};
  expectSameInBothLayouts(test);
}

TEST(Addresses, TensileJumpsAndCallsFollowTheirTargets) {
  Outcomes outcomes = expectSameInBothLayouts(
      {"s_mov_b32 s10, 2\n" + tensileJump("forward") + "s_endpgm\n back:" + muchGrowth +
           "s_sub_co_i32 s10, s10, 1\n forward: v_add_nc_u32 v4, 3, v4\n" +
           tensileJump("f", "s_swap_pc_i64 s[30:31], s[4:5]") +
           "s_cmp_eq_u32 s10, 0\n s_cbranch_scc1 done\n" + tensileJump("back") +
           "done:" + keepResults,
       {},
       callee});
  EXPECT_THAT(outcomes.rewritten.addresses.pinned, ::testing::IsEmpty());
}

TEST(Addresses, PrefetchesStillPointAtTheirCode) {
  Outcomes outcomes = expectSameInBothLayouts(
      {"s_prefetch_inst_pc_rel 24, null, 0\n s_get_pc_i64 s[4:5]\n"
       "ds_store_2addr_b32 v0, v1, v1 offset1:32\n s_prefetch_inst s[4:5], 0x100, null, 3\n"
       "s_branch 1f\n 1:" +
       keepResults});
  EXPECT_EQ(outcomes.count("s_prefetch_inst_pc_rel 0x20"), 1U);
}

TEST(Addresses, ComputedJumpsKeepTheCodeWhereItIs) {
  std::string cases =
      "a: v_mov_b32 v4, 1\n b:" + growingSite + "c: v_add_nc_u32 v5, 1, v5\n" + keepResults;
  for (const std::string &jump : {
           "s_get_pc_i64 s[4:5]\n s_add_co_u32 s4, s4, s2\n s_add_co_ci_u32 s5, s5, 0\n "
           "s_set_pc_i64 s[4:5]\n" +
               cases,
           "s_get_pc_i64 s[4:5]\n 1:" + addressOf("offsets", 6) +
               "s_load_b64 s[6:7], s[6:7], 0\n s_wait_kmcnt 0\n"
               "s_add_nc_u64 s[4:5], s[4:5], s[6:7]\n s_set_pc_i64 s[4:5]\n" +
               cases + "s_endpgm\n .rodata\n offsets: .quad b - 1b\n .text\n",
           "s_call_i64 s[4:5], 1f\n s_endpgm\n" + cases +
               "s_endpgm\n 1: s_add_nc_u64 s[4:5], s[4:5], 4\n s_set_pc_i64 s[4:5]",
       }) {
    Case test{jump, {}, "", [](emulator::Wave &wave) { wave.sgprs[2] = 16; }};
    ByteVector input = assembleCase(test);
    rewrite::Rewritten result = must(rewrite::rewriteObject(input, {}));
    EXPECT_EQ(result.costs.layout, Layout::preserve);
    EXPECT_THAT(result.costs.fallbackReason, HasSubstr("not accounted for"));
    Emulation after = runPatterned(result.output->toBytes(), test, emulator::Stepping::a0);
    EXPECT_EQ(after.error(), "");
    EXPECT_TRUE(after.lds == runPatterned(input, test, emulator::Stepping::b0).lds);
    test.options.layout = Layout::relocate;
    EXPECT_THAT(refusalOf(test), HasSubstr("not accounted for"));
  }
}

TEST(Addresses, ATableAmongTheCodeKeepsTheCodeWhereItIs) {
  Outcomes outcomes =
      expectSame({growingSite +
                  "s_get_pc_i64 s[4:5]\n 1: s_load_b32 s6, s[4:5], 0x100\n s_wait_kmcnt 0\n"
                  "v_mov_b32 v4, s6\n" +
                  keepResults + "s_endpgm\n .org 1b + 0x100\n .long 0xbf850001, -1\n"});
  EXPECT_EQ(outcomes.rewritten.costs.layout, Layout::preserve);
  EXPECT_EQ(outcomes.after.waves.at(0).vgprs[4][0], 0xbf850001);
}

TEST(Reach, BranchesPushedOutOfReachGetThere) {
  std::string loop = "s_mov_b32 s10, 2\n top: s_cmp_eq_u32 s10, 1\n s_cbranch_scc1 skip\n" +
                     muchGrowth + filler(119000) +
                     "skip: s_call_i64 s[30:31], f\n s_sub_co_i32 s10, s10, 1\n s_cmp_lg_u32 s10, "
                     "0\n s_cbranch_scc1 top\n";
  expectSameInBothLayouts({"s_branch go\n" + callee + "go:" + loop + keepResults});
  expectSameInBothLayouts(
      {"s_call_i64 s[30:31], f\n" + muchGrowth + filler(119000) + keepResults, {}, callee});
}

TEST(Reach, AddPcIsReplacedAtAnyDistance) {
  for (unsigned distance : {64, 300000, 3000000}) {
    Outcomes outcomes = expectSameInBothLayouts({formatv(R"(
      s_cmp_eq_u32 0, 0
      .long 0xbe804bfe
      .quad forward - . - 8
      back: s_cselect_b32 s6, 1, 2
      v_mov_b32 v4, s6
      {1}
      s_endpgm
      {0}
      forward: v_add_nc_u32 v5, 1, v5
      v_add_nc_u32 v5, 2, v5
      .long 0xbe804bff
      .long back - . - 4
    )",
                                                         filler(distance), keepResults)});
    EXPECT_EQ(outcomes.count("s_add_pc_i64"), 0U);
  }
}

TEST(Reach, FarSitesInDenseCodeNeedNoPaddingAndNoRegisters) {
  Case test{"s_mov_b64 s[0:1], 1\n s_cmp_eq_u32 0, 0\n" + growingSite + filler(300000) +
                "s_cselect_b32 s2, s2, 2\n" + keepSgprs(0, 100) + keepVgprs(1, 4),
            {.sgprs = 106}};
  test.options.layout = Layout::preserve;
  expectSame(test);
  test.body =
      "s_mov_b64 s[0:1], 1\n" + growingSite + keepSgprs(0, 106) + filler(200000) + keepVgprs(1, 4);
  expectSame(test);
}

TEST(Objects, UndecodableWordsAreCarriedUnlessTheyCanRun) {
  std::string junk = ".long 0, 0, 0xffffffff, 0xdeadbeef, 0xd4000000\n";
  Outcomes outcomes = expectSameInBothLayouts(
      {growingSite + "s_branch 1f\n" + junk + "1: s_call_i64 s[30:31], f\n" + keepResults,
       {},
       junk + callee});
  EXPECT_EQ(asText(outcomes.output).count("\xff\xff\xff\xff\xef\xbe\xad\xde"), 2U);
  EXPECT_THAT(refusalOf({growingSite + ".long 0xffffffff"}), HasSubstr("k+0x10: .long 0xffffffff"));
}

TEST(Objects, NeedNoSizesKernelsOrCode) {
  expectSameInBothLayouts({growingSite + keepResults, {}, ".size k, 0\n"});
  EXPECT_FALSE(
      must(rewrite::rewriteObject(assemble(".text\n .data\n .globl x\n x: .long 1"), {})).output);
  ByteVector library = assemble(callee);
  EXPECT_THAT(disassemble(must(rewrite::rewriteObject(library, {})).output->toBytes()),
              Not(HasSubstr("2addr")));
}

TEST(Objects, ManyKernelsAndFunctionsComeOutTheSameForAnyJobs) {
  std::string source;
  std::vector<KernelShape> shapes(2000);
  for (auto [index, shape] : llvm::enumerate(shapes)) {
    shape = {.name = index == 1999 ? "k" : "k" + std::to_string(index), .ldsBytes = 320 * 1024};
    std::string name = "f" + std::to_string(index);
    source +=
        kernelSource(addressOf(name, 4) + "s_swap_pc_i64 s[30:31], s[4:5]\n" + keepResults, shape) +
        function(name, growingSite + filler(index % 7 ? 4 : 2400) + "s_set_pc_i64 s[30:31]");
  }
  // There is enough code for every stage to share among its threads.
  Outcomes outcomes = expectSameObject(assemble(source + metadataSource(shapes)), {});
  EXPECT_TRUE(must(rewrite::rewriteObject(outcomes.input, {.jobs = 3})).output->toBytes() ==
              outcomes.output);
}

TEST(Objects, RelocatableOnesStillLink) {
  Case test{muchGrowth + addressOf("f", 4) + "s_swap_pc_i64 s[30:31], s[4:5]\n" +
                addressOf("table", 4) +
                "s_load_b64 s[4:5], s[4:5], 0\n s_wait_kmcnt 0\n s_swap_pc_i64 s[30:31], s[4:5]\n" +
                keepResults,
            {.ldsBytes = 320 * 1024}};
  ByteVector input =
      assembleObject(kernelSource(test.body, test.shape) + ".section .text.f,\"ax\"\n" +
                     function("g", growingSite + "s_set_pc_i64 s[30:31]") + callee +
                     ".data\n table: .quad f\n" + metadataSource({test.shape}));
  Emulation before = runPatterned(link({input}), test, emulator::Stepping::b0);
  for (Layout layout : {Layout::relocate, Layout::preserve}) {
    ByteVector output = must(rewrite::rewriteObject(input, {layout})).output->toBytes();
    Emulation after = runPatterned(link({output}), test, emulator::Stepping::a0);
    EXPECT_EQ(after.error(), "");
    EXPECT_TRUE(after.lds == before.lds);
  }
}

TEST(Objects, TrampolinesDoNotWidenTheReachOfAComputedJump) {
  std::string jump = "s_get_pc_i64 s[4:5]\n s_add_nc_u64 s[4:5], s[4:5], s[2:3]\n"
                     "s_set_pc_i64 s[4:5]\n";
  std::string safeLoad = "s_mov_b32 m0, 0\n cluster_load_b32 v8, v1, s[0:1]\n s_wait_xcnt 0\n";
  ByteVector input =
      assembleObject(kernelSource(jump + growingSite) +
                     function("f", safeLoad + "s_set_pc_i64 s[30:31]") + metadataSource({{}}));
  ByteVector output = must(rewrite::rewriteObject(input, {})).output->toBytes();
  EXPECT_TRUE(must(rewrite::checkObject(output, {})).safe());
}

TEST(Objects, AnOutputThatWouldNotPassTheCheckIsRefused) {
  // The load's address lies past the object's end, until trampolines go there. It then seems to
  // read the code, which makes any words that could run count as instructions.
  auto caseWith = [](uint64_t distance) {
    return Case{growingSite + formatv(R"(
                  s_get_pc_i64 s[4:5]
                  s_load_b32 s6, s[4:5], {0}
                  s_endpgm
                  .long -1
                  s_clause 1
                  s_endpgm
                  .long -1
                )",
                                      distance)
                                  .str(),
                {},
                "",
                {},
                {Layout::preserve}};
  };
  ByteVector input = assembleCase(caseWith(0));
  object::CodeObject parsed = must(object::CodeObject::parse(input));
  uint64_t toTrampolines = object::appendAddress(parsed) - parsed.kernels.at(0).entry;
  EXPECT_EQ(refusalOf(caseWith(toTrampolines + 0x10000)), "");
  EXPECT_THAT(refusalOf(caseWith(toTrampolines)), HasSubstr("would be taken for a site"));
}

TEST(Objects, ABranchThatTheLinkerAimsMustStillReach) {
  auto objectWith = [](unsigned gap) {
    return assembleObject(kernelSource("v_mov_b32 v2, 7\n s_branch far\n s_cbranch_scc1 far\n"
                                       "back:\n" +
                                       muchGrowth + filler(gap) +
                                       ".globl far\n .protected far\n far: s_cmp_eq_u32 0, 1\n"
                                       "s_cbranch_scc1 back\n" +
                                       keepResults) +
                          metadataSource({{}}));
  };
  for (bool reaches : {true, false}) {
    ByteVector input = objectWith(reaches ? 100000 : 119000);
    rewrite::Rewritten rewritten = must(rewrite::rewriteObject(input, {}));
    EXPECT_EQ(rewritten.costs.layout, reaches ? Layout::relocate : Layout::preserve);
    Emulation after = runPatterned(link({rewritten.output->toBytes()}), {}, emulator::Stepping::a0);
    EXPECT_EQ(after.error(), "");
    EXPECT_TRUE(after.lds == runPatterned(link({input}), {}, emulator::Stepping::b0).lds);
  }
}

} // namespace
} // namespace restep::testing
