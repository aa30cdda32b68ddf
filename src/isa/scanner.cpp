#include "isa/scanner.h"

#include "isa/registers.h"

#include <algorithm>
#include <span>

namespace restep::isa {

#include "isa/tables.inc"

const std::array<uint8_t, 512> sourceMarks = []() constexpr {
  std::array<uint8_t, 512> marks{};
  marks[code::literal] = extraWord;
  marks[code::literal64] = longLiteral;
  marks[code::dpp8] = marks[code::dpp8FetchInactive] = marks[code::dpp16] = dpp;
  marks[code::scratchBaseLo] = marks[code::scratchBaseHi] = scratchBase;
  return marks;
}();

namespace {

const FamilyRow &rowOf(uint32_t word) { return familyRows[word >> 23]; }

Op opOf(uint32_t word) {
  const FamilyRow &row = rowOf(word);
  return static_cast<Op>(
      scanEntries[row.firstEntry + (word >> row.opcodeShift & row.opcodeMask)].op);
}

/// The marks of the source fields together, or nothing if one asks for what the format forbids.
std::optional<unsigned> marksOf(const OpInfo &info, uint64_t head) {
  const FamilyRow &row = rowOf(head);
  std::span fields(info.fields, info.fieldCount);
  unsigned marks = 0;
  for (unsigned index = 0; index < 3; ++index) {
    unsigned mark = sourceMarks[head >> row.sourceShift[index] & row.sourceMask[index]];
    auto field = std::ranges::find(fields, row.sourceShift[index], &Field::bit);
    if (field == fields.end()) {
      // What a scalar operation has there is no source at all. In a vector one, decoders disagree
      // on whether a literal follows.
      if (mark & (extraWord | longLiteral) && isVectorAlu(info.family))
        return std::nullopt;
      continue;
    }
    if (mark == dpp && (index != 0 || !info.has(takesDpp)))
      return std::nullopt;
    if (mark != scratchBase || field->registers == 2)
      marks |= mark;
  }
  bool literalForbidden = info.family == Family::vopd3 || (marks & (dpp | longLiteral));
  if ((marks & extraWord && literalForbidden) || (marks & longLiteral && row.words > 1))
    return std::nullopt;
  return marks;
}

} // namespace

Scanned scanSlowly(const uint8_t *at, size_t availableWords) {
  uint32_t words[4] = {};
  if (availableWords >= 4)
    std::memcpy(words, at, sizeof words);
  else
    std::memcpy(words, at, availableWords * 4);
  if (words[0] == 0)
    return {Op::zero_word, 1, Class::padding};

  Op op = opOf(words[0]);
  const OpInfo &info = infoOf(op);
  if (info.family == Family::sopp || op == Op::invalid)
    return {op, 1, info.kind};

  std::optional<unsigned> marks = marksOf(info, words[0] | uint64_t{words[1]} << 32);
  if (!marks || (info.kind == Class::matrix && *marks & (extraWord | longLiteral)))
    return {};
  Scanned result{op, info.words, info.kind};
  unsigned extra = *marks & longLiteral ? 2 : *marks & (extraWord | dpp) ? 1 : 0;
  if (!info.has(ownLiteral))
    result.words += extra;
  else if (extra && rowOf(words[0]).words + extra != info.words)
    return {};
  if (*marks & scratchBase && info.kind == Class::plain)
    result.kind = Class::site;

  if (op == Op::v_wmma_ld_scale_paired_b32 || op == Op::v_wmma_ld_scale16_paired_b64) {
    Op body = opOf(words[2]);
    if (body == Op::v_wmma_f32_16x16x128_f8f6f4 || body == Op::v_wmma_f32_32x16x128_f4) {
      if (availableWords < 4 || scanSlowly(at + 8, 2).op != body)
        return {};
      result = {body, 4, Class::matrix};
    }
  }
  return result.words <= availableWords ? result : Scanned{};
}

} // namespace restep::isa
