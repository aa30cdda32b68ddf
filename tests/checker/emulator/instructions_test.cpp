// What compiled C does not reach: modes, banks, small floats, matrices and the data movers.
#include "checker/decode/decoder.h"
#include "checker/emulator/small_float.h"
#include "support.h"

#include <llvm/ADT/APFloat.h>
#include <llvm/ADT/APInt.h>
#include <llvm/Support/Regex.h>

#include <cmath>
#include <numeric>
#include <random>

namespace restep::testing {
namespace {

using llvm::APFloat;
using ::testing::ElementsAre;
namespace format = emulator::format;

/// Every instruction that LLVM decodes, with few exceptions, has semantics.
TEST(Opcodes, AreImplemented) {
  // RDNA4's shapes and dot products, the trap handler's tools, and what has no public definition.
  llvm::Regex excepted("^v_wmma_[a-z0-9]+_16x16x16_|^v_swmmac_[a-z0-9]+_16x16x32_|x(32|64)_iu4$|"
                       "dot2acc|^tensor_(save|stop)$|^s_alloc_vgpr$|^s_sendmsghalt$|_tr[46]_|"
                       "^v_wmma_ld_scale");
  struct Space {
    std::array<uint32_t, 3> words;
    unsigned shift, count;
  };
  const Space spaces[] = {
      {{0xBF800000}, 16, 128},
      {{0xBF000402}, 16, 128},
      {{0x80080402}, 23, 96},
      {{0xBE800002}, 8, 256},
      {{0xBE800000}, 8, 256},
      {{0xB0000001}, 23, 29},
      {{0xF4000000, 0xF8000000}, 13, 64},
      {{0x00000902}, 25, 62},
      {{0x7E000102}, 9, 256},
      {{0xD4000000, 0x04C24110}, 16, 1024},
      {{0xD4000000, 0x00024110}, 16, 1024},
      {{0xD4000000, 0x00802110}, 16, 1024},
      {{0xD4000000, 0x00000110}, 16, 1024},
      {{0xD4000000, 0x00000010}, 16, 1024},
      {{0xCC000000, 0x1CC24110}, 16, 256},
      {{0xCC004000, 0x18024110}, 16, 256},
      {{0xC8200104, 0x00000109}, 17, 16},
      {{0xCF200104, 0x00000108, 0x22000020}, 12, 64},
      {{0xD8000000}, 18, 256},
      {{0xEC00007C}, 14, 256},
      {{0xED00007C}, 14, 256},
      {{0xEE00007C}, 14, 256},
      {{0xC400007C, 0x00800000}, 14, 256},
  };
  mc::Decoder decoder;
  std::set<std::string> seen, missing;
  for (const Space &space : spaces)
    for (uint32_t opcode = 0; opcode < space.count; ++opcode) {
      std::vector<uint32_t> words(space.words.begin(), space.words.end());
      words[0] |= opcode << space.shift;
      if (std::optional<mc::Instruction> instruction = decoder.decode(bytesOf(words))) {
        std::string name = (instruction->mnemonic + instruction->secondMnemonic).str();
        seen.insert(name);
        if (!emulator::Operation(*instruction).isImplemented() && !excepted.match(name))
          missing.insert(name);
      }
    }
  EXPECT_GT(seen.size(), 1300u);
  EXPECT_THAT(missing, ElementsAre());
}

/// Whatever decodes must execute or fault, and write no register that the decoder does not list.
TEST(Opcodes, WriteOnlyTheirDestinations) {
  constexpr uint32_t leadingBytes[] = {0x02, 0x3E, 0x56, 0x7C, 0x7E, 0x7F, 0x81, 0x96, 0xA4,
                                       0xB0, 0xBE, 0xC4, 0xC9, 0xCC, 0xCF, 0xD4, 0xD5, 0xD6,
                                       0xD7, 0xD8, 0xD9, 0xDA, 0xDB, 0xEC, 0xED, 0xEE, 0xF4};
  std::mt19937 random(3);
  Wave initial{.vgprs = std::vector<emulator::Lanes>(160)};
  llvm::for_each(initial.sgprs, [&](uint32_t &word) { word = random(); });
  for (emulator::Lanes &lanes : initial.vgprs)
    llvm::for_each(lanes, [&](uint32_t &word) { word = random() >> random() % 32; });

  auto sparseBits = [&](unsigned halvings) {
    uint32_t bits = ~0u;
    while (halvings--)
      bits &= random();
    return bits;
  };

  mc::Decoder decoder;
  unsigned executed = 0;
  for (unsigned attempt = 0; attempt < 60'000; ++attempt) {
    std::vector<uint32_t> words(4);
    for (uint32_t &word : words) // Unused fields must be zero, so most bits are.
      word = sparseBits(2 + attempt % 2);
    words[0] = (words[0] & 0xFFFF) | (random() & 0xFF0000) |
               leadingBytes[random() % std::size(leadingBytes)] << 24;
    std::optional<mc::Instruction> instruction = decoder.decode(bytesOf(words));
    if (!instruction || instruction->indexed)
      continue;
    Wave wave = initial;
    emulator::SeededMemory memory(attempt);
    if (emulator::step(emulator::Operation(*instruction), wave, memory, {}))
      continue;
    ++executed;
    wave.sgprs[mc::code::execHi] = initial.sgprs[mc::code::execHi]; // It has no lanes.
    for (const mc::Operand &operand : instruction->operands)
      for (unsigned at = operand.number; operand.written && at < operand.number + operand.dwords;
           ++at) {
        if (operand.kind == mc::Kind::vgpr && at < wave.vgprs.size())
          wave.vgprs[at] = initial.vgprs[at];
        else if (operand.kind == mc::Kind::sgpr && at < wave.sgprs.size())
          wave.sgprs[at] = initial.sgprs[at];
      }
    EXPECT_TRUE(wave.vgprs == initial.vgprs && wave.sgprs == initial.sgprs &&
                (wave.scc == initial.scc || instruction->writesScc))
        << decoder.text(*instruction);
  }
  EXPECT_GT(executed, 10'000u);
}

/// Assembly that leaves `expected` in lane 5 of v1. It starts with v0 = lane and v1 = 0x11223344.
struct Example {
  const char *code;
  uint32_t expected;
};

void expectExamples(std::initializer_list<Example> examples, const emulator::Launch &launch = {}) {
  // One kernel for all of them saves running the assembler for each.
  std::string body;
  unsigned target = 100;
  for (const Example &example : examples)
    body += llvm::formatv("v_mov_b32 v1, 0x11223344\n{0}\ns_wait_idle\ns_mov_b32 exec_lo, -1\n"
                          "s_setreg_imm32_b32 hwreg(1, 0, 24), 0xF0\nv_mov_b32 v{1}, v1\n",
                          example.code, target++);
  Emulation run = runAssembly(body, {}, launch);
  ASSERT_EQ(run.error(), "");
  target = 100;
  for (const Example &example : examples)
    EXPECT_EQ(run.waves[0].vgprs[target++][5], example.expected) << example.code;
}

#define FP16_OVFL "s_setreg_imm32_b32 hwreg(1, 23, 1), 1\n"

TEST(Instructions, FollowMode) {
  expectExamples({
      {"v_add_f32_e64 v1, 1.0, 0x30000000", 0x3F800000},
      {"s_round_mode 1\n v_add_f32_e64 v1, 1.0, 0x30000000", 0x3F800001},
      {"s_round_mode 3\n v_sub_f32_e64 v1, 1.0, 0x30000000", 0x3F7FFFFF},
      {"s_round_mode 2\n v_rndne_f32 v1, 3.5", 0x40800000},
      {"s_round_mode 3\n v_floor_f32 v1, -0.5", 0xBF800000},
      {"s_round_mode 1\n v_ldexp_f32 v1, 1.0, -200", 1},
      {"s_round_mode 3\n v_ldexp_f32 v1, 1.0, 2000", 0x7F7FFFFF},
      {"s_round_mode 3\n v_max_num_f32_e64 v1, 0x7F000000, 0 mul:4", 0x7F7FFFFF},
      {"s_round_mode 10\n v_cvt_f32_u32 v1, 0", 0},
      {"s_round_mode 10\n v_cvt_f32_ubyte1 v1, 0", 0},
      {"s_round_mode 4\n v_cvt_f16_f32 v1, 0x3F800001", 0x11223C01},
      {"v_mul_f32_e64 v1, 0.5, 0x00800000", 0x00400000},
      {"s_denorm_mode 1\n v_mul_f32_e64 v1, 0.5, 0x00800000", 0},
      {"s_denorm_mode 2\n v_mul_f32_e64 v1, 2.0, 0x00400000", 0},
      {"v_cvt_f16_f32 v1, 1e9", 0x11227C00},
      {FP16_OVFL "v_cvt_f16_f32 v1, 1e9", 0x11227BFF},
      {FP16_OVFL "v_cvt_f16_f32 v1, 0x7F800000", 0x11227C00},
      {"v_add_f32_e64 v1, 1.0, -|0.5| mul:4", 0x40000000},
      {"v_mul_f32_e64 v1, 4.0, 2.0 clamp", 0x3F800000},
      {"s_getreg_b32 s2, hwreg(1, 4, 4)\n v_mov_b32 v1, s2", 15},
  });
}

TEST(Instructions, ClampIntegers) {
  expectExamples({
      {"v_sad_u8 v1, 7, 2, -2", 3},
      {"v_sad_u8 v1, 7, 2, -2 clamp", 0xFFFFFFFF},
      {"v_sad_u32 v1, 2, 7, -2 clamp", 0xFFFFFFFF},
      {"v_qsad_pk_u16_u8 v[2:3], 7, 2, -2\n v_mov_b32 v1, v2", 0x00010003},
      {"v_qsad_pk_u16_u8 v[2:3], 7, 2, -2 clamp\n v_mov_b32 v1, v2", 0xFFFFFFFF},
      {"v_mov_b32 v2, 0xFFFE0005\n v_pk_min3_i16 v1, v1, v2, v1", 0xFFFE0005},
      {"v_mov_b32 v2, 0xFFFE0005\n v_pk_min3_i16 v1, v1, v2, v1 clamp", 5},
      {"v_mov_b32 v2, 0xFFFE0005\n v_pk_max3_i16 v1, v2, v2, v2 clamp", 5},
      {"v_mov_b32 v2, 0xFFFE0005\n v_pk_max3_u16 v1, v2, v2, v2 clamp", 0xFFFE0005},
  });
}

TEST(Instructions, SelectRegistersAndHalves) {
  expectExamples({
      {"s_set_vgpr_msb 0x40\n v_mov_b32 v1, 7\n s_set_vgpr_msb 4\n v_add_nc_u32 v1, v1, v1\n"
       "s_set_vgpr_msb 0",
       0x1122334B},
      // A write to any field of MODE also loads the banks.
      {"s_setreg_imm32_b32 hwreg(1, 23, 1), 0x1000\n v_mov_b32 v1, 9\n s_set_vgpr_msb 0",
       0x11223344},
      {"s_mov_b32 exec_lo, 0xFFFFFFDF\n v_mov_b32 v1, 0", 0x11223344},
      {"s_mov_b32 exec_lo, 0\n v_writelane_b32 v1, 3, 5", 3},
      {"v_add_nc_u16 v1, v1, v0 op_sel:[1,0,1]", 0x11273344},
      {".long 0x7E023981 // v_mov_b16 v1.l, v1.h", 0x11221122},
      {"v_mov_b32 v2, 1\n v_dual_mov_b32 v1, v2 :: v_dual_mov_b32 v2, v1\n v_sub_nc_u32 v1, v2, v1",
       0x11223343},
      {"v_swap_b32 v1, v0\n v_swap_b32 v1, v0\n v_permlane16_swap_b32 v0, v1\n"
       "v_permlane16_swap_b32 v0, v1",
       0x11223344},
      {"s_mov_b32 m0, 1\n s_mov_b32 s5, 8\n s_movrels_b32 s2, s4\n v_movreld_b32 v0, s2", 8},
      {"s_mov_b32 ttmp2, 1\n v_mov_b32 v1, ttmp2", 0},
      {"s_call_i64 s[2:3], 1\n s_branch 3\n v_mov_b32 v1, 4\n s_add_pc_i64 0\n s_set_pc_i64 s[2:3]",
       4},
  });
}

TEST(Instructions, ConvertToAndFromE5m3) {
  expectExamples({
      {"v_cvt_pk_fp8_f32 v1, 1.0625, -2.0 clamp", 0x11228078},
      {"v_cvt_pk_fp8_f32 v1, 0x3F880001, 0 op_sel:[0,0,1] clamp", 0x00793344},
      {"v_cvt_pk_fp8_f32 v1, 118784.0, 0 clamp", 0x112200FE},
      {"v_cvt_pk_fp8_f32 v1, 118785.0, 0 clamp", 0x112200FF},
      {FP16_OVFL "v_cvt_pk_fp8_f32 v1, 0x7F800000, 0 clamp", 0x112200FE},
      {"v_cvt_pk_fp8_f32 v1, 0x36800000, 0 clamp", 0x11220000},
      {"v_cvt_pk_fp8_f32 v1, 0x37A00000, 0 clamp", 0x11220002},
      {"v_cvt_sr_fp8_f32 v1, 1.0625, 0 byte_sel:1 clamp", 0x11227844},
      {"v_cvt_sr_fp8_f32 v1, 1.0625, -1 byte_sel:3 clamp", 0x79223344},
      {"v_cvt_sr_fp8_f32 v1, 0x367FFFFF, -1 clamp", 0x11223300},
      {"v_cvt_f32_fp8 v1, v1 byte_sel:1 clamp", 0x3B300000},
      {"v_cvt_f32_fp8 v1, v1 byte_sel:2 clamp", 0x3A200000},
      {"v_cvt_f32_fp8 v1, 0xFE clamp", 0x47E00000},
      {"v_cvt_f32_fp8 v1, -1 clamp", 0x7FA3D000},
      // Without the clamp bit it is E4M3.
      {"v_cvt_pk_fp8_f32 v1, 464.0, -2.0", 0x1122C07E},
      {"v_cvt_pk_fp8_f32 v1, 465.0, 0", 0x1122007F},
      {"v_cvt_f32_fp8 v1, v1", 0x40400000},
  });
  expectExamples({{"v_cvt_pk_fp8_f32 v1, -1.0, 1e9 clamp", 0x1122FE00},
                  {"v_cvt_pk_fp8_f32 v1, |-1.0|, 0xFFC00000 clamp", 0x1122FF78}},
                 {.machine = {.e5m3 = E5m3Reading::clamp}});
}

TEST(Instructions, ConvertWithScales) {
  expectExamples({
      {"v_mov_b64 v[2:3], 0x3800\n v_mov_b32 v4, 0x810080\n"
       "v_cvt_scale_pk8_f32_fp8 v[8:15], v[2:3], v4 scale_sel:2\n v_mov_b32 v1, v9",
       0x40800000},
      {"v_mov_b64 v[8:9], 0\n v_mov_b64 v[10:11], 0\n v_mov_b32 v8, 0xC6004200\n"
       "v_cvt_scalef32_pk8_fp4_f16 v1, v[8:11], 2.0",
       0xD3},
  });
}

TEST(Instructions, AddressLdsAndScratch) {
#define FILL_LDS "v_lshlrev_b32 v2, 2, v0\n ds_store_b32 v2, v0 offset:256\n"
  expectExamples(
      {
          {FILL_LDS "ds_load_2addr_b32 v[2:3], v2 offset0:65 offset1:67\n s_wait_dscnt 0\n"
                    "v_mul_lo_u32 v1, v2, v3",
           48},
          {FILL_LDS "ds_storexchg_2addr_stride64_rtn_b32 v[4:5], v2, v1, v1 offset0:1 offset1:1\n"
                    "s_wait_dscnt 0\n v_mov_b32 v1, v5",
           5},
          {FILL_LDS "s_mov_b32 m0, 248\n ds_load_addtid_b32 v1 offset:16", 7},
          {FILL_LDS "ds_load_u8_d16_hi v1, v2 offset:256", 0x00053344},
          {FILL_LDS "ds_load_b32 v1, v2 offset:8192", 0},
          {FILL_LDS "s_mov_b64 s[2:3], src_shared_base\n v_mov_b32 v3, s3\n"
                    "flat_load_b32 v1, v[2:3] offset:260",
           6},
          {"scratch_store_b32 off, v0, off offset:8\n v_mov_b32 v2, 0\n v_lshlrev_b32 v3, 20, v0\n"
           "v_add_nc_u64 v[2:3], src_flat_scratch_base_lo, v[2:3]\n flat_load_b32 v1, v[2:3] "
           "offset:8",
           5},
          {"s_mov_b32 m0, 2\n v_mov_b32 v3, 77\n scratch_store_block off, v[2:33], s40 offset:16\n"
           "scratch_load_b32 v1, off, off offset:20",
           77},
      },
      {.onWaveStart = [](const emulator::WaveId &, Wave &wave) { wave.sgprs[40] = 0; }});
}

std::vector<uint32_t> counting(size_t size) {
  std::vector<uint32_t> values(size);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

TEST(Buffers, AreCheckedADwordAtATime) {
  Emulation run = runAssembly(R"(
    s_load_b64 s[4:5], s[0:1], 0
    s_wait_kmcnt 0
    s_or_b32 s5, s5, 20 << 25
    s_mov_b64 s[6:7], 0
    v_lshlrev_b32 v1, 3, v0
    buffer_load_b64 v[2:3], v1, s[4:7], null offen
    buffer_store_b32 v1, v1, s[4:7], null offen offset:4
    s_buffer_load_b64 s[8:9], s[4:7], 16
  )",
                              {}, {}, {bytesOf(counting(8))});
  ASSERT_EQ(run.error(), "");
  const Wave &wave = run.waves[0];
  EXPECT_THAT((std::array{wave.vgprs[3][1], wave.vgprs[2][2], wave.vgprs[3][2], wave.vgprs[2][3]}),
              ElementsAre(3, 4, 0, 0));
  EXPECT_THAT(valuesOf<uint32_t>(run.buffers[0]), ElementsAre(0, 0, 2, 8, 4, 5, 6, 7));
  EXPECT_THAT(ArrayRef(wave.sgprs).slice(8, 2), ElementsAre(4, 0));
}

TEST(Tensors, LoadPadsRowsAndZeroesWhatIsOutside) {
  // A tile of 4x3 dwords from a tensor of 3x2 with a stride of 10. One dword pads each row.
  Emulation run = runAssembly(
      R"(
    s_load_b64 s[6:7], s[0:1], 0
    s_wait_kmcnt 0
    tensor_load_to_lds s[4:7], s[8:15]
    s_wait_tensorcnt 0
    s_add_nc_u64 s[6:7], s[6:7], 16
    tensor_store_from_lds s[4:7], s[8:15]
  )",
      [](Wave &wave) {
        const uint32_t groups[] = {
            1, 4, 0, 0, 2 << 16 | 1 << 20 | 1 << 22, 3 << 16, 2 << 16, 4 << 16, 3, 10, 0, 0};
        llvm::copy(groups, &wave.sgprs[4]);
      },
      {.onLdsStart = [](const emulator::Extent &,
                        emulator::MutableBytes lds) { llvm::fill(lds, 0xFF); }},
      {bytesOf(counting(18))});
  ASSERT_EQ(run.error(), "");
  EXPECT_THAT(valuesOf<int>(Bytes(run.lds).take_front(64)),
              ElementsAre(-1, 0, 1, 2, 0, -1, 10, 11, 12, 0, -1, 0, 0, 0, 0, -1));
  // A store ignores padding.
  EXPECT_THAT(valuesOf<int>(run.buffers[0]),
              ElementsAre(0, 1, 2, 3, 0, 1, 2, 7, 8, 9, 10, 11, 12, 13, -1, 10, 11, 17));
}

TEST(SmallFloats, AgreeWithApFloat) {
  const std::pair<emulator::FloatFormat, const llvm::fltSemantics &> formats[] = {
      {format::f16, APFloat::IEEEhalf()},     {format::bf16, APFloat::BFloat()},
      {format::fp8, APFloat::Float8E4M3FN()}, {format::bf8, APFloat::Float8E5M2()},
      {format::fp6, APFloat::Float6E2M3FN()}, {format::bf6, APFloat::Float6E3M2FN()},
      {format::fp4, APFloat::Float4E2M1FN()}};
  const llvm::RoundingMode modes[] = {APFloat::rmNearestTiesToEven, APFloat::rmTowardPositive,
                                      APFloat::rmTowardNegative, APFloat::rmTowardZero};
  for (const auto &[ours, theirs] : formats)
    for (uint32_t code = 0; code < ours.largest(); code += ours.bits() == 16 ? 37 : 1) {
      double value = emulator::decode(ours, code), next = emulator::decode(ours, code + 1);
      ASSERT_EQ(value, APFloat(theirs, llvm::APInt(ours.bits(), code)).convertToDouble());
      double tie = (value + next) / 2;
      for (double input : {value, tie, -tie, std::nextafter(tie, 0), -std::nextafter(tie, next)})
        for (auto [number, rounding] : llvm::enumerate(modes)) {
          APFloat expected(input);
          bool inexact = false;
          expected.convert(theirs, rounding, &inexact);
          ASSERT_EQ(emulator::encode(ours, input, {static_cast<emulator::Rounding>(number)}),
                    expected.bitcastToAPInt().getZExtValue())
              << input;
        }
    }
}

/// A matrix operand as the guide lays it out, filled with numbers that every format holds exactly.
struct Operand {
  const llvm::fltSemantics &type;
  unsigned run;

