// The WMMA rules, against products computed on the host.
#include "rewritten.h"

#include <llvm/ADT/APFloat.h>

#include <random>

namespace restep::testing {
namespace {

using emulator::Wave;
using llvm::APFloat;
using llvm::formatv;

/// An element type, and how many consecutive k share a lane.
struct Type {
  const llvm::fltSemantics &semantics;
  unsigned bits, run;
};
const Type fp8{APFloat::Float8E4M3FN(), 8, 16}, bf8{APFloat::Float8E5M2(), 8, 16},
    fp4{APFloat::Float4E2M1FN(), 4, 32};
const Type f16{APFloat::IEEEhalf(), 16, 0}, f32{APFloat::IEEEsingle(), 32, 0};

double element(const Wave &wave, const Type &type, unsigned first, unsigned lane, unsigned slot) {
  uint32_t word = wave.vgprs[first + slot * type.bits / 32][lane] >> slot * type.bits % 32;
  return APFloat(type.semantics, llvm::APInt(32, word).zextOrTrunc(type.bits)).convertToDouble();
}

struct Product {
  std::string instruction;
  const Type &aType, &bType, &dType;
  unsigned d, a, b;
  std::optional<unsigned> c;
  double cFactor = 1; ///< Or the constant C.
  unsigned rows = 16;
  std::optional<unsigned> scales; ///< A's, with B's two registers on.

