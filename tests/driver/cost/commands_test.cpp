// `cost`, and what the other commands say about loops and source lines.
#include "driver/fixture.h"

namespace restep::testing {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

std::string loopOf(const std::string &body) {
  return "1:\n" + body + "\n s_sub_co_u32 s20, s20, 1\n s_cbranch_scc0 1b\n";
}

const std::string pairedLoad = "ds_load_2addr_b32 v[2:3], v0 offset1:3\n s_wait_dscnt 0\n";
const std::string tensorLoad = "tensor_load_to_lds s[8:11], s[12:19]\n";
const std::string firstLoop = "files/0/objects/0/loops/0/";

class Cost : public CommandTest {
protected:
  void writeKernel(const std::string &body) {
    write("in.co", assembleKernel(body, {.vgprs = 64, .ldsBytes = 512}));
  }
  static double numberAt(const std::string &report, const std::string &path) {
    return std::stod(jsonAt(report, firstLoop + path));
  }
};

TEST_F(Cost, SplitsTheDifferenceByRule) {
  writeKernel(loopOf(pairedLoad + "v_wmma_f32_16x16x128_fp8_fp8 v[8:15], v[16:31], v[32:47], 0\n"
                                  "v_cvt_f32_fp8 v4, v8 clamp\n ds_store_b32 v0, v4"));
  std::string report = expect(0, "restep cost in.co --json");
  EXPECT_EQ(numberAt(report, "instructions"), 7);
  double b0 = numberAt(report, "modelled_cycles/b0");
  double least = numberAt(report, "modelled_cycles/a0_least");
  double rewritten = numberAt(report, "modelled_cycles/rewritten");
  EXPECT_GT(b0, 56);
  EXPECT_GT(least, b0 + 8);
  EXPECT_GE(rewritten, least);
  EXPECT_EQ(numberAt(report, "modelled_cycles_by_rule/slower-wmma"), 8);
  EXPECT_GT(numberAt(report, "modelled_cycles_by_rule/e5m3-unpack"), 5);
  double sum = 0;
  llvm::json::Value shares =
      must(llvm::json::parse(jsonAt(report, firstLoop + "modelled_cycles_by_rule")));
  for (const auto &share : *shares.getAsObject())
    sum += share.second.getAsNumber().value();
  EXPECT_NEAR(sum, rewritten - b0, 1);

  // The summary of a rewrite comes by another way, and has to agree.
  EXPECT_THAT(
      expect(0, "restep rewrite in.co -o out.co"),
      HasSubstr(
          llvm::formatv("Worst loop: k+0x0, modelled at {0:f0} cycles a trip, against {1:f0} on B0",
                        rewritten, b0)
              .str()));
  EXPECT_EQ(expect(0, "restep cost in.co out.co --json"), report);
  expect(0, "restep rewrite in.co -o kept.co --layout preserve");
  EXPECT_GT(numberAt(expect(0, "restep cost in.co kept.co --json"), "modelled_cycles/rewritten"),
            rewritten + 32);
}

TEST_F(Cost, ListsOnlyLoopsAndTheWorstFirst) {
  // The second site is in a cold block, which jumps back but runs once.
  writeKernel(loopOf(pairedLoad + "global_load_b32 v5, v0, s[0:1]\n s_wait_loadcnt 0") +
              "s_cbranch_vccz cold\n back: s_nop 0\n" +
              loopOf("ds_store_2addr_b32 v0, v1, v2 offset1:1") + loopOf("v_mov_b32 v1, 0") +
              "s_endpgm\n cold:" + pairedLoad + "s_branch back");
  expect(0, "restep rewrite in.co -o out.co --layout preserve");
  std::string report = expect(0, "restep cost in.co out.co --json");
  EXPECT_EQ(numberAt(report, "instructions"), 3);
  EXPECT_EQ(jsonAt(report, "files/0/objects/0/loops/1/offset"), "0");
  EXPECT_EQ(jsonAt(report, "files/0/objects/0/loops/2"), "missing");
  write("safe.co", safeObject());
  EXPECT_THAT(expect(0, "restep cost safe.co"), HasSubstr("No loop"));
  write("refused.co", refusedObject());
  expect(3, "restep cost refused.co");
  expect(2, "restep cost missing.co");
}

TEST_F(Cost, NamesLostMulticastsAlsoInATree) {
  write("tree/a.co", assembleKernel(loopOf(tensorLoad + pairedLoad)));
  write("tree/b.co", unsafeObject());
  EXPECT_THAT(expect(0, "restep rewrite tree -o out"),
              AllOf(HasSubstr("Worst loop: tree/a.co: k+0x0"),
                    HasSubstr("Lost multicasts: 1 load in 1 file")));
  EXPECT_THAT(expect(0, "restep cost tree out"),
              AllOf(HasSubstr("LOST MULTICASTS"), HasSubstr("tree/a.co")));
  EXPECT_THAT(expect(0, "restep rewrite tree/b.co -o b.co"), Not(ContainsRegex("Worst|multicast")));
}

TEST_F(Cost, GivesSourceLines) {
  write("in.co", compileOpenCl(R"(kernel void k(global int *out, local int *in, int count) {
      #pragma nounroll
      for (int i = 0; i < count; ++i)
        out[i] = in[i] * in[i + 9];
    })",
                               {"-O2", "-g", "-cl-no-stdinc"}));
  EXPECT_THAT(expect(0, "restep cost in.co"), ContainsRegex("k\\+0x[0-9a-f]+ +in.cl:3 "));
  EXPECT_THAT(expect(1, "restep check in.co --sites"), ContainsRegex("ds-2addr .* ; in.cl:4\n"));
  EXPECT_THAT(expect(1, "restep check in.co --sites --json"), HasSubstr("\"in.cl:4\""));
}

