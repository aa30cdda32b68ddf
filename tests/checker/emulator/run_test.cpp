// Launches, faults, hazards, and the command that reports them.
#include "support.h"

namespace restep::testing {
namespace {

using emulator::FaultKind;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;

/// Runs with a buffer's address in s[4:5] and each lane's offset in v1.
Emulation runWithBuffer(const std::string &body, const emulator::Launch &launch = {}) {
  return runAssembly("s_load_b64 s[4:5], s[0:1], 0\n v_lshlrev_b32 v1, 2, v0\n s_wait_kmcnt 0\n" +
                         body,
                     {}, launch, {ByteVector(256)});
}

/// `before` and `after` are a hazard with `tooLittle` between them, and none with `enough`.
struct Dependency {
  FaultKind kind;
  std::string before, tooLittle, enough, after;
};

void expectDependencies(const std::vector<Dependency> &all, const emulator::Launch &launch = {}) {
  for (const Dependency &each : all) {
    SCOPED_TRACE(each.before + " ... " + each.after);
    Emulation early =
        runWithBuffer(each.before + "\n" + each.tooLittle + "\n" + each.after, launch);
    ASSERT_TRUE(early.fault);
    EXPECT_EQ(early.fault->kind, each.kind) << early.error();
    EXPECT_EQ(runWithBuffer(each.before + "\n" + each.enough + "\n" + each.after, launch).error(),
              "");
  }
}

std::string nops(unsigned count) { return llvm::formatv(".rept {0}\n v_nop\n .endr\n", count); }

const std::string load = "global_load_b32 v2, v1, s[4:5]\n";
const std::string multiGroup = nops(2) + "s_setreg_imm32_b32 hwreg(1, 25, 1), 1\n";
const std::string expert = "s_setreg_imm32_b32 hwreg(26, 0, 2), 2\n";
const std::string halves = "v_wmma_f32_16x16x32_f16 v[8:15], v[16:23], v[24:31], 0\n";
const std::string accumulating = "v_wmma_f32_16x16x32_f16 v[8:15], v[16:23], v[24:31], v[32:39]\n";
const std::string bytes = "v_wmma_f32_16x16x64_fp8_fp8 v[8:15], v[16:23], v[24:31], 0\n";

TEST(Hazards, PendingLoads) {
  constexpr FaultKind kind = FaultKind::pendingLoad;
  expectDependencies({
      {kind, load + "global_load_b32 v3, v1, s[4:5]", "s_wait_loadcnt 2", "s_wait_loadcnt 1",
       "v_mov_b32 v4, v2"},
      {kind, load, "s_wait_dscnt 0", "s_wait_loadcnt_dscnt 0x3F", "v_mov_b32 v2, 0"},
      {kind, "ds_load_b64 v[2:3], v1", "s_wait_loadcnt 0", "s_wait_idle", "ds_store_b32 v1, v3"},
      {kind, "flat_load_b32 v2, v1, s[4:5]", "s_wait_loadcnt 0", "s_wait_loadcnt_dscnt 0",
       "v_mov_b32 v4, v2"},
      {kind, "s_load_b32 s6, s[4:5]\n s_load_b32 s7, s[4:5]", "s_wait_kmcnt 1", "s_wait_kmcnt 0",
       "v_mov_b32 v4, s6"},
      {kind, "s_barrier_signal_isfirst -1", "", "s_barrier_wait -1", "s_cselect_b32 s6, 1, 0"},
      {kind, "s_set_vgpr_msb 0x40\n" + load, "s_set_vgpr_msb 1", "s_set_vgpr_msb 0",
       "v_mov_b32 v4, v2"},
  });
}

TEST(Hazards, ReplaySources) {
  constexpr FaultKind kind = FaultKind::replaySource;
  expectDependencies({
      {kind, multiGroup + load, "s_wait_xcnt 1", "s_wait_xcnt 0", "v_mov_b32 v1, 0"},
      {kind, multiGroup + load, "", "s_wait_loadcnt 0", "s_mov_b32 exec_lo, 1"},
      {kind, multiGroup + load, "", "s_load_b32 s6, s[0:1]", "s_mov_b32 s4, 0"},
      {kind, multiGroup + "s_load_b32 s6, s[4:5]", "", "s_branch 0", "s_mov_b32 s5, 0"},
  });
  EXPECT_EQ(runWithBuffer(load + "v_mov_b32 v1, 0").error(), "");
}

TEST(Hazards, ExpertScheduling) {
  constexpr FaultKind kind = FaultKind::expertWait;
  expectDependencies({
      {kind, expert + "v_mov_b32 v1, 0\n v_mov_b32 v3, 0", "s_wait_alu depctr_va_vdst(2)",
       "s_wait_alu depctr_va_vdst(1)", load},
      {kind, expert + "v_mov_b32 v3, v2", "", "s_wait_alu depctr_va_vdst(0)", "ds_load_b32 v2, v1"},
      {kind, expert + "ds_store_b32 v1, v2", "s_wait_alu depctr_va_vdst(0)",
       "s_wait_alu depctr_vm_vsrc(0)", "v_mov_b32 v2, 0"},
      {kind, expert + "ds_store_b32 v1, v2", "", "s_wait_dscnt 0", "v_mov_b32 v1, 0"},
  });
}

TEST(Hazards, LateMatricesOnA0) {
  constexpr FaultKind kind = FaultKind::expertWait;
  auto wait = [](unsigned count) {
    return llvm::formatv("s_wait_alu depctr_va_vdst({0})", count).str();
  };
  std::string other = "v_wmma_f32_16x16x64_fp8_fp8 v[32:39], v[40:47], v[48:55], v[56:63]\n";
  std::string scaled = "v_wmma_scale_f32_16x16x128_f8f6f4 v[8:15], v[16:31], v[32:47], 0, v2, v3\n";
  std::string start = wait(0) + "\n" + expert, store = "ds_store_b32 v1, v8";
  expectDependencies({{kind, start + bytes, nops(3), wait(0), "ds_load_b32 v16, v1"},
                      {kind, start + bytes, "s_nop 7", nops(4), "ds_load_b32 v31, v1"},
                      {kind, start + bytes + other, wait(1), wait(0), "ds_load_b32 v56, v1"},
                      {kind, start + scaled, nops(7), wait(0), "ds_load_b32 v3, v1"},
                      {kind, start + bytes + other, wait(2), wait(1), store},
                      // Another VALU instruction may end first, so it does not count.
                      {kind, start + bytes + "v_mov_b32 v2, 0", wait(1), wait(0), store}},
                     onA0());
}

TEST(Hazards, Clauses) {
  expectDependencies({{FaultKind::brokenClause, "s_clause 2\n" + load, "s_branch 0", "s_nop 0",
                       "global_load_b32 v3, v1, s[4:5]\n v_mov_b32 v4, 0"}});
}

TEST(Hazards, BankSwitchAfterModeWrite) {
  expectDependencies({{FaultKind::lostBankSwitch, multiGroup, "", "s_nop 0", "s_set_vgpr_msb 0"}});
}

TEST(Hazards, MatrixGaps) {
  constexpr FaultKind kind = FaultKind::wmmaGap;
  std::string chained = "v_wmma_f32_16x16x32_f16 v[32:39], v[8:15], v[24:31], 0";
  expectDependencies({
      {kind, halves, nops(3) + "s_nop 7", nops(3) + "v_mov_b32 v2, 0", "v_mov_b32 v3, v15"},
      {kind, halves, nops(3), nops(4), "v_mov_b32 v24, 0"},
      {kind, halves, nops(4), nops(5), chained},
      {kind, bytes, "", nops(1), "v_dual_mov_b32 v2, 0 :: v_dual_mov_b32 v3, v9"},
  });
  std::string scaled = "v_wmma_scale_f32_16x16x128_f8f6f4 v[8:15], v[16:31], v[32:47], 0, 0, 0";
  expectDependencies(
      {{kind, bytes, nops(3), nops(4), "v_mov_b32 v3, v8"},
       {kind, accumulating, nops(3), nops(4), "v_mov_b32 v39, 0"},
       {kind, scaled, nops(7), nops(8), "v_dual_mov_b32 v2, 0 :: v_dual_mov_b32 v17, 0"}},
      onA0());
  EXPECT_EQ(runWithBuffer(halves + "v_wmma_f32_16x16x32_f16 v[8:15], v[16:23], v[24:31], v[8:15]")
                .error(),
            "");
}

TEST(Hazards, ThatShippedCodeHasAreWarnings) {
  for (const std::string &code :
       {halves + "v_dual_mov_b32 v2, 0 :: v_dual_mov_b32 v17, 0",
        expert + halves + "ds_load_b32 v16, v1", load + "global_load_b32 v1, v1, s[4:5]",
        accumulating + "v_mov_b32 v32, 0",
        std::string("v_perm_pk16_b4_u4 v[2:3], v1, v1, v[4:5]\n s_branch 0")}) {
    Emulation run = runWithBuffer(code);
    EXPECT_EQ(run.error(), "");
    EXPECT_EQ(run.warnings.size(), 1u) << code;
  }
}

TEST(Hazards, OfTheLastVgprAndOfFollowers) {
  auto warningsOf = [](const std::string &code) {
    return emulate(assembleKernel(code, {.vgprs = 16}), {}).warnings.size();
  };
  EXPECT_EQ(warningsOf("v_dual_add_f64 v[2:3], v[4:5], v[6:7] :: v_dual_mov_b32 v9, v15"), 1u);
  EXPECT_EQ(warningsOf("v_dual_add_f64 v[2:3], v[4:5], v[14:15] :: v_dual_mov_b32 v9, v11"), 0u);
  EXPECT_EQ(warningsOf("v_dual_add_f32 v2, v4, v6 :: v_dual_mov_b32 v9, v15"), 0u);
  EXPECT_EQ(warningsOf("v_perm_pk16_b4_u4 v[2:3], v1, v1, v[4:5]\n v_nop"), 0u);
}

TEST(A0, RunsTheLeanForms) {
  std::string first = "again: s_setreg_imm32_b32 hwreg(1, 25, 1), 1\n";
  EXPECT_EQ(emulate(assembleKernel(first), {}, onA0()).error(), "");
  EXPECT_EQ(emulate(assembleKernel(first + "s_branch again"), {}, onA0()).rule(), "setreg-mode");
  EXPECT_EQ(runWithBuffer("s_clause 1\n" + load + R"(
    global_load_b32 v3, v1, s[4:5]
    ds_load_b32 v4, v1
    ds_load_b32 v5, v1 offset:8
    ds_load_b32 v6, v1
    s_wait_dscnt 1
    v_add_f32 v4, v4, v5
  )" + bytes + "ds_load_b32 v16, v1\n ds_store_b32 v1, v8",
                          onA0())
                .error(),
            "");
}

TEST(A0, FaultsByRuleWhereB0DoesNot) {
  const std::pair<const char *, std::string> sites[] = {
      {"ds-2addr", "ds_store_2addr_b32 v1, v2, v3 offset1:1"},
      {"ds-addtid", "ds_load_addtid_b32 v2"},
      {"cluster-load", "s_mov_b32 m0, 3\n cluster_load_b32 v2, v1, s[4:5]"},
      {"tensor-mask", "s_mov_b32 s8, 0\n s_mov_b32 s12, 1\n tensor_load_to_lds s[8:11], s[12:19]"},
      {"barrier-isfirst", "s_barrier_signal_isfirst -3"},
      {"e5m3-unpack", "v_cvt_f32_fp8 v2, v1 clamp"},
      {"e5m3-pack", "v_cvt_pk_fp8_f32 v2, v1, v1 clamp"},
      {"e5m3-sr", "v_cvt_sr_fp8_f32 v2, v1, v1 clamp"},
      {"wmma-scale-wrap", "v_wmma_f32_16x16x128_f8f6f4 v[8:15], v[16:31], v[32:47], 0"},
      {"wmma-k128-f32", "v_wmma_f32_16x16x128_bf8_fp8 v[8:15], v[16:31], v[32:47], 0"},
      {"wmma-k128-f16", "v_wmma_f16_16x16x128_fp8_fp8 v[8:11], v[16:31], v[32:47], 0"},
      {"wmma-m32", "v_wmma_scale_f32_32x16x128_f4 v[48:63], v[16:31], v[32:39], 0, 0, 0"},
      {"wmma-spacing", bytes + "v_nop\n v_mov_b32 v2, v8"},
      {"wmma-completion",
       expert + bytes + ".rept 20\n v_mov_b32 v2, 0\n .endr\n ds_store_b32 v1, v8"},
      {"flat-scratch-base", "v_mov_b64 v[2:3], src_flat_scratch_base_lo"},
      {"setreg-mode", "v_nop\n v_nop\n s_nop 0\n s_setreg_imm32_b32 hwreg(1, 25, 1), 1"},
      {"add-pc", "s_add_pc_i64 0"},
      {"cvt-scale-block16", "v_cvt_scale_pk8_f16_fp8 v[8:11], v[2:3], v1 scale_sel:8"},
  };
  for (const auto &[rule, code] : sites) {
    EXPECT_EQ(runWithBuffer(code).error(), "");
    EXPECT_EQ(runWithBuffer(code, onA0()).rule(), rule);
  }
}

TEST(A0, RunsTheMendedForms) {
  EXPECT_EQ(runWithBuffer(multiGroup + R"(
    s_mov_b32 m0, 0x10000
    cluster_load_b32 v2, v1, s[4:5]
    s_mov_b32 s8, 0
    s_mov_b32 s12, 0x20000
    tensor_load_to_lds s[8:11], s[12:19]
    s_mov_b64 s[6:7], src_flat_scratch_base_lo
    v_cvt_pk_fp8_f32 v3, v1, v1
  )",
                          onA0())
                .error(),
            "");
}