  std::vector<double> fill(Wave &wave, unsigned first, unsigned lines, unsigned depth,
                           std::mt19937 &random) const {
    constexpr double choices[] = {0, 0.5, 1, 1.5, 2, 3, 4, 6};
    unsigned bits = APFloat::getSizeInBits(type);
    std::fill_n(&wave.vgprs[first], 16, emulator::Lanes{});
    std::vector<double> values;
    for (unsigned line = 0; line < lines; ++line)
      for (unsigned k = 0; k < depth; ++k) {
        APFloat value(values.emplace_back(choices[random() % 8] * (random() % 2 ? 1 : -1)));
        bool inexact = false;
        value.convert(type, APFloat::rmNearestTiesToEven, &inexact);
        unsigned slot = line / 16 * depth / 2 + k / (2 * run) * run + k % run;
        for (unsigned bit = 0, at = slot * bits; bit < bits; ++bit, ++at)
          wave.vgprs[first + at / 32][line % 16 + k / run % 2 * 16] |=
              uint32_t{value.bitcastToAPInt()[bit]} << at % 32;
      }
    return values;
  }
};

struct Product {
  const char *code; ///< With A in v32, B in v48, C and D in v64, and scales in v2 and v4.
  unsigned depth;
  Operand a, b;
  unsigned rows = 16, scaleBlock = 0, firstScaleOfB = 0;
};

void expectProduct(const Product &product) {
  std::mt19937 random(2);
  std::vector<double> a, b;
  Wave before;
  Emulation run = runAssembly(product.code, [&](Wave &wave) {
    a = product.a.fill(wave, 32, product.rows, product.depth, random);
    b = product.b.fill(wave, 48, 16, product.depth, random);
    for (unsigned lane = 0; lane < 32; ++lane) {
      for (unsigned number = 2; number < 6; ++number)
        wave.vgprs[number][lane] = 0x7E7E7E7E + (random() & 0x03030303);
      for (unsigned number = 64; number < 80; ++number)
        wave.vgprs[number][lane] = std::bit_cast<uint32_t>(float(random() % 99));
    }
    before = wave;
  });
  ASSERT_EQ(run.error(), "");
  auto scale = [&](unsigned first, unsigned lane, unsigned k) {
    unsigned block = product.scaleBlock ? k / product.scaleBlock : 0;
    int code = before.vgprs[first + block / 4][lane] >> block % 4 * 8 & 0xFF;
    return product.scaleBlock ? std::ldexp(1.0, code - 127) : 1;
  };
  for (unsigned m = 0; m < product.rows; ++m)
    for (unsigned n = 0; n < 16; ++n) {
      unsigned number = 64 + m % 8 + m / 16 * 8, lane = n + m / 8 % 2 * 16;
      double sum = std::bit_cast<float>(before.vgprs[number][lane]);
      for (unsigned k = 0; k < product.depth; ++k)
        sum += a[m * product.depth + k] * b[n * product.depth + k] * scale(2, m, k) *
               scale(4, n + product.firstScaleOfB, k);
      ASSERT_EQ(std::bit_cast<float>(run.waves[0].vgprs[number][lane]), sum)
          << product.code << " at " << m << "," << n;
    }
}

TEST(Matrices, MatchAHostProduct) {
  Operand f32{APFloat::IEEEsingle(), 2}, f16{APFloat::IEEEhalf(), 8}, bf16{APFloat::BFloat(), 8};
  Operand fp8{APFloat::Float8E4M3FN(), 16}, bf8{APFloat::Float8E5M2(), 16};
  Operand fp6{APFloat::Float6E2M3FN(), 32}, bf6{APFloat::Float6E3M2FN(), 32};
  Operand fp4{APFloat::Float4E2M1FN(), 32};
  const Product products[] = {
      {"v_wmma_f32_16x16x4_f32 v[64:71], v[32:33], v[48:49], v[64:71]", 4, f32, f32},
      {"v_wmma_f32_16x16x32_f16 v[64:71], v[32:39], v[48:55], v[64:71]", 32, f16, f16},
      {"v_wmma_f32_16x16x32_bf16 v[64:71], v[32:39], v[48:55], v[64:71]", 32, bf16, bf16},
      {"v_wmma_f32_16x16x64_bf8_fp8 v[64:71], v[32:39], v[48:55], v[64:71]", 64, bf8, fp8},
      {"v_wmma_f32_16x16x128_fp8_bf8 v[64:71], v[32:47], v[48:63], v[64:71]", 128, fp8, bf8},
      {"v_wmma_f32_16x16x128_f8f6f4 v[64:71], v[32:43], v[48:63], v[64:71] "
       "matrix_a_fmt:MATRIX_FMT_BF6",
       128, bf6, fp8},
      {"v_wmma_scale_f32_16x16x128_f8f6f4 v[64:71], v[32:47], v[48:55], v[64:71], v2, v4 "
       "matrix_b_fmt:MATRIX_FMT_FP4 matrix_b_scale:MATRIX_SCALE_ROW1",
       128, fp8, fp4, 16, 32, 16},
      {"v_wmma_scale16_f32_16x16x128_f8f6f4 v[64:71], v[32:43], v[48:63], v[64:71], v[2:3], v[4:5] "
       "matrix_a_fmt:MATRIX_FMT_FP6 matrix_b_fmt:MATRIX_FMT_BF8",
       128, fp6, bf8, 16, 16},
      {"v_wmma_f32_32x16x128_f4 v[64:79], v[32:47], v[48:55], v[64:79]", 128, fp4, fp4, 32},
      {"v_wmma_scale_f32_32x16x128_f4 v[64:79], v[32:47], v[48:55], v[64:79], v2, v4", 128, fp4,
       fp4, 32, 32},
  };
  for (const Product &product : products)
    expectProduct(product);
}

/// Lane 0 of D, in v64, with every lane of these registers set alike.
uint32_t firstResult(const std::string &code, const std::map<unsigned, uint32_t> &registers) {
  Emulation run = runAssembly(code, [&](Wave &wave) {
    for (unsigned number = 2; number < 80; ++number)
      wave.vgprs[number].fill(registers.contains(number) ? registers.at(number) : 0);
  });
  EXPECT_EQ(run.error(), "");
  return run.waves.at(0).vgprs[64][0];
}

TEST(Matrices, SumExactlyAndRoundOnce) {
  const char *bfloats = "v_wmma_f32_16x16x32_bf16 v[64:71], v[32:39], v[48:55], 1.0";
  // Twice (2^100 + 1 - 2^100), and 1.
  EXPECT_EQ(
      firstResult(bfloats, {{32, 0x3F80'7180}, {33, 0xF180}, {48, 0x3F80'3F80}, {49, 0x3F80}}),
      std::bit_cast<uint32_t>(3.0f));
  // 1 + 2^-24 is a tie, which 2^-99 breaks.
  EXPECT_EQ(firstResult(bfloats, {{32, 0x0D80'3300}, {48, 0x3F80'3F80}}), 0x3F80'0001u);
}

TEST(Matrices, HaveIntegerHalfAndSparseForms) {
  const char *integers = "v_wmma_i32_16x16x64_iu8 v[64:71], v[32:39], v[48:55], 1";
  EXPECT_EQ(firstResult(integers, {{32, 0xFF}, {48, 3}}), 2u * 255 * 3 + 1);
  EXPECT_EQ(firstResult(integers + std::string(" neg_lo:[1,0,0]"), {{32, 0xFF}, {48, 3}}), -5u);

  std::string halves = "v_wmma_f16_16x16x128_fp8_fp8 v[64:67], v[32:47], v[48:63], v[64:67]";
  EXPECT_EQ(firstResult(halves + " neg_lo:[0,0,1]", {{32, 0x38}, {48, 0x40}, {64, 0x3C00'4000}}),
            0x4200'4000u);
  EXPECT_EQ(firstResult(halves, {{32, 0x7E}, {48, 0x7E}}), 0x7C00'7C00u);
  EXPECT_EQ(firstResult(FP16_OVFL + halves, {{32, 0x7E}, {48, 0x7E}}), 0x7BFF'7BFFu);

  // A's first pair, 1 and 2, meets elements 1 and 3 of B's 1, 2, 3, 4 in each half of the wave.
  EXPECT_EQ(
      firstResult("v_swmmac_f32_16x16x64_f16 v[64:71], v[32:39], v[48:63], v2",
                  {{2, 0x000D'000D}, {32, 0x4000'3C00}, {48, 0x4000'3C00}, {49, 0x4400'4200}}),
      std::bit_cast<uint32_t>(20.0f));
}

} // namespace
} // namespace restep::testing
