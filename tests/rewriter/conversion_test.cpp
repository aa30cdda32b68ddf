// The E5M3 rules, against the format's definition.
#include "checker/decode/decoder.h"
#include "e5m3.h"
#include "formats/elf/code_object.h"
#include "rewritten.h"

#include <numeric>
#include <random>

namespace restep::testing {
namespace {

using llvm::formatv;

constexpr E5m3Reading readings[] = {E5m3Reading::magnitude, E5m3Reading::clamp};

/// A kernel that runs `convert` on v2 and v3 from its buffer, and stores v4 over the first.
class Converter {
public:
  Converter(const std::string &convert, E5m3Reading reading, bool hasSgprs = true)
      : reading(reading) {
    ByteVector input = assembleKernel(R"(
      s_load_b64 s[4:5], s[0:1], 0
      v_lshlrev_b32 v1, 3, v0
      s_wait_kmcnt 0
      1: global_load_b64 v[2:3], v1, s[4:5]
      v_mov_b32 v4, 0
      s_wait_loadcnt 0
    )" + convert + R"(
      global_store_b32 v1, v4, s[4:5]
      v_add_nc_u32 v1, 256, v1
      s_sub_co_i32 s6, s6, 32
      s_cmp_gt_i32 s6, 0
      s_cbranch_scc1 1b
    )" + (hasSgprs ? "" : keepSgprs(0, 106)),
                                      {.sgprs = 106, .buffers = 1});
    output = must(rewrite::rewriteObject(input, {.e5m3 = reading})).output->toBytes();
  }

  /// On A0, in the given MODE.
  std::vector<uint32_t> run(std::vector<uint32_t> pairs, uint32_t mode) const {
    pairs.resize((pairs.size() + 63) / 64 * 64);
    emulator::Launch launch{{emulator::Stepping::a0, reading}};
    launch.onWaveStart = [&](const emulator::WaveId &, emulator::Wave &wave) {
      wave.sgprs[6] = pairs.size() / 2;
      wave.mode = mode;
    };
    Emulation result = emulate(output, {bytesOf(pairs)}, launch);
    EXPECT_EQ(result.error(), "");
    return valuesOf<uint32_t>(result.buffers[0]);
  }

private:
  E5m3Reading reading;
  ByteVector output;
};

/// Every value and every midpoint, with its neighbours and its negative.
std::vector<uint32_t> boundaries() {
  std::vector<uint32_t> inputs = {0,          1,          0x007fffff, 0x7f7fffff, 0x7f800000,
                                  0x7f800001, 0x7fc00000, 0xffffffff, 0x3F880001, 0x3FC80205,
                                  0x38F7FFBF, 0x40B7FE26, 0x470800EF, 0xff800000};
  for (unsigned code = 0; code < 255; ++code)
    for (double value : {e5m3Value(code + 1), (e5m3Value(code) + e5m3Value(code + 1)) / 2,
                         e5m3Value(code + 1) / 8})
      for (uint32_t step : {-1U, 0U, 1U, 0x80000000U})
        inputs.push_back(std::bit_cast<uint32_t>(static_cast<float>(value)) + step);
  return inputs;
}

/// Both settings of FP16_OVFL, and every rounding mode with denormals kept or flushed.
constexpr uint32_t modes[] = {0xf0, 0x800005, 0x0a, 0x8000ff};
bool saturatesIn(uint32_t mode) { return mode & emulator::mode::fp16Overflow; }

void expectPacked(const Converter &converter, const std::vector<uint32_t> &inputs,
                  E5m3Reading reading, uint32_t mode) {
  std::vector<uint32_t> results = converter.run(inputs, mode);
  for (size_t index = 0; index < inputs.size(); ++index)
    if (uint8_t code = results[index & ~size_t{1}] >> index % 2 * 8;
        code != e5m3Code(inputs[index], reading, saturatesIn(mode)))
      FAIL() << std::hex << inputs[index] << " gives " << +code << " in mode " << mode;
}

TEST(E5m3, UnpacksEveryCode) {
  Converter converter("v_cvt_f32_fp8 v4, v2 byte_sel:2 clamp", E5m3Reading::magnitude);
  std::vector<uint32_t> pairs(512);
  for (unsigned code = 0; code < 256; ++code)
    pairs[2 * code] = code << 16 | 0xab00cdef;
  for (uint32_t mode : modes) {
    std::vector<uint32_t> results = converter.run(pairs, mode);
    for (unsigned code = 0; code < 255; ++code)
      ASSERT_EQ(results[2 * code], std::bit_cast<uint32_t>(static_cast<float>(e5m3Value(code))))
          << code;
    EXPECT_EQ(results[2 * 255], 0x7fa3d000U);
  }
}

TEST(E5m3, PacksEveryBoundaryInEveryMode) {
  for (E5m3Reading reading : readings)
    for (bool hasSgprs : {true, false})
      for (Converter converter("v_cvt_pk_fp8_f32 v4, v2, v3 clamp", reading, hasSgprs);
           uint32_t mode : modes)
        expectPacked(converter, boundaries(), reading, mode);
}

/// A rewritten pack of v2 and v3 into v4, to be stepped without a launch. The other tests cover
/// what a launch adds, which is the same for every value and would take most of the time.
class BarePack {
public:
  explicit BarePack(E5m3Reading reading) : reading(reading) {
    ByteVector input = assembleKernel("v_cvt_pk_fp8_f32 v4, v2, v3 clamp\n ds_store_b32 v0, v4");
    ByteVector output = must(rewrite::rewriteObject(input, {.e5m3 = reading})).output->toBytes();
    object::CodeObject object = must(object::CodeObject::parse(output));
    const object::Kernel &kernel = object.kernels.at(0);
    const object::Section &text = *object.sectionAt(kernel.entry);
    vgprs = kernel.descriptor.vgprs();
    mc::Decoder decoder;
    for (Bytes rest = text.bytes.drop_front(kernel.entry - text.address);;) {
      mc::Instruction instruction = decoder.decode(rest).value();
      if (instruction.mnemonic == "ds_store_b32")
        break;
      rest = rest.drop_front(instruction.size);
      code.emplace_back(std::move(instruction));
    }
  }