TEST(Faults, NameTheirCause) {
  const std::tuple<FaultKind, const char *, const char *> faults[] = {
      {FaultKind::badAddress, "global_load_b32 v2, v1, s[4:5] offset:132", "outside every buffer"},
      {FaultKind::badAddress, "s_get_pc_i64 s[6:7]\n global_store_b32 v1, v1, s[6:7]", "writable"},
      {FaultKind::badAddress, "scratch_store_b32 off, v1, off offset:254", "scratch"},
      {FaultKind::badAddress, "s_set_pc_i64 s[4:5]", "no code"},
      {FaultKind::registerRange, "s_set_vgpr_msb 0x80\n v_mov_b32 v0, 0", "v512 is beyond the 512"},
      {FaultKind::registerRange, "s_mov_b32 m0, 600\n v_movrels_b32 v2, v3", "v603"},
      {FaultKind::trap, "s_trap 2", "trap 2"},
      {FaultKind::illegalInstruction, "s_code_end", "s_code_end"},
      {FaultKind::deadlock, "s_barrier_wait -1", "deadlock"},
      {FaultKind::stepLimit, "s_branch -1", "after 10000 steps"},
      {FaultKind::unimplemented, "s_alloc_vgpr 32", "s_alloc_vgpr"},
      {FaultKind::unimplemented, ".long 0xFFFFFFFF", "0xffffffff"},
  };
  for (const auto &[kind, code, cause] : faults) {
    Emulation run = runWithBuffer(
        code, {.block = {kind == FaultKind::deadlock ? 64u : 32u, 1, 1}, .maxSteps = 10000});
    ASSERT_TRUE(run.fault) << code;
    EXPECT_EQ(run.fault->kind, kind) << code;
    EXPECT_THAT(run.error(), HasSubstr(cause));
  }
}

