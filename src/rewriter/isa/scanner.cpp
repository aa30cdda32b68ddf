#include "rewriter/isa/scanner.h"

#include "rewriter/isa/registers.h"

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

unsigned markOf(const Lookup &found, unsigned source) {
  uint64_t value =
      found.head >> families.sourceShift[source][found.row] & families.sourceMask[found.row];
  return source < families.sourceCount[found.row] ? sourceMarks[value] : 0;
}

/// The marks of the source fields together, or nothing if one asks for what the format forbids.
std::optional<unsigned> marksOf(const OpInfo &info, const Lookup &found) {
  std::span fields(info.fields, info.fieldCount);
  unsigned marks = 0;
  for (unsigned index = 0; index < 3; ++index) {
    unsigned mark = markOf(found, index);
    auto field = std::ranges::find(fields, families.sourceShift[index][found.row], &Field::bit);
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
  if ((marks & extraWord && literalForbidden) || (marks & longLiteral && found.words() > 1))
    return std::nullopt;
  return marks;
}

[[gnu::noinline]] Scanned scanAnything(const uint8_t *at, size_t availableWords) {
  uint32_t words[longestWords] = {};
  std::memcpy(words, at, std::min(availableWords, longestWords) * 4);
  const auto *padded = reinterpret_cast<const uint8_t *>(words);
  if (words[0] == 0)
    return {Op::zero_word, 1, Class::padding};

  Lookup found(padded);
  auto op = static_cast<Op>(found.entry.op);
  const OpInfo &info = infoOf(op);
  if (info.family == Family::sopp || op == Op::invalid)
    return {op, 1, info.kind};

  std::optional<unsigned> marks = marksOf(info, found);
  if (!marks || (info.kind == Class::matrix && *marks & (extraWord | longLiteral)))
    return {};
  Scanned result{op, info.words, info.kind};
  unsigned extra = *marks & longLiteral ? 2 : *marks & (extraWord | dpp) ? 1 : 0;
  if (!info.has(ownLiteral))
    result.words += extra;
  else if (extra && found.words() + extra != info.words)
    return {};
  if (*marks & scratchBase && info.kind == Class::plain)
    result.kind = Class::site;

  if (op == Op::v_wmma_ld_scale_paired_b32 || op == Op::v_wmma_ld_scale16_paired_b64) {
    auto body = static_cast<Op>(Lookup(padded + 8).entry.op);
    if (body == Op::v_wmma_f32_16x16x128_f8f6f4 || body == Op::v_wmma_f32_32x16x128_f4) {
      if (availableWords < 4 || scanAnything(at + 8, 2).op != body)
        return {};
      result = {body, 4, Class::matrix};
    }
  }
  return result.words <= availableWords ? result : Scanned{};
}

} // namespace

Scanned scanSlowly(const uint8_t *at, size_t availableWords) {
  if (availableWords < longestWords)
    return scanAnything(at, availableWords);
  // Nearly always the cause is a literal, or a float constant that the filter let through.
  Lookup found(at);
  unsigned first = markOf(found, 0), second = markOf(found, 1), third = markOf(found, 2);
  unsigned marks = first | second << marksPerField | third << 2 * marksPerField;
  if (!found.entry.notes || marks & found.entry.slowMarks)
    return scanAnything(at, availableWords);
  return {static_cast<Op>(found.entry.op),
          static_cast<uint8_t>(found.words() + ((first | second | third) & extraWord)),
          found.entry.kind};
}

} // namespace restep::isa
