// The decoder on what LLVM alone rejects, misreads or crashes on.
#include "checker/decode/form.h"

#include <gtest/gtest.h>
#include <llvm/ADT/StringExtras.h>

#include <random>
#include <set>

namespace restep::mc {
namespace {

Bytes bytesOf(const std::vector<uint32_t> &words) {
  return {reinterpret_cast<const uint8_t *>(words.data()), 4 * words.size()};
}

TEST(Decoder, TakesNoConstantForAnOperandCode) {
  // Each v_fmamk and v_fmaak with a 32-bit constant: f32, f16, scalar, and in a pair.
  const std::vector<uint32_t> starts[] = {
      {0x58000200}, {0x5A000200}, {0x6E000200}, {0x70000200},
      {0x700002FF}, {0xA2800100}, {0xA3000100}, {0xC8500501, 0x00000103}};
  Decoder decoder;
  for (std::vector<uint32_t> words : starts) {
    for (words.push_back(0x80); words.back() <= 0x100; ++words.back()) {
      std::optional<Instruction> instruction = decoder.decode(bytesOf(words));
      ASSERT_TRUE(instruction) << words[0];
      std::string text = decoder.text(instruction.value_or(Instruction()));
      EXPECT_TRUE(StringRef(text).contains("0x" + llvm::utohexstr(words.back(), true))) << text;
    }
  }
}

TEST(Decoder, TakesOnlyVgprsForTheFactorsOfAMixedFormatWmma) {
  Decoder decoder;
  for (uint32_t prefix : {0U, 0xCC350000, 0xCC3A0000})
    for (unsigned shift : {0, 9})
      for (uint32_t source = 0; source <= 256; ++source) {
        // Both are FP4, which is narrower than the operands that LLVM starts from.
        std::vector<uint32_t> words = {0xCC336040,
                                       (0x04C22110 & ~(511U << shift)) | source << shift};
        if (prefix)
          words.insert(words.begin(), {prefix, 0x04020902});
        EXPECT_EQ(decoder.decode(bytesOf(words)).has_value(), source == 256) << source;
      }
}

TEST(Decoder, ReadsEncodingsThatLlvmRejects) {
  const std::pair<std::vector<uint32_t>, const char *> cases[] = {
      {{0xCC350000, 0x00010080, 0xCC330000, 0x04A23108}, "v_wmma_scale_f32_16x16x128_f8f6f4"},
      {{0xCC810000, 0x04023108}, "v_wmma_f32_16x16x128_fp8_bf8"},
      {{0xCC818000, 0x1C023108}, "v_wmma_f32_16x16x128_fp8_bf8"},
      {{0xCC880064, 0x1A021108}, "v_wmma_f32_32x16x128_f4"},
      {{0xD0310000, 0x00200000, 0x7C7C2420}, "tensor_load_to_lds"},
      {{0xD0314000, 0x00500000, 0x7C7C2420}, "tensor_store_from_lds"},
      {{0xD0710001, 0x00000000, 0x7C7C0400}, "tensor_load_to_lds"},
      {{0xCF213101, 0x00050106, 0x03080700}, "v_dual_mov_b32"},
      {{0xBE8001E7}, "s_mov_b64"},
  };
  Decoder decoder;
  for (const auto &[words, mnemonic] : cases) {
    std::optional<Instruction> instruction = decoder.decode(bytesOf(words));
    ASSERT_TRUE(instruction) << mnemonic;
    EXPECT_EQ(instruction->mnemonic, mnemonic);
    EXPECT_EQ(instruction->size, 4 * words.size()) << mnemonic;
    EXPECT_TRUE(std::equal(words.begin(), words.end(), instruction->words.begin())) << mnemonic;
  }
  EXPECT_EQ(decoder.text(*decoder.decode(bytesOf({0xBE8001E7}))),
            "s_mov_b64 s[0:1], src_flat_scratch_base_hi");
}

TEST(Decoder, IgnoresSourceFieldsWithoutAnOperand) {
  const std::tuple<uint32_t, uint32_t, unsigned, const char *> cases[] = {
      {0xCC284082, 0x1802B582, 2, "v_pk_mul_f32 v[130:131], v[130:131], v[90:91]"},
      {0xD5030000, 0x00020501, 2, "v_add_f32_e64 v0, v1, v2"},
      {0xD52B0000, 0x00020501, 2, "v_fmac_f32_e64 v0, v1, v2"},
      {0xD5AA0040, 0x00000101, 1, "v_rcp_f32_e64 v64, v1"},
      {0xD5800000, 0x00000000, 0, "v_nop"},
  };
  Decoder decoder;
  for (auto [first, second, used, text] : cases)
    for (unsigned filler : {0, 8, 0x80, 0x100}) {
      Words words = withSourcesFrom({first, second}, used, filler);
      std::optional<Instruction> instruction = decoder.decode(bytesOf({words[0], words[1]}));
      ASSERT_TRUE(instruction) << text << filler;
      EXPECT_EQ(decoder.text(instruction.value_or(Instruction())), text);
    }
  // The third source of v_fma_f32 is an operand, and 209 is a reserved code.
  EXPECT_FALSE(decoder.decode(bytesOf({0xD6130000, 0x00020501 | 209 << 18})));
}

TEST(Decoder, TakesAnyBytes) {
  Decoder decoder;
  EXPECT_FALSE(decoder.decode(bytesOf({0xBE804FFF, 0})));
  std::mt19937 random(1);
  unsigned decoded = 0;
  for (unsigned count = 0; count < 100'000; ++count) {
    std::vector<uint32_t> words(1 + count % 4);
    for (uint32_t &word : words) {
      uint32_t mask = count % 3 ? ~0U : random();
      word = random() & mask;
    }
    words[0] |= count % 5 ? 0x80000000 : 0;
    Instruction instruction;
    decoded += decoder.decode(bytesOf(words), instruction);
    ASSERT_GE(instruction.size, 4);
    ASSERT_LE(instruction.size, 4 * words.size());
    ASSERT_NE(decoder.text(instruction), "");
  }
  EXPECT_GT(decoded, 10'000u);
}

/// All that a decoded instruction says, as numbers.
std::vector<uint64_t> factsOf(const Instruction &decoded) {
  const Modifiers &modifiers = decoded.modifiers;
  std::vector<uint64_t> facts = {decoded.opcode, decoded.size,       uint32_t(decoded.immediate),
                                 modifiers.neg,  modifiers.abs,      modifiers.opSel,
                                 modifiers.omod, decoded.dpp.control};
  for (const Operand &operand : decoded.operands)
    facts.insert(facts.end(),
                 {operand.value, operand.number, uint64_t(operand.role), uint64_t(operand.kind),
                  uint64_t(operand.bank), operand.dwords, operand.partial, operand.highHalf});
  return facts;
}

TEST(Form, GivesWhatLlvmDecodes) {
  Decoder decoder;
  std::mt19937 random(2);
  std::set<uint16_t> opcodes;
  // The top bytes of every format. Fields that an opcode lacks must be zero, so many are.
  const uint32_t formats[] = {0x7E, 0x7C, 0xBE, 0xBF, 0xCC, 0xCF, 0xD4, 0xD5, 0xD6, 0xD7, 0xD8,
                              0xD9, 0xDA, 0xDB, 0xEC, 0xED, 0xEE, 0xC4, 0xC8, 0xCA, 0xF4};
  for (unsigned count = 0; count < 60'000; ++count) {
    Words words;
    for (uint32_t &word : words) {
      word = random();
      for (unsigned shift = 0; shift < 32 && &word != words.data(); shift += 8)
        word &= random() % 3 ? ~0u : ~(0xFFu << shift);
    }
    if (count % 4)
      words[0] = (words[0] & (count % 3 ? 0xFFFFFF : 0xFF00FF)) |
                 formats[random() % std::size(formats)] << 24;
    std::optional<Instruction> exact = decoder.decode(bytesOf({words.begin(), words.end()}));
    Form form;
    if (!exact || !form.decode(decoder, formOf(words)))
      continue;
    // LLVM also takes a read-only value as a result, which no instruction can have.
    if (llvm::any_of(exact->operands, [](const Operand &each) {
          return each.written && each.kind >= Kind::special;
        }))
      continue;
    opcodes.insert(exact->opcode);
    ASSERT_EQ(factsOf(form.instantiate(exact->words)), factsOf(*exact)) << decoder.text(*exact);
  }
  EXPECT_GT(opcodes.size(), 600u);
}

TEST(FormKeys, AreEqualOnlyForOneFormAndShape) {
  const FormKeys &keys = FormKeys::get();
  std::mt19937 random(3);
  unsigned equal = 0;
  for (unsigned count = 0; count < 1'000'000; ++count) {
    Words words;
    // Many of them are dense with ones, as the codes of literals and special registers are.
    for (uint32_t &word : words) {
      word = random();
      for (unsigned more = count % 2 * 2; more; --more)
        word |= random();
    }
    words[0] ^= count << 23;
    Words other = words;
    for (unsigned flips = 1 + count % 3; flips; --flips)
      other[random() % other.size()] ^= uint32_t{1} << random() % 32;
    if (!keys.identify(words) || keys.of(words) != keys.of(other))
      continue;
    ++equal;
    ASSERT_EQ(formOf(words), formOf(other)) << std::hex << words[0] << " " << other[0];
    ASSERT_EQ(shapeOf(words).size, shapeOf(other).size) << std::hex << words[0] << " " << other[0];
  }
  EXPECT_GT(equal, 100'000u);
}

} // namespace
} // namespace restep::mc
