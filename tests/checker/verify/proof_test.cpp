// What is proved, and that terms mean what the emulator does.
#include "checker/emulator/step.h"
#include "checker/solver/z3_solver.h"
#include "checker/verify/graph/code.h"
#include "checker/verify/proof/machine.h"
#include "checker/verify/proof/solver.h"
#include "pairs.h"

#include <random>

namespace restep::verify {
namespace {

Result resultOf(const std::string &before, const std::string &after, const Solver *solver) {
  std::string use = "\n ds_store_b32 v0, v1";
  return must(verifyObject(assemble(sourceOf(before + use, {})),
                           assemble(sourceOf(after + use, {})), {.solver = solver}));
}

TEST(Proof, NeedsNoSolverForTheSameTerms) {
  Result result = resultOf("ds_store_addtid_b32 v1 offset:16", explicitAddress("v4"), nullptr);
  EXPECT_EQ(std::tuple(result.verdict, result.proved, result.tested),
            std::tuple(Verdict::same, 1u, 0u));
}

TEST(Proof, SaysWhatWasOnlyTested) {
  std::string before = "v_lshlrev_b32 v1, 1, v2", after = "v_add_nc_u32 v1, v2, v2";
  Result tested = resultOf(before, after, nullptr), proved = resultOf(before, after, &z3Solver());
  EXPECT_EQ(std::tuple(tested.verdict, tested.proved, tested.tested),
            std::tuple(Verdict::same, 0u, 1u));
  EXPECT_EQ(std::tuple(proved.verdict, proved.proved, proved.tested),
            std::tuple(Verdict::same, 1u, 0u));
}

TEST(Proof, FindsTheOneValueThatNoTestWould) {
  std::string before = "v_not_b32 v1, v2", after = R"(
    v_mul_lo_u32 v3, v2, 0x10001
    v_cmp_eq_u32_e64 s20, 0x51ed270b, v3
    v_not_b32 v3, v2
    v_cndmask_b32_e64 v1, v3, 7, s20
  )";
  EXPECT_EQ(resultOf(before, after, nullptr).verdict, Verdict::same);
  Result result = resultOf(before, after, &z3Solver());
  ASSERT_EQ(result.verdict, Verdict::differs);
  EXPECT_THAT(result.findings[0].state, HasSubstr("=0x2ae2270b"));
}

/// The instructions whose terms do not come from the emulator's own formulas.
constexpr const char *definedTwice[] = {
    "v_add_f32 v0, -v1, |v2|",
    "v_sub_f32 v0, v1, v2",
    "v_subrev_f32 v0, v1, v2",
    "v_mul_f32 v0, v1, v2",
    "v_fma_f32 v0, v1, v2, v3",
    "v_fmamk_f32 v0, v1, 0x40400000, v3",
    "v_ldexp_f32 v0, |v1|, v4",
    "v_rndne_f32 v0, v1",
    "v_floor_f32 v0, v1",
    "v_ceil_f32 v0, v1",
    "v_trunc_f32 v0, v1",
    "v_cvt_u32_f32 v0, v1",
    "v_cvt_f32_u32 v0, v1",
    "v_cvt_f32_ubyte2 v0, v1",
    "v_cvt_f32_f16 v0, v1",
    "v_cvt_pk_f16_f32 v0, v1, -v2",
    "v_min_num_f32 v0, v1, v2",
    "v_max_num_f32 v0, v1, v2",
    "v_minimum_f32 v0, v1, v2",
    "v_maximum_f32 v0, v1, v2",
    "v_minimummaximum_f32 v0, v1, v2, -v3",
    "v_maxmin_num_f32 v0, v1, v2, v3",
    "v_minimum3_f32 v0, v1, v2, v3",
    "v_cvt_pk_fp8_f32 v0, 0x47800000, 0",
    "v_cvt_pk_fp8_f32 v0, v1, -v2 op_sel:[0,0,1] clamp",
    "v_cvt_sr_fp8_f32 v0, v1, v2 byte_sel:2 clamp",
    "v_cvt_f32_fp8 v0, v1 byte_sel:1 clamp",
    "v_cmp_le_i32 vcc_lo, v1, v2\n v_cndmask_b32 v0, v1, v2, vcc_lo",
    "v_cmp_gt_u32 vcc_lo, v1, v2\n v_cndmask_b32_e64 v0, -v1, v2, vcc_lo"};

TEST(Proof, TermsMeanWhatTheEmulatorDoes) {
  constexpr uint32_t corners[] = {0,          0x80000000, 1,          0x807FFFFF, 0x3F000000,
                                  0xBFC00000, 0x477FF000, 0x4F800000, 0x7F7FFFFF, 0xFF800000,
                                  0x7FC00000, 0x33000001, 0x8001};
  constexpr unsigned samples = 24;
  std::string source;
  for (const char *text : definedTwice)
    source += text + std::string("\n s_endpgm\n");
  ByteVector file = assembleKernel(source);
  object::CodeObject object = must(object::CodeObject::parse(file));
  DecodeCache cache;
  Code code(object, cache);
  std::mt19937 random(3);
  Pos begin = 0;
  for (StringRef text : definedTwice) {
    Terms terms;
    Term allAgree = 1;
    Pos at = begin;
    for (unsigned sample = 0; sample < samples; ++sample) {
      emulator::Wave wave;
      wave.vgprs.resize(5);
      wave.exec() = emulator::allLanes;
      wave.mode = (random() & 0xFF) | (sample % 2 ? emulator::mode::fp16Overflow : 0);
      Effects effects;
      Machine machine(terms, effects, {.floats = uint8_t(wave.mode), .unknownFloats = 0}, true, {});
      machine.otherMode = wave.mode & ~0xFFu;
      for (auto [index, lanes] : llvm::enumerate(wave.vgprs)) {
        lanes.fill(index == 4     ? random() % 600 - 300
                   : random() % 2 ? corners[random() % std::size(corners)]
                                  : random());
        machine.written[firstVgpr + index] = lanes[0];
      }
      emulator::SeededMemory memory(0);
      for (at = begin; code[at].flow == Flow::next; at = code[at].next) {
        machine.execute(code[at], 0);
        ASSERT_FALSE(emulator::step(emulator::Operation(code[at].decoded()), wave, memory, {}));
      }
      Term found = machine.read(firstVgpr), expected = wave.vgprs[0][0];
      auto agrees = [](Term one, Term other, Real real) {
        return isEqual(one, other) | (isNan(one, real) & isNan(other, real));
      };
      allAgree = allAgree &
                 (text.contains("pk_f16") ? agrees(found & 0xFFFFu, expected & 0xFFFFu, Real::f16) &
                                                agrees(found >> 16u, expected >> 16u, Real::f16)
                                          : agrees(found, expected, Real::f32));
    }
    EXPECT_EQ(z3Solver().compare(allAgree, 1, {}).kind, Solution::equal) << text.str();
    begin = code[at].next;
  }
}

} // namespace
} // namespace restep::verify
