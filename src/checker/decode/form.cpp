#include "checker/decode/form.h"

#include <bitset>

namespace restep::mc {
namespace {

enum class Holds : uint8_t {
  vgpr,
  sgpr,   ///< A code below 128.
  either, ///< A VGPR or, for some opcodes, a code below 128.
  source, ///< Any operand code.
  immediate,
};

struct Field {
  unsigned low, width;
  Holds holds;
  unsigned scale = 1;

  uint32_t mask() const { return (1u << width) - 1; }
  uint32_t in(const Words &words) const { return words[low / 32] >> low % 32 & mask(); }
  void set(Words &words, uint32_t value) const {
    words[low / 32] = (words[low / 32] & ~(mask() << low % 32)) | value << low % 32;
  }
};

constexpr unsigned zeroCode = 128, largestInteger = 64, firstVgprCode = 256;
constexpr uint32_t literalStandIn = 0x1234;

constexpr bool isDpp(unsigned source) { return source == 250 || source == 233 || source == 234; }

/// The VOP3 opcodes with a scalar result beside their vector one.
constexpr bool hasTwoResults(unsigned opcode) { return opcode - 0x120 < 3 || opcode - 0x2FC < 7; }

/// Calls `visit` with each field that varies within a form, and its place among them. Returns the
/// number of the word at which a literal would start.
template <typename Visit>
[[gnu::always_inline]] inline unsigned forEachField(const Words words, Format format, Visit visit) {
  using enum Holds;
  auto fields = [&](auto... each) __attribute__((always_inline)) {
    unsigned place = 0;
    (visit(each, place++), ...);
  };
  constexpr unsigned none = 4, extra = 7;
  uint32_t first = words[0];
  switch (format) {
  case Format::sopp:
    if (hasFreeImmediate(first))
      fields(Field{0, 16, immediate});
    return none;
  case Format::sopc: return fields(Field{0, 8, source}, Field{8, 8, source}), 1;
  case Format::sop1: return fields(Field{0, 8, source}, Field{16, 7, sgpr}), 1;
  case Format::sopk: return fields(Field{0, 16, immediate}, Field{16, 7, sgpr}), 1;
  case Format::sop2: return fields(Field{0, 8, source}, Field{8, 8, source}, Field{16, 7, sgpr}), 1;
  case Format::smem:
    fields(Field{0, 6, sgpr, 2}, Field{6, 7, sgpr}, Field{32, 24, immediate}, Field{57, 7, sgpr});
    return none;
  case Format::vop1: fields(Field{0, 9, source}, Field{17, 8, either}); break;
  case Format::vop2: fields(Field{0, 9, source}, Field{17, 8, vgpr}, Field{9, 8, vgpr}); break;
  case Format::vopc: fields(Field{0, 9, source}, Field{9, 8, vgpr}); break;
  case Format::vop3:
  case Format::vop3p:
    fields(Field{0, 8, either}, Field{32, 9, source}, Field{41, 9, source}, Field{50, 9, source});
    if (format == Format::vop3 && hasTwoResults(first >> 16 & 0x3FF))
      visit(Field{8, 7, sgpr}, extra - 1);
    return isDpp(words[1] & 0x1FF) ? (visit(Field{64, 8, vgpr}, extra), none) : 2;
  case Format::vop3px2:
    fields(Field{32, 9, source}, Field{41, 9, source}, Field{64, 8, vgpr}, Field{96, 9, source},
           Field{105, 9, source}, Field{114, 9, source});
    return none;
  case Format::vopd:
    // The lowest bit of the first result also decides that of the second, and stays in the form.
    fields(Field{0, 9, source}, Field{9, 8, vgpr}, Field{32, 9, source}, Field{41, 8, vgpr},
           Field{49, 7, vgpr, 2}, Field{57, 7, vgpr, 2});
    return 2;
  case Format::vopd3:
    fields(Field{0, 9, source}, Field{32, 9, source}, Field{48, 8, vgpr}, Field{56, 8, either},
           Field{64, 8, vgpr}, Field{72, 8, vgpr}, Field{88, 8, vgpr});
    if (constexpr unsigned bitop2 = 0x12; (first >> 12 & 0x3F) != bitop2)
      visit(Field{80, 8, either}, extra);
    return none;
  case Format::ds:
    fields(Field{0, 16, immediate}, Field{32, 8, vgpr}, Field{40, 8, vgpr}, Field{48, 8, vgpr},
           Field{56, 8, vgpr});
    return none;
  case Format::flat:
  case Format::scratch:
  case Format::global:
    fields(Field{0, 7, sgpr}, Field{32, 8, vgpr}, Field{55, 8, vgpr}, Field{64, 8, vgpr},
           Field{72, 24, immediate});
    return none;
  case Format::buffer:
    fields(Field{0, 7, sgpr}, Field{32, 8, vgpr}, Field{41, 7, sgpr}, Field{64, 8, vgpr},
           Field{72, 24, immediate});
    return none;
  default: return none;
  }
  return isDpp(first & 0x1FF) ? (visit(Field{32, 8, vgpr}, extra), none) : 1;
}

constexpr unsigned registerStandIn(unsigned place) { return 8 * (place + 1); }
constexpr unsigned integerStandIn(unsigned place) { return place + 1; }

/// Zero stays as it is, since LLVM insists on it in a field that the opcode does not use.
[[gnu::always_inline]] inline uint32_t standIn(Field field, unsigned place, uint32_t value) {
  uint32_t named = registerStandIn(place) / field.scale;
  bool isScalar = value - 1 < code::null / field.scale - 1;
  switch (field.holds) {
  case Holds::vgpr: return value ? named : 0;
  case Holds::sgpr: return isScalar ? named : value;
  case Holds::either: return isScalar || value > code::execHi ? named : value;
  case Holds::source:
    value = value - zeroCode - 1 < largestInteger ? zeroCode + integerStandIn(place) : value;
    value = value >= firstVgprCode ? firstVgprCode + named : value;
    return isScalar ? named : value;
  case Holds::immediate: return 0;
  }
}

bool holdsHalves(Format format) { return format >= Format::vop1 && format <= Format::vopc; }

/// Whether `operand` is what the stand-in `value` decoded to.
bool comesFrom(const Operand &operand, Field field, unsigned place, uint32_t value) {
  if (field.holds == Holds::source && value == zeroCode + integerStandIn(place))
    return operand.kind == Kind::constant && operand.number == value;
  return operand.isRegister() && operand.number / field.scale == value % firstVgprCode;
}

Form::Source sourceOf(const Operand &operand, Field field, Format format) {
  unsigned mask = field.mask() % firstVgprCode;
  if (operand.kind == Kind::vgpr && operand.is16 && holdsHalves(format))
    mask >>= 1;
  // A group of SGPRs is aligned, whatever the low bits say.
  if (operand.kind == Kind::sgpr)
    mask &= ~((std::min(std::bit_ceil<unsigned>(operand.dwords), 4u) - 1) / field.scale);
  return {static_cast<uint16_t>(operand.number % field.scale), static_cast<uint8_t>(field.low / 32),
          static_cast<uint8_t>(field.low % 32), static_cast<uint8_t>(mask),
          static_cast<uint8_t>(field.scale)};
}

} // namespace

Words formOf(Words words, Shape shape) {
  Words form = words;
  unsigned literal = forEachField(words, shape.format,
                                  [&](Field field, unsigned place) __attribute__((always_inline)) {
                                    field.set(form, standIn(field, place, field.in(words)));
                                  });
  for (unsigned index = 1; index < form.size(); ++index)
    form[index] = 4 * index >= shape.size ? 0 : index >= literal ? literalStandIn : form[index];
  return form;
}

const FormKeys &FormKeys::get() {
  static const FormKeys keys;
  return keys;
}

FormKeys::FormKeys() {
  std::bitset<8> isFilled;
  for (auto [top, row] : llvm::enumerate(rows)) {
    // A field that only later opcodes of the row have stays in the key as it is.
    const Words first = {static_cast<uint32_t>(top << 23)};
    const Shape shape = shapeOf(first);
    Words kept = {~0u, ~0u, ~0u}, belowTops{}, tops{};
    unsigned codes = 0;
    unsigned literal = forEachField(first, shape.format, [&](Field field, unsigned) {
      if (field.holds == Holds::vgpr) {
        field.set(belowTops, field.mask() / 2);
        field.set(tops, field.mask() / 2 + 1);
      } else if (field.holds != Holds::immediate) {
        if (field.low >= 64 || codes == row.codes.size())
          return;
        const unsigned table = 2 * static_cast<unsigned>(field.holds) + field.scale - 1;
        for (uint32_t value = 0; !isFilled[table] && value < 512; ++value)
          standIns[512 * table + value] = standIn(field, 0, value);
        isFilled.set(table);
        row.codes[codes++] = {static_cast<uint16_t>(field.mask()),
                              static_cast<uint16_t>(512 * table), static_cast<uint8_t>(field.low)};
      }
      field.set(kept, 0);
    });
    row.words = std::min(shape.size / 4, literal);
    std::fill(kept.begin() + row.words, kept.end(), 0);
    auto headOf = [](const Words &words) { return words[0] | uint64_t{words[1]} << 32; };
    row.head = {headOf(kept), headOf(belowTops), headOf(tops)};
    row.tail = {kept[2], belowTops[2], tops[2]};
  }
}

bool FormKeys::identify(const Words &words) const {
  const Shape shape = shapeOf(words);
  const unsigned literal = forEachField(words, shape.format, [](Field, unsigned) {});
  return !isScalePrefix(words[0]) &&
         std::min(shape.size / 4, literal) <= rows[words[0] >> 23].words;
}

Words withoutRegisters(Words words) {
  Words rest = words;
  forEachField(words, shapeOf(words).format, [&](Field field, unsigned place) {
    uint32_t value = field.in(words);
    bool isScratchBase = field.holds == Holds::source && value - code::scratchBaseLo < 2;
    if (isScratchBase ||
        standIn(field, place, value) % firstVgprCode == registerStandIn(place) / field.scale)
      field.set(rest, 0);
  });
  return rest;
}

bool Form::decodeExactly(Decoder &decoder, const Words &words) {
  bool isValid =
      decoder.decode({reinterpret_cast<const uint8_t *>(words.data()), sizeof words}, sample);
  sources.clear();
  for (const Operand &operand : sample.operands)
    sources.push_back({operand.number});
  isExact = true;
  return isValid;
}

bool Form::decode(Decoder &decoder, const Words &form) {
  if (!decodeExactly(decoder, form))
    return false;
  isExact = false;
  bool isWhole = true;
  forEachField(form, sample.format, [&](Field field, unsigned place) {
    uint32_t value = field.in(form);
    if (field.holds == Holds::immediate ||
        (value % firstVgprCode != registerStandIn(place) / field.scale &&
         value != zeroCode + integerStandIn(place)))
      return;
    bool isUsed = false;
    for (auto [operand, source] : llvm::zip(sample.operands, sources)) {
      if (comesFrom(operand, field, place, value)) {
        source = sourceOf(operand, field, sample.format);
        isUsed = true;
      }
    }
    isWhole &= isUsed;
  });
  return isWhole;
}

Operand Form::operandIn(const Words &words, size_t index) const {
  Operand operand = sample.operands[index];
  Source source = sources[index];
  unsigned last = sample.size / 4 - 1;
  operand.number = source.in(words);
  if (operand.kind == Kind::literal)
    operand.value = operand.number == code::literal64
                        ? uint64_t{words[last]} << 32 | words[last - 1]
                        : words[last];
  else if (operand.kind == Kind::constant && source.scale)
    operand.value = operand.number - zeroCode;
  else if (operand.kind == Kind::vgpr && operand.is16 && source.scale && holdsHalves(sample.format))
    operand.highHalf = words[source.word] >> (source.shift + 7) & 1;
  return operand;
}

Instruction Form::instantiate(const Words &words) const {
  Instruction instruction = sample;
  instruction.words = words;
  readFields(instruction);
  for (size_t index = 0; index < sources.size(); ++index)
    instruction.operands[index] = operandIn(words, index);
  return instruction;
}

} // namespace restep::mc