  double input(const Wave &wave, const Type &type, unsigned first, unsigned row, unsigned k) const {
    return element(wave, type, first + row / 16 * 8, row % 16 + 16 * (k / type.run % 2),
                   k / (2 * type.run) * type.run + k % type.run);
  }
  double output(const Wave &wave, unsigned first, unsigned m, unsigned n) const {
    return element(wave, dType, first + m / 16 * 8, n + 16 * (m % 16 / 8), m % 8);
  }
  double expected(const Wave &wave, unsigned m, unsigned n) const {
    double sum = c ? cFactor * output(wave, *c, m, n) : cFactor;
    for (unsigned k = 0; k < 128; ++k) {
      auto scale = [&](unsigned index, unsigned lane) {
        return int(wave.vgprs[index][lane] >> k / 32 * 8 & 0xff) - 127;
      };
      sum += std::ldexp(input(wave, aType, a, m, k) * input(wave, bType, b, n, k),
                        scales ? scale(*scales, m) + scale(*scales + 2, n) : 0);
    }
    APFloat rounded(sum);
    bool inexact = false;
    rounded.convert(dType.semantics, APFloat::rmNearestTiesToEven, &inexact);
    return rounded.convertToDouble();
  }
};

/// Bytes that are small and finite in every type, so that each sum is exact.
void fill(Wave &wave) {
  std::mt19937 random(128);
  for (size_t index = 1; index < wave.vgprs.size(); ++index)
    for (uint32_t &word : wave.vgprs[index])
      word = index == 60 || index == 62 ? 0x7e7e7e7e + (random() & 0x03030303)
                                        : (random() & 0x86868686) | 0x38383838;
}

void expectProduct(const Product &product, const std::string &setUp = "") {
  unsigned results = product.rows / 2 * product.dType.bits / 32;
  Case test{setUp + product.instruction + "\n s_set_vgpr_msb 0\n .rept 4\n v_nop\n .endr\n" +
                keepVgprs(product.d, product.d + results),
            {.vgprs = 300}};
  Wave start;
  test.prepare = [&](Wave &wave) { fill(wave), start = wave; };
  Outcomes outcomes = expectSameInBothLayouts(test);
  for (unsigned m = 0; m < product.rows; ++m)
    for (unsigned n = 0; n < 16; ++n)
      ASSERT_EQ(product.output(outcomes.after.waves.at(0), product.d, m, n),
                product.expected(start, m, n))
          << product.instruction << " at " << m << ", " << n;
}

TEST(Matrix, K128ProductsMatchTheHost) {
  expectProduct({"v_wmma_f32_16x16x128_fp8_bf8 v[2:9], v[10:25], v[26:41], v[2:9]", fp8, bf8, f32,
                 2, 10, 26, 2});
  expectProduct({"v_wmma_f32_16x16x128_bf8_fp8 v[2:9], v[248:263], v[26:41], 2.0",
                 bf8,
                 fp8,
                 f32,
                 2,
                 248,
                 26,
                 {},
                 2});
  expectProduct({"s_set_vgpr_msb 0x44\n v_wmma_f32_16x16x128_bf8_bf8 v[2:9], v[10:25], v[26:41], "
                 "v[42:49] neg_lo:[0,0,1]",
                 bf8, bf8, f32, 258, 10, 282, 42, -1});
  expectProduct(
      {"v_wmma_f32_16x16x128_f8f6f4 v[2:9], v[10:17], v[26:41], 0 matrix_a_fmt:MATRIX_FMT_FP4",
       fp4,
       fp8,
       f32,
       2,
       10,
       26,
       {},
       0});
}

TEST(Matrix, HalfProductsRoundOnceInAnyFloatMode) {
  for (const char *mode : {"", "s_round_mode 0xf\n s_denorm_mode 0\n",
                           "s_cmp_eq_u32 0, 1\n s_cbranch_scc1 1f\n s_round_mode 5\n 1:"})
    expectProduct(
        {"v_wmma_f16_16x16x128_fp8_bf8 v[254:257], v[10:25], v[26:41], v[2:5] neg_lo:[0,0,1]", fp8,
         bf8, f16, 254, 10, 26, 2, -1},
        mode);
  expectProduct({"v_wmma_f16_16x16x128_fp8_fp8 v[10:13], v[10:25], v[26:41], 1.0",
                 fp8,
                 fp8,
                 f16,
                 10,
                 10,
                 26,
                 {},
                 1});
}

TEST(Matrix, HalfProductsSaturateUnderOverflowMode) {
  for (unsigned saturates : {0, 1}) {
    Case test{"v_wmma_f16_16x16x128_bf8_bf8 v[2:5], v[10:25], v[26:41], 0\n" + keepVgprs(2, 6),
              {.vgprs = 42, .directives = formatv(".amdhsa_fp16_overflow {0}", saturates)}};
    test.body.insert(test.body.find('\n'), "\n .rept 4\n v_nop\n .endr");
    test.prepare = [](Wave &wave) {
      std::ranges::fill(llvm::drop_begin(wave.vgprs), emulator::Lanes{0x7c7c7c7c});
    };
    EXPECT_EQ(expectSame(test).after.waves.at(0).vgprs[2][0] & 0xffff,
              saturates ? 0x7bffU : 0x7c00U);
  }
}

TEST(Matrix, M32ProductsMatchTheHostWhateverDOverlaps) {
  for (unsigned d : {2, 20, 28, 36, 42}) {
    std::string operands = formatv("v[{0}:{1}], v[20:35], v[44:51], v[2:17]", d, d + 15);
    expectProduct({"v_wmma_scale_f32_32x16x128_f4 " + operands + ", v60, v62", fp4, fp4, f32, d, 20,
                   44, 2, 1, 32, 60});
  }
  expectProduct({"v_wmma_f32_32x16x128_f4 v[248:263], v[20:35], v[44:51], 1.0",
                 fp4,
                 fp4,
                 f32,
                 248,
                 20,
                 44,
                 {},
                 1,
                 32});
}

const std::string k64 = "v_wmma_f32_16x16x64_fp8_fp8 v[2:9], v[10:17], v[18:25], v[2:9]\n";

Outcomes expectTimed(const std::string &body, bool cautious = false) {
  return expectSameInBothLayouts(
      {body + keep({"v30"}), {.vgprs = 64}, "", fill, {.cautious = cautious}});
}

TEST(Timing, AddsOnlyTheMissingSlots) {
  EXPECT_EQ(expectTimed(k64 + "v_nop\n v_add_f32 v30, v2, v3\n").count("v_nop"), 4U);
  EXPECT_EQ(expectTimed(k64 + "v_mov_b32 v31, 0\n v_mov_b32 v32, 0\n s_nop 7\n v_mov_b32 v10, 0\n")
                .count("v_nop"),
            2U);
  EXPECT_EQ(
      expectTimed(k64 + k64 + "v_nop\n v_mov_b32 v30, v2\n v_mov_b32 v31, v3\n").count("v_nop"),
      4U);
}

TEST(Timing, FollowsBranchesAndBackEdges) {
  expectTimed("s_mov_b32 s4, 2\n 1: v_add_f32 v30, v2, v30\n" + k64 +
              "v_nop\n s_sub_co_i32 s4, s4, 1\n s_cmp_lg_u32 s4, 0\n s_cbranch_scc1 1b\n");
  expectTimed(k64 + "v_nop\n s_cmp_eq_u32 0, 0\n s_cbranch_scc1 1f\n .rept 8\n v_nop\n .endr\n 1: "
                    "v_mov_b32 v30, v2\n");
}

TEST(Timing, OneCautiousWaitCoversIndependentWmmas) {
  Outcomes outcomes =
      expectTimed("s_setreg_imm32_b32 hwreg(26, 0, 2), 2\n" + k64 +
                      "v_wmma_f32_16x16x64_fp8_fp8 v[40:47], v[10:17], v[18:25], 0 matrix_a_reuse\n"
                      "v_nop\n v_add_f32 v30, v2, v40\n",
                  true);
  EXPECT_EQ(outcomes.rewritten.findings.counts[static_cast<size_t>(rules::Rule::wmmaCompletion)],
            1U);
  EXPECT_EQ(outcomes.count("depctr_va_vdst(0)  "), 1U);
}

TEST(Matrix, AScalePrefixGetsItsUnusedFieldAndKeepsItsProduct) {
  Outcomes outcomes = expectSameInBothLayouts(
      {".long 0xCC350000, 0x00010080, 0xCC330002, 0x0202350A\n", {.vgprs = 64}, "", fill});
  EXPECT_EQ(outcomes.count("v_wmma_scale_f32_16x16x128_f8f6f4"), 1U);
  EXPECT_THAT(refusalOf({"v_wmma_ld_scale_paired_b32 v1, v2\n s_nop 0\n"
                         "v_wmma_f32_16x16x128_f8f6f4 v[2:9], v[10:25], v[26:41], 0",
                         {.vgprs = 64}}),
              HasSubstr("a scale prefix stands before it"));
}

} // namespace
} // namespace restep::testing