TEST(Launch, GivesIdsWithAndWithoutClusters) {
  // As C, since an OpenCL kernel takes it that there are no clusters.
  ByteVector object = compileOpenCl(R"(
    #define AXIS(a) (__builtin_amdgcn_workgroup_id_##a() * __builtin_amdgcn_workgroup_size_##a() + \
                     __builtin_amdgcn_workitem_id_##a())
    __attribute__((device_kernel)) void k(unsigned *out) {
      unsigned x = AXIS(x), y = AXIS(y), z = AXIS(z);
      out[(z * __builtin_amdgcn_grid_size_y() + y) * __builtin_amdgcn_grid_size_x() + x] =
          x + 100 * y + 10000 * z;
    })",
                                    {"-xc", "-O2"});
  std::vector<uint32_t> expected(20 * 6 * 18);
  for (unsigned at = 0; at < expected.size(); ++at)
    expected[at] = at % 20 + 100 * (at / 20 % 6) + 10000 * (at / 120);
  for (std::optional<emulator::Extent> cluster : {std::optional<emulator::Extent>(), {{2, 1, 3}}}) {
    Emulation run = emulate(object, {ByteVector(4 * expected.size())},
                            {.grid = {4, 2, 6}, .block = {5, 3, 3}, .cluster = cluster});
    ASSERT_EQ(run.error(), "");
    EXPECT_EQ(valuesOf<uint32_t>(run.buffers[0]), expected);
  }
}