  /// On A0, for `count` floats from the one with the bits `first`.
  void expectRange(uint32_t first, uint32_t count, uint32_t mode) const {
    using emulator::waveSize;
    emulator::Wave wave{.vgprs = std::vector<emulator::Lanes>(vgprs), .mode = mode};
    wave.exec() = emulator::allLanes;
    emulator::SeededMemory memory(0);
    auto codeOf = [&](uint32_t bits) { return e5m3Code(bits, reading, saturatesIn(mode)); };
    for (uint32_t low = first; low - first < count; low += 2 * waveSize) {
      uint32_t high = low + waveSize;
      std::iota(wave.vgprs[2].begin(), wave.vgprs[2].end(), low);
      std::iota(wave.vgprs[3].begin(), wave.vgprs[3].end(), high);
      wave.vgprs[4].fill(0);
      for (const emulator::Operation &operation : code)
        if (auto fault = emulator::step(operation, wave, memory, {emulator::Stepping::a0, reading}))
          FAIL() << fault->cause;

      // Within a sign, codes never fall as the bits rise. So equal ends settle all between them.
      emulator::Lanes expected;
      if (uint32_t lowest = codeOf(low); lowest == codeOf(high + waveSize - 1))
        expected.fill(lowest | lowest << 8);
      else
        for (unsigned lane = 0; lane < waveSize; ++lane)
          expected[lane] = codeOf(low + lane) | codeOf(high + lane) << 8;
      ASSERT_EQ(wave.vgprs[4], expected) << std::hex << "from " << low << " in mode " << mode;
    }
  }

private:
  E5m3Reading reading;
  unsigned vgprs = 0;
  std::vector<emulator::Operation> code;
};

TEST(E5m3, PacksTheFloatsAroundEveryBoundary) {
  for (E5m3Reading reading : readings)
    for (BarePack pack(reading); uint32_t mode : modes)
      for (uint32_t bits : boundaries())
        ASSERT_NO_FATAL_FAILURE(pack.expectRange(bits & ~63U, 64, mode));
}

TEST(E5m3, RoundsStochasticallyByItsSeed) {
  std::mt19937 random(53);
  std::vector<uint32_t> pairs;
  for (uint32_t value : boundaries())
    for (uint32_t seed : {0U, 0x7fffffffU, 0x80000000U, ~0U, static_cast<uint32_t>(random())})
      pairs.insert(pairs.end(), {value, seed});
  for (E5m3Reading reading : readings) {
    Converter converter("v_cvt_sr_fp8_f32 v4, v2, v3 byte_sel:3 clamp", reading);
    for (uint32_t mode : modes) {
      std::vector<uint32_t> results = converter.run(pairs, mode);
      for (size_t index = 0; index < pairs.size(); index += 2)
        ASSERT_EQ(results[index] >> 24,
                  e5m3Code(pairs[index], reading, saturatesIn(mode), pairs[index + 1]))
            << std::hex << pairs[index] << " with seed " << pairs[index + 1];
    }
  }
}

TEST(E5m3, EveryOperandFormKeepsTheRestOfTheState) {
  const char *forms[] = {
      "v_cvt_pk_fp8_f32 v2, v2, v2 clamp",
      "v_cvt_pk_fp8_f32 v3, -v4, |v3| op_sel:[0,0,1] clamp",
      "v_cvt_pk_fp8_f32 v4, s0, 0x47f00000 clamp",
      "v_cvt_pk_fp8_f32 v5, -2.0, -s3 clamp",
      "v_cvt_pk_fp8_f32_e64_dpp v6, v6, v7 clamp row_shr:3 bank_mask:0x7",
      "v_cvt_sr_fp8_f32 v7, v7, v7 byte_sel:1 clamp",
      "v_cvt_sr_fp8_f32 v8, 0x3f880000, v9 byte_sel:2 clamp",
      "v_cvt_sr_fp8_f32 v9, -|s2|, 0x12345678 clamp",
      "v_cvt_f32_fp8 v10, v10 byte_sel:1 clamp",
      "v_cvt_f32_fp8 v11, s0 byte_sel:3 clamp",
      "v_cvt_f32_fp8 v12, 0x7ff clamp",
      "v_cvt_f32_fp8_e64_dpp v13, v14 clamp row_shl:1 bound_ctrl:1",
  };
  for (E5m3Reading reading : readings) {
    for (unsigned banks : {0x00, 0x46}) {
      Case test{
          formatv(
              "s_mov_b64 s[0:1], 0x3fc00000\n s_cmp_eq_u32 0, 0\n s_mov_b32 exec_lo, 0xfff7f7fe\n "
              "s_set_vgpr_msb {0}\n"
              "{1:$[\n]}\n s_set_vgpr_msb 0\n s_mov_b32 exec_lo, -1\n s_cselect_b32 s4, s4, 0\n",
              banks, llvm::make_range(std::begin(forms), std::end(forms)))
                  .str() +
              keepSgprs(0, 8) + keepVgprs(1, 272),
          {.vgprs = banks ? 530U : 272U}};
      test.prepare = [](emulator::Wave &wave) {
        for (emulator::Lanes &lanes : llvm::drop_begin(wave.vgprs))
          for (uint32_t &bits : lanes)
            bits = (bits & 0x8fffffff) + 0x38000000;
      };
      test.options.e5m3 = reading;
      expectSameInBothLayouts(test);
    }
  }
}

TEST(E5m3, IsShort) {
  auto lengthOf = [](const char *site) {
    return expectSame({site + keep({"v1"})}).cost().instructions + 1;
  };
  EXPECT_LE(lengthOf("v_cvt_pk_fp8_f32 v1, v2, v3 clamp\n"), 36);
  EXPECT_EQ(lengthOf("v_cvt_pk_fp8_f32 v1, 1.0, -2.0 clamp\n"), 2);
  EXPECT_EQ(lengthOf("v_cvt_sr_fp8_f32 v1, 1.0, v3 byte_sel:1 clamp\n"), 2);
  EXPECT_TRUE(must(rewrite::checkObject(assembleCase({"v_cvt_pk_fp8_f32 v1, v2, v3"}), {})).safe());
}

} // namespace
} // namespace restep::testing
