// The rewriter's replacements are right for every input, and the verifier is not to be fooled by
// one that is wrong for a single value, or by a site that lies behind a jump.
#include "checker/solver/z3_solver.h"
#include "checker/verify/verify.h"
#include "harness/toolchain.h"
#include "rewriter/rewrite.h"

#include <gtest/gtest.h>

#include <random>

namespace restep::testing {
namespace {

using verify::Verdict;

/// The padding gives every such object the same addresses for its data.
ByteVector objectOf(const std::string &body, const std::string &after = "") {
  return assembleKernel(body + "\n s_wait_dscnt 0\n ds_store_b128 v0, v[4:7]", {.vgprs = 64},
                        after + "\n .text\n .p2alignl 11, 0xBF9F0000\n");
}

verify::Result resultOf(Bytes input, Bytes rewrittenFrom, E5m3Reading reading = {}) {
  ByteVector output =
      must(rewrite::rewriteObject(rewrittenFrom, {.e5m3 = reading})).output.value().toBytes();
  return must(
      verify::verifyObject(input, output, {.e5m3 = reading, .solver = &verify::z3Solver()}));
}

void expectProved(const std::string &site, E5m3Reading reading = {}) {
  ByteVector input = objectOf(site);
  verify::Result result = resultOf(input, input, reading);
  EXPECT_EQ(result.verdict, Verdict::same) << site;
  EXPECT_GE(result.proved, 1u) << site;
  EXPECT_EQ(result.tested, 0u) << site;
}

/// It leaves the rounding and denormal modes to be anything.
const std::string anyMode =
    "s_and_b32 s2, s2, 0xff\n s_setreg_b32 hwreg(HW_REG_WAVE_MODE, 0, 8), s2\n";

TEST(Proofs, EveryE5m3ReplacementIsRightForAllInputs) {
  for (const char *site :
       {"v_cvt_f32_fp8 v4, v2 byte_sel:1 clamp", "v_cvt_f32_fp8 v4, v4 clamp row_shl:1"})
    expectProved(anyMode + site);
  for (E5m3Reading reading : {E5m3Reading::magnitude, E5m3Reading::clamp})
    for (const char *site :
         {"v_cvt_pk_fp8_f32 v4, v2, -v3 clamp", "v_cvt_pk_fp8_f32 v4, 1.0, v4 op_sel:[0,0,1] clamp",
          "v_cvt_sr_fp8_f32 v4, v2, v3 byte_sel:3 clamp",
          "v_cvt_sr_fp8_f32 v4, 0x3f880000, s3 clamp"})
      expectProved(anyMode + site, reading);
}

constexpr const char *otherSites[] = {
    "ds_load_2addr_b64 v[4:7], v4 offset0:1 offset1:3",
    "ds_storexchg_2addr_rtn_b32 v[4:5], v1, v5, v4 offset1:9",
    "ds_load_addtid_b32 v4 offset:8",
    "v_add_nc_u64 v[4:5], src_flat_scratch_base_lo, v[2:3]",
    "cluster_load_b32 v4, v2, s[0:1]\n s_wait_loadcnt 0",
    "v_wmma_f32_16x16x128_fp8_bf8 v[4:11], v[16:31], v[32:47], v[4:11]",
    "v_wmma_f16_16x16x128_bf8_fp8 v[4:7], v[16:31], v[32:47], v[4:7]",
    "v_wmma_scale_f32_32x16x128_f4 v[4:19], v[20:35], v[36:43], v[4:19], v2, v3"};

TEST(Proofs, SoIsEveryOtherKindOfReplacement) {
  for (const char *site : otherSites)
    expectProved(site);
}

TEST(Mutants, ThatAreWrongForOneValueAreCaught) {
  std::mt19937 random(5);
  for (const char *site : {otherSites[0], otherSites[1], otherSites[2], otherSites[3],
                           "v_cvt_sr_fp8_f32 v4, v2, v3 clamp"}) {
    // No constant in the code is the value, so that only the solver finds it.
    std::string damage = llvm::formatv(R"(
      s_wait_dscnt 0
      v_xor_b32 v60, {0}, v4
      v_cmp_eq_u32_e64 s20, {1}, v60
      v_cndmask_b32_e64 v4, v4, 7, s20
    )",
                                       random() & 0xFFFFFF00, random());
    verify::Result result = resultOf(objectOf(site), objectOf(site + damage));
    // The solver may choose any scratch base, and the emulator has only its own.
    EXPECT_EQ(result.verdict, site == otherSites[3] ? Verdict::undecided : Verdict::differs)
        << site;
  }
}

TEST(Mutants, ThatHideASiteBehindAJumpAreCaught) {
  const std::string pc = "s_get_pc_i64 s[4:5]\n here:\n",
                    sum = "s_add_nc_u64 s[4:5], s[4:5], hidden - here\n";
  const std::string viaMemory = R"(
    v_mov_b64 v[2:3], s[4:5]
    global_store_b64 v0, v[2:3], s[0:1]
    s_wait_storecnt 0
    s_load_b64 s[4:5], s[0:1], 0
    s_wait_kmcnt 0
  )";
  const std::string loaded = "s_load_b64 s[6:7], s[0:1], 0\n s_wait_kmcnt 0\n";
  const std::string targets[] = {
      pc + sum,
      pc + "s_add_co_u32 s4, s4, hidden - here\n s_add_co_ci_u32 s5, s5, 0\n",
      pc + sum + "s_cselect_b64 s[4:5], s[4:5], s[6:7]\n",
      pc + sum +
          "v_mov_b64 v[2:3], s[4:5]\n v_readfirstlane_b32 s4, v2\n v_readfirstlane_b32 s5, v3\n",
      pc + sum + viaMemory,
      pc + viaMemory + sum,
      pc + loaded + "s_add_nc_u64 s[4:5], s[4:5], s[6:7]\n",
      pc + loaded + "s_add_nc_u64 s[4:5], s[4:5], s[6:7]\n" + viaMemory,
      loaded + "s_mov_b64 s[4:5], s[6:7]\n"};
  for (const std::string &target : targets)
    for (const char *jump : {"s_set_pc_i64 s[4:5]", "s_swap_pc_i64 s[30:31], s[4:5]",
                             "s_mov_b64 s[30:31], s[4:5]\n s_set_pc_i64 s[30:31]"}) {
      ByteVector object = objectOf(target + jump + "\n s_endpgm\n hidden: " + otherSites[0]);
      EXPECT_NE(must(verify::verifyObject(object, object)).verdict, Verdict::same)
          << target << jump;
    }
}

} // namespace
} // namespace restep::testing