TEST(Launch, PlacesLocalBuffers) {
  ByteVector object = compileOpenCl("kernel void k(global int *out, local char *a, local int4 *b) "
                                    "{ *out = (local char *)b - a; }");
  Emulation run =
      emulate(object, {ByteVector(4), emulator::Argument::of(33), emulator::Argument::of(16)});
  EXPECT_THAT(valuesOf<int>(run.buffers[0]), ElementsAre(48));
  EXPECT_EQ(run.lds.size(), 64u);
}

TEST(Launch, PreloadsArguments) {
  ByteVector object =
      compileOpenCl("kernel void k(global int *out, int a, long b) { *out = a * b; }",
                    {"-O2", "-mllvm", "-amdgpu-kernarg-preload-count=8"});
  Emulation run =
      emulate(object, {ByteVector(4), emulator::Argument::of(6), emulator::Argument::of(7L)});
  EXPECT_THAT(valuesOf<int>(run.buffers[0]), ElementsAre(42));
}

TEST(Barriers, OfAClusterHoldItsWorkgroups) {
  // Each workgroup counts itself, then reads the count.
  Emulation run = runWithBuffer(R"(
    s_mov_b32 exec_lo, 1
    v_mov_b32 v2, 1
    global_atomic_add_u32 v1, v2, s[4:5]
    s_barrier_signal -3
    s_barrier_wait -3
    global_load_b32 v2, v1, s[4:5]
  )",
                                {.grid = {6, 1, 1}, .cluster = {{3, 1, 1}}});
  std::vector<uint32_t> counts;
  counts.reserve(run.waves.size());
  for (const Wave &wave : run.waves)
    counts.push_back(wave.vgprs[2][0]);
  EXPECT_THAT(counts, ElementsAre(3, 3, 3, 6, 6, 6));
}

