// The tables and encoders, held against LLVM's disassembler.
#include "checker/decode/decoder.h"
#include "checker/emulator/step.h"
#include "rewriter/isa/encode.h"
#include "rewriter/isa/matrix.h"
#include "rewriter/isa/sweep.h"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace restep::isa {
namespace {

using Words = std::array<uint32_t, 5>;

Bytes bytesOf(const Words &words) {
  return {reinterpret_cast<const uint8_t *>(words.data()), sizeof words};
}

/// Random operands for a random opcode. Sparse bits and special source codes make more of them
/// valid.
Words generate(std::mt19937 &random, const OpInfo &info) {
  constexpr uint32_t special[] = {255, 255, 254, 250, 233, 230, 231, 124, 125, 106, 128, 242};
  Inst inst{{info.encoding}};
  for (const Field &field : std::span(info.fields, info.fieldCount)) {
    uint32_t number = random() % 12 * 8;
    bool isSource = field.kind == FieldKind::source || field.kind == FieldKind::scalarSource;
    if (isSource && random() % 4 == 0)
      number = special[random() % std::size(special)];
    else if (field.kind == FieldKind::source && random() % 4)
      number += code::vgpr0;
    inst.words[field.bit / 32] |= (field.kind == FieldKind::sgprPair ? number / 2 : number)
                                  << field.bit % 32;
  }
  for (unsigned flips = random() % 3; flips--;)
    inst.words[random() % 3] ^= 1U << random() % 32;
  if (info.family == Family::vop3p && random() % 2)
    inst.words[1] |= 0x18000000, inst.words[0] |= 0x4000;
  return {inst.words[0], inst.words[1], inst.words[2], 0xff00e400, 0};
}

/// Calls `check` for generated instructions of every opcode that both decoders accept.
void forEachGenerated(auto check) {
  std::mt19937 random(1250);
  mc::Decoder decoder;
  std::map<Family, unsigned> agreed;
  for (size_t op = 2; op < opCount; ++op) {
    Family family = opTable[op].family;
    for (int count = family == Family::vopd || family == Family::vopd3 ? 12 : 40; count--;) {
      Words words = generate(random, opTable[op]);
      std::optional<mc::Instruction> theirs = decoder.decode(bytesOf(words));
      Inst ours =
          decode(bytesOf(words).data(), words.size(), Banks{static_cast<uint8_t>(random())});
      if (theirs && ours.family() != Family::invalid) {
        ++agreed[ours.family()];
        SCOPED_TRACE(decoder.text(*theirs));
        check(ours, *theirs);
        if (::testing::Test::HasFailure())
          return;
      }
    }
  }
  EXPECT_EQ(agreed.size(), static_cast<size_t>(Family::tensor));
  for (auto [family, count] : agreed)
    EXPECT_GE(count, 10U) << static_cast<int>(family);
}

TEST(Scanner, AgreesWithLlvmOnLengthAndOpcode) {
  forEachGenerated([](const Inst &ours, const mc::Instruction &theirs) {
    EXPECT_EQ(ours.size * 4, theirs.size);
    EXPECT_TRUE(ours.isScaled() || StringRef(ours.info().name).starts_with(theirs.mnemonic))
        << ours.info().name;
  });
}

TEST(Operands, CoverEveryRegisterThatLlvmNames) {
  forEachGenerated([](const Inst &ours, const mc::Instruction &theirs) {
    RegisterSet read, written, killed;
    for (const Use &use : Uses(ours)) {
      (use.writes() ? written : read).add(use.registers);
      (use.reads() ? read : killed).add(use.registers);
    }
    for (const mc::Operand &operand : theirs.operands) {
      if (!operand.isRegister() || operand.role == mc::Role::implied)
        continue;
      bool isVgpr = operand.kind == mc::Kind::vgpr;
      Operand first = isVgpr ? vgpr(operand.physical(ours.banks.value)) : sgpr(operand.number);
      Operand last = first[operand.dwords - 1];
      if (!isVgpr && last.code >= vcc.code + 1)
        continue;
      for (const Operand &part : {first, last}) {
        EXPECT_TRUE(!operand.read || read.overlaps(part)) << part.code;
        EXPECT_TRUE(!operand.written || written.overlaps(part)) << part.code;
      }
    }
    RegisterSet results;
    for (const Operand &result : scalarResultsOf(ours))
      results.add(result);
    for (unsigned code = 0; code < vcc.end(); ++code)
      EXPECT_TRUE(!written.has(code) ||
                  (results.has(code) && mayWriteSgprs(ours.words[0], sgpr(code))))
          << code;
    for (unsigned code = 0; code < sgprCount; ++code)
      if (killed.has(code))
        EXPECT_TRUE(llvm::any_of(theirs.operands, [&](const mc::Operand &operand) {
          return operand.written && operand.kind == mc::Kind::sgpr &&
                 code - operand.number < operand.dwords;
        })) << code;
  });
}

/// What the emulator leaves in `target`, which held `old` in every word. Nothing if it faults.
std::optional<std::vector<uint32_t>> resultOver(uint32_t old, const Operand &target, Banks banks,
                                                const emulator::Operation &operation) {
  static const emulator::Wave start = [] {
    std::mt19937 random(3);
    emulator::Wave wave;
    wave.vgprs.resize(vgprCount);
    for (emulator::Lanes &lanes : wave.vgprs)
      std::ranges::generate(lanes, [&] { return random() & 0x3c3c3cf0; });
    std::ranges::generate(wave.sgprs, [&] { return random() & 0x3c3c3cf0; });
    wave.m0() = 0;
    wave.exec() = emulator::allLanes;
    return wave;
  }();
  emulator::Wave wave = start;
  wave.setBanks(banks.value);
  std::span<uint32_t> words = target.isVgpr() ? std::span(wave.vgprs[target.vgpr()].data(),
                                                          size_t{target.count} * emulator::waveSize)
                                              : std::span(&wave.sgprs[target.code], target.count);
  std::ranges::fill(words, old);
  emulator::SeededMemory memory(1);
  if (emulator::step(operation, wave, memory, {}))
    return std::nullopt;
  return std::vector(words.begin(), words.end());
}

TEST(Operands, EndALifeOnlyWhereTheOldValueLeavesNoTrace) {
  std::map<Op, unsigned> runs;
  forEachGenerated([&](const Inst &ours, const mc::Instruction &theirs) {
    RegisterSet read;
    for (const Use &use : Uses(ours))
      if (use.reads())
        read.add(use.registers);
    for (const Use &use : Uses(ours)) {
      const Operand &target = use.registers;
      if (use.reads() || read.overlaps(target) || runs[ours.op] >= 4 ||
          target.end() > (target.isVgpr() ? code::vgpr0 + vgprCount : vcc.end()))
        continue;
      emulator::Operation operation(theirs);
      auto first =
          operation.isImplemented() ? resultOver(0, target, ours.banks, operation) : std::nullopt;
      if (!first)
        continue;
      ++runs[ours.op];
      EXPECT_EQ(first, resultOver(~0U, target, ours.banks, operation));
    }
  });
  EXPECT_GT(llvm::count_if(runs, [](auto run) { return run.second; }), 1000);
  for (Op op : {Op::v_ashr_pk_u8_i32, Op::v_permlane64_b32})
    EXPECT_EQ(infoOf(op).fields[0].access, Access::merge);
}

TEST(Scanner, RejectsOnlyWhatAssemblersDoNotProduce) {
  std::mt19937 random(7);
  mc::Decoder decoder;
  unsigned accepted = 0;
  for (int count = 0; count < 60000; ++count) {
    Words words{};
    std::generate_n(words.begin(), 3, [&] { return random(); });
    words[1] &= random();
    words[2] &= random();
    std::optional<mc::Instruction> theirs = decoder.decode(bytesOf(words));
    if (!theirs)
      continue;
    Scanned ours = scan(bytesOf(words).data(), words.size());
    accepted += ours.kind != Class::invalid;
    if (ours.kind != Class::invalid) {
      ASSERT_EQ(ours.words * 4, theirs->size) << decoder.text(*theirs);
      continue;
    }
    // What is left is a literal or a DPP word where the format has no room for one.
    auto isSpecial = [](uint32_t field) {
      return sourceMarks[field & 0x1ff] || sourceMarks[field & 0xff];
    };
    ASSERT_TRUE(isSpecial(words[0]) || isSpecial(words[0] >> 8) || isSpecial(words[1]) ||
                isSpecial(words[1] >> 9) || isSpecial(words[1] >> 18) || words[0] >> 26 == 0x34)
        << decoder.text(*theirs);
  }
  EXPECT_GT(accepted, 10000U);
}

TEST(Sweep, FindsWhatOneScanAfterAnotherFinds) {
  std::mt19937 random(4);
  Watchlist watchlist;
  for (size_t op = 2; op < opCount; op += 7)
    watchlist.add(static_cast<Op>(op));
  for (int round = 0; round < 300; ++round) {
    // A run of this word is a valid program in either step, so a wrong guess never recovers.
    constexpr uint32_t ownLiteral = 0xbe8000ff;
    std::vector<uint32_t> code(round % 3 ? 0 : random() % 600, ownLiteral);
    while (code.size() < 700) {
      Words words = generate(random, opTable[random() % (round % 2 ? opCount : 400)]);
      code.insert(code.begin(), words.begin(),
                  words.begin() + scan(bytesOf(words).data(), 4).words);
    }
    for (int count = round % 5 * 20; count; --count)
      code[random() % code.size()] = random();
    const auto *bytes = reinterpret_cast<const uint8_t *>(code.data());
    size_t words = 1 + random() % code.size();
    size_t available = std::min(words + random() % 6, code.size()), next = 0;

    std::vector<uint8_t> expected(words);
    for (Scanned scanned; next < words; next += scanned.words) {
      scanned = scan(bytes + 4 * next, available - next);
      expected[next] =
          notesOf(infoOf(scanned.op), watchlist.has(scanned.op) ? Class::site : scanned.kind);
    }
    for (bool mayGoWide : {false, true}) {
      std::vector<uint8_t> notes(words);
      ASSERT_EQ(sweep(bytes, words, available, watchlist, notes.data(), mayGoWide), next) << round;
      ASSERT_EQ(notes, expected) << round << (mayGoWide ? ", wide" : "");
    }
  }
}

TEST(Scanner, KnowsTheEncodingsThatLlvmRejects) {
  const std::tuple<Words, Op, int> cases[] = {
      {{0xCC350000, 0x00010080, 0xCC330000, 0x04A23108}, Op::v_wmma_f32_16x16x128_f8f6f4, 4},
      {{0xCC350000, 0x04010080, 0xCC6A0000, 0x1C022108}, Op::v_wmma_ld_scale_paired_b32, 2},
      {{0xCC810000, 0x04023108}, Op::v_wmma_f32_16x16x128_fp8_bf8, 2},
      {{0xCC880064, 0x1A021108}, Op::v_wmma_f32_32x16x128_f4, 2},
      {{0xD0310000, 0x00200000, 0x7C7C2420}, Op::tensor_load_to_lds, 3},
      {{0xD0314000, 0x00500000, 0x7C7C2420}, Op::tensor_store_from_lds, 3},
      {{0xD0710001, 0x00000000, 0x7C7C0400}, Op::tensor_load_to_lds, 3},
      {{0xBE804FFF, 0xFFFFFFFD}, Op::s_barrier_signal_isfirst, 2},
  };
  for (const auto &[words, op, size] : cases) {
    Scanned scanned = scan(bytesOf(words).data(), words.size());
    EXPECT_EQ(scanned.op, op) << std::hex << words[0];
    EXPECT_EQ(scanned.words, size) << std::hex << words[0];
  }
  EXPECT_EQ(scan(bytesOf({0xCF213101, 0x00050106, 0x03080700}).data(), 5).words, 3);
  EXPECT_EQ(scan(bytesOf({0xCC810000, 0x04023108}).data(), 1).kind, Class::invalid);
}

TEST(Encoders, PrintAsIntended) {
  ScaledWmma product{ScalePrefix::neutral().withScaleRowOfA(1),
                     {Format::fp4, Format::bf8},
                     vgpr(0, 8),
                     vgpr(8, 8),
                     vgpr(24, 16),
                     immFloat(1),
                     {.negate = true}};
  const std::pair<Inst, std::string> cases[] = {
      {make(Op::v_perm_b32, {vgpr(1), sgpr(2), vgpr(259), imm(0x3020104)}),
       "v_perm_b32 v1, s2, v3, 0x3020104"},
      {saturating(make(Op::v_sub_nc_u32_e64, {vgpr(1), imm(-16), imm(64)})),
       "v_sub_nc_u32_e64 v1, -16, 64 clamp"},
      {withAbsolute(make(Op::v_ldexp_f32, {vgpr(1), vgpr(2), vgpr(3)}), 0),
       "v_ldexp_f32 v1, |v2|, v3"},
      {withHighHalf(make(Op::v_cvt_f32_f16_e64, {vgpr(1), vgpr(2)}), 0),
       "v_cvt_f32_f16_e64 v1, v2.h op_sel:[1,0]"},
      {withImm16(Op::ds_storexchg_rtn_b64, 65535, {vgpr(4, 2), vgpr(1), vgpr(2, 2)}),
       "ds_storexchg_rtn_b64 v[4:5], v1, v[2:3] offset:65535"},
      {privateStore(vgpr(7), {}, 16), "scratch_store_b32 off, v7, off offset:16"},
      {privateLoad(vgpr(7), sgpr(32), 16), "scratch_load_b32 v7, off, s32 offset:16"},
      {addToPair(sgpr(4, 2), 0x12345, true), "s_add_nc_u64 s[4:5], s[4:5], 0x12345"},
      {branch(oppositeBranch(Op::s_cbranch_vccnz), -8), "s_cbranch_vccz 65534"},
      {switchBanks(1, 0x44), "s_set_vgpr_msb 0x144"},
      {waitFor(Counter::valuResult), "s_wait_alu depctr_va_vdst(0)"},
      {waitFor(Counter::memorySource), "s_wait_alu depctr_vm_vsrc(0)"},
      {entryPrologue()[2], "global_prefetch_b8 v0, s[64:65] scope:SCOPE_SE"},
      {encode(product),
       "v_wmma_scale_f32_16x16x128_f8f6f4 v[0:7], v[8:15], v[24:39], 1.0, 0, 0 "
       "matrix_a_fmt:MATRIX_FMT_FP4 matrix_b_fmt:MATRIX_FMT_BF8 matrix_a_scale:MATRIX_SCALE_ROW1 "
       "neg_lo:[0,0,1]"},
  };
  mc::Decoder decoder;
  for (const auto &[inst, text] : cases) {
    Words words = {inst.words[0], inst.words[1], inst.words[2], inst.words[3]};
    std::optional<mc::Instruction> decoded = decoder.decode(bytesOf(words));
    ASSERT_TRUE(decoded) << text;
    EXPECT_EQ(decoder.text(*decoded), text);
    EXPECT_EQ(decoded->size, inst.size * 4) << text;
  }
}

} // namespace
} // namespace restep::isa