TEST_F(Cost, ChecksAssemblyAsACompilerWould) {
  std::string text = "\xEF\xBB\xBF.file 1 \"other.cl\"\r\nf:\r\n.loc 1 77\r\n"
                     "ds_load_2addr_b32 v[2:3], v0 offset1:3\r\n.loc 1 78\r\ns_endpgm\r\n";
  write("src/k.s", asBytes(text));
  write("src/K.S", asBytes("#define N 3\n#if N\nds_load_addtid_b32 v1 offset:N\n#endif\ns_endpgm"));
  EXPECT_THAT(expect(1, "restep check src/k.s"), ::testing::StartsWith("src/k.s:4: ds-2addr: "));
  EXPECT_THAT(expect(1, "restep check src/K.S"), ::testing::StartsWith("src/K.S:3: ds-addtid: "));
  write("safe.s", asBytes("s_endpgm"));
  expect(0, "restep check safe.s");
  write("bad.s", asBytes("s_nop 0\nv_bogus v0\n"));
  EXPECT_THAT(expect(2, "restep check bad.s 2>&1"),
              HasSubstr("bad.s:2:1: error: invalid instruction"));
}

TEST_F(Cost, DiffCountsAsRewriteDoes) {
  writeKernel(loopOf(pairedLoad + "v_cvt_f32_fp8 v4, v2 clamp") + "s_add_pc_i64 0\n s_endpgm\n" +
              pairedLoad);
  for (std::string layout : {"relocate", "preserve"}) {
    std::string report = expect(0, "restep rewrite in.co -o out.co --json --layout " + layout);
    std::string function = "files/0/objects/0/functions/0/";
    EXPECT_THAT(expect(0, "restep diff in.co out.co"),
                HasSubstr("+" + jsonAt(report, function + "instructions_added") +
                          " instructions, +" + jsonAt(report, function + "bytes_added") +
                          " bytes"));
  }
}

TEST_F(Cost, DiffShowsAFieldThatLlvmDoesNotPrint) {
  writeKernel(".long 0xCC350000, 0x00010080, 0xCC330000, 0x04A23108");
  EXPECT_THAT(expect(0, "restep rewrite in.co -o out.co && restep diff in.co out.co"),
              AllOf(ContainsRegex("\n-[^\n]*CC350000 00010080"),
                    ContainsRegex("\n\\+[^\n]*CC350000 04010080")));
}

} // namespace
} // namespace restep::testing