TEST(Barriers, ElectOneWaveAndForgetThoseThatEnded) {
  Emulation run = runAssembly(R"(
    v_readfirstlane_b32 s2, v0
    s_cmp_eq_u32 s2, 64
    s_cbranch_scc1 done
    s_barrier_signal_isfirst -1
    s_barrier_wait -1
    s_cselect_b32 s2, 1, 0
  done:)",
                              {}, {.block = {96, 1, 1}});
  ASSERT_EQ(run.error(), "");
  std::multiset<uint32_t> results;
  for (const Wave &wave : run.waves)
    results.insert(wave.sgprs[2]);
  EXPECT_THAT(results, ElementsAre(0, 1, 64));
}

class RunCommand : public ::testing::Test {
protected:
  Outcome runKernel(const std::string &body, const std::vector<std::string> &arguments) {
    std::vector<std::string> command = {
        "run", folder.write("k.co", assembleKernel(body, {.buffers = 1})), "k"};
    llvm::append_range(command, arguments);
    return runRestep(command);
  }

  TempDir folder;
  std::string out = "out:" + folder.path("out") + ":4";
};

TEST_F(RunCommand, FillsArgumentsAndWritesBuffers) {
  std::string object = folder.write("k.co", compileOpenCl(R"(
    typedef struct { int a, b; } Pair;
    kernel void k(global float *in, global float *sum, global long *out, float scale, Pair pair, long n) {
      uint i = __builtin_amdgcn_workgroup_id_x();
      sum[i] += in[i] * scale;
      out[i] = n * pair.a + pair.b;
    })"));
  std::string sum = folder.write("sum", bytesOf<float>({10, 20}));
  Outcome outcome = runRestep({"run", object, "k", "--grid", "2", "--block=1,1",
                               "in:" + folder.write("in", bytesOf<float>({1, 2})), "inout:" + sum,
                               "out:" + folder.path("a:b") + ":24", "f32:-0.5",
                               "bytes:" + folder.write("pair", bytesOf<int>({3, 4})), "i64:-0x10"});
  ASSERT_EQ(outcome.status, 0) << outcome.err;
  EXPECT_THAT(valuesOf<float>(readFile(sum)), ElementsAre(9.5, 19));
  EXPECT_THAT(valuesOf<int64_t>(readFile(folder.path("a:b"))), ElementsAre(-44, -44, 0));
}

TEST_F(RunCommand, ReportsAFaultAndWritesNothing) {
  Outcome outcome = runKernel("s_nop 0\n ds_load_addtid_b32 v1", {"--stepping", "a0", out});
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("k+0x4: ds_load_addtid_b32 v1: rule ds-addtid: "));
  EXPECT_ANY_THROW(readFile(folder.path("out")));
  EXPECT_EQ(runKernel("s_alloc_vgpr 32", {out}).status, 3);
  EXPECT_EQ(runKernel("s_branch -1", {"--max-steps", "5", out}).status, 3);
}

TEST_F(RunCommand, CanWarnOfHazardsAndTrace) {
  std::string body = "ds_load_b32 v1, v0\n v_mov_b32 v1, 7\n s_add_co_u32 s2, -1, 2";
  EXPECT_EQ(runKernel(body, {out}).status, 1);
  Outcome outcome = runKernel(body, {"--hazards", "warn", "--trace", out});
  EXPECT_EQ(outcome.status, 0);
  EXPECT_THAT(outcome.err, AllOf(HasSubstr("warning"), HasSubstr("overwrites v1"),
                                 HasSubstr("(k+0x0: ds_load_b32 v1, v0)")));
  EXPECT_THAT(outcome.out, AllOf(HasSubstr("k+0x8: v_mov_b32_e32 v1, 7  ; v1=0x00000007\n"),
                                 HasSubstr("; s2=0x00000001 scc=1\n")));
}

TEST_F(RunCommand, RejectsABadLaunch) {
  const std::pair<std::vector<std::string>, const char *> mistakes[] = {
      {{}, "takes 1 argument(s), but got 0"},
      {{"u32:1"}, "argument 1: the kernel takes 8 bytes"},
      {{"u32:-1"}, "from 0 to 4294967295"},
      {{"out:x"}, "out:PATH:BYTES"},
      {{"in:" + folder.path("absent")}, "absent"},
      {{"7"}, "expected in:"},
      {{"--grid", "1,0", out}, "--grid takes"},
      {{"--block", "512", out}, "limit of 256"},
      {{"--cluster", "2", out}, "whole clusters"},
      {{"--lds", "400000", out}, "limit of 327680"},
  };
  std::string object = folder.write("k.co", assembleKernel("", {.buffers = 1}));
  for (auto [arguments, message] : mistakes) {
    arguments.insert(arguments.begin(), {"run", object, "k"});
    Outcome outcome = runRestep(arguments);
    EXPECT_EQ(outcome.status, 2) << message;
    EXPECT_THAT(outcome.err, HasSubstr(message));
  }
  EXPECT_THAT(runRestep({"run", object, "other"}).err, HasSubstr("the object has k"));
  EXPECT_THAT(runRestep({"run", folder.write("k.o", assembleObject(kernelSource(""))), "k"}).err,
              HasSubstr("link it"));
}

} // namespace
} // namespace restep::testing
