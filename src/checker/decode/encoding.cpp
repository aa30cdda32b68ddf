// LLVM accepts only the bit patterns that its own assembler writes, and after a failure it skips
// four bytes and finds instructions in the rest. Hand-written kernels use other patterns. So the
// length is decided here first, and LLVM is shown exactly one instruction, in its own spelling.
#include "checker/decode/encoding.h"

#include <llvm/Support/MathExtras.h>

namespace restep::mc {
namespace {

constexpr uint32_t field(uint32_t word, unsigned high, unsigned low) {
  return word >> low & (~0u >> (31 - (high - low)));
}

constexpr void setField(uint32_t &word, unsigned high, unsigned low, uint32_t value) {
  uint32_t mask = (~0u >> (31 - (high - low))) << low;
  word = (word & ~mask) | value << low;
}

constexpr unsigned dpp16 = 250, dpp8 = 233, dpp8FetchInactive = 234, firstVgprCode = 256;
constexpr bool isDpp(unsigned source) {
  return source == dpp16 || source == dpp8 || source == dpp8FetchInactive;
}

constexpr unsigned literalBytes(unsigned source) {
  return source == code::literal ? 4 : source == code::literal64 ? 8 : 0;
}

constexpr bool isMixedFormatMatrix(uint32_t word) { return word >> 16 == 0xCC33; }

/// v_fmamk and v_fmaak of f32 and f16, which end with a constant word.
constexpr bool isVectorFmaOfWord(uint32_t word) {
  unsigned opcode = field(word, 30, 25);
  return opcode == 0x2C || opcode == 0x2D || opcode == 0x37 || opcode == 0x38;
}

/// s_fmaak_f32 and s_fmamk_f32, likewise.
constexpr bool isScalarFmaOfWord(uint32_t word) {
  return field(word, 29, 23) == 0x45 || field(word, 29, 23) == 0x46;
}

Shape shortVectorShape(uint32_t word) {
  unsigned opcode = field(word, 30, 25), source = field(word, 8, 0);
  if (opcode == 0x23 || opcode == 0x24) // v_fmamk_f64 and v_fmaak_f64.
    return {Format::vop2, 12};
  if (isVectorFmaOfWord(word))
    return {Format::vop2, 8};
  Format format = opcode == 0x3E ? Format::vopc : opcode == 0x3F ? Format::vop1 : Format::vop2;
  return {format, 4 + (isDpp(source) ? 4 : literalBytes(source))};
}

Shape scalarShape(uint32_t word) {
  unsigned first = literalBytes(field(word, 7, 0));
  unsigned either = std::max(first, literalBytes(field(word, 15, 8)));
  switch (word >> 23) {
  case 0x17F: return {Format::sopp, 4};
  case 0x17E: return {Format::sopc, 4 + either};
  case 0x17D: {
    unsigned opcode = field(word, 15, 8);
    // s_get_shader_cycles_u64, s_get_pc_i64 and the two s_sendmsg_rtn.
    bool noSource = opcode == 0x06 || opcode == 0x47 || opcode == 0x4C || opcode == 0x4D;
    return {Format::sop1, noSource ? 4 : 4 + first};
  }
  default: break;
  }
  constexpr unsigned setregImm32 = 19;
  if (word >> 28 == 0xB)
    return {Format::sopk, field(word, 27, 23) == setregImm32 ? 8u : 4u};
  return {Format::sop2, isScalarFmaOfWord(word) ? 8 : 4 + either};
}

unsigned longVectorSize(uint32_t sources) {
  bool literal = field(sources, 8, 0) == code::literal || field(sources, 17, 9) == code::literal ||
                 field(sources, 26, 18) == code::literal;
  return literal || isDpp(field(sources, 8, 0)) ? 12 : 8;
}

unsigned dualSize(const Words &words) {
  auto takesConstant = [](unsigned opcode) { return opcode == 1 || opcode == 2; };
  bool literal = field(words[0], 8, 0) == code::literal || field(words[1], 8, 0) == code::literal ||
                 takesConstant(field(words[0], 25, 22)) || takesConstant(field(words[0], 21, 17));
  return literal ? 12 : 8;
}

void normaliseMatrix(uint32_t &first, uint32_t &second) {
  unsigned opcode = field(first, 23, 16);
  constexpr unsigned mixedFormats = 0x33, rows32 = 0x88, denseInt = 0x72, sparseInt = 0x7B;
  if (opcode != mixedFormats && (opcode < 0x5D || opcode > rows32))
    return;
  if (opcode != denseInt && opcode != sparseInt)
    setField(first, 15, 15, 0);
  if (opcode != mixedFormats)
    setField(second, 28, 27, 3);
  if (opcode == rows32)
    setField(first, 14, 11, 8);
}

/// Clears the fields that the two operations of a VOPD3 have no use for.
void normaliseDual3(Words &words) {
  constexpr unsigned move = 8, select = 9, bitop2 = 0x12, fma32 = 0x13, fma64 = 0x20;
  for (unsigned part = 0; part < 2; ++part) {
    unsigned opcode = part ? field(words[0], 17, 12) : field(words[0], 23, 18);
    uint32_t &registers = words[1 + part];
    unsigned low = part ? 8 : 16;
    if (opcode == move)
      setField(registers, low + 7, low, 0);
    if (opcode != select && opcode != bitop2 && opcode != fma32 && opcode != fma64)
      setField(registers, low + 15, low + 8, 0);
  }
}

/// A field that holds an operand code.
struct SourceField {
  Role role;
  uint8_t part, word, high, low;

  unsigned in(const Words &words) const { return field(words[word], high, low); }
};

ArrayRef<SourceField> sourceFields(Format format) {
  using enum Role;
  static constexpr SourceField scalar[] = {{src0, 0, 0, 7, 0}, {src1, 0, 0, 15, 8}};
  static constexpr SourceField dual[] = {{src0, 0, 0, 8, 0}, {src0, 1, 1, 8, 0}};
  static constexpr SourceField triple[] = {
      {src0, 0, 1, 8, 0}, {src1, 0, 1, 17, 9}, {src2, 0, 1, 26, 18}};
  static constexpr SourceField scaled[] = {{src0, 0, 3, 8, 0},
                                           {src1, 0, 3, 17, 9},
                                           {src2, 0, 3, 26, 18},
                                           {scaleA, 0, 1, 8, 0},
                                           {scaleB, 0, 1, 17, 9}};
  switch (format) {
  case Format::sop1: return {scalar, 1};
  case Format::sopc:
  case Format::sop2: return scalar;
  case Format::vop1:
  case Format::vop2:
  case Format::vopc: return {dual, 1};
  case Format::vopd:
  case Format::vopd3: return dual;
  case Format::vop3:
  case Format::vop3p: return triple;
  case Format::vop3px2: return scaled;
  default: return {};
  }
}

void readDpp(Instruction &instruction, unsigned source, uint32_t word) {
  Dpp &dpp = instruction.dpp;
  if (source != dpp16) {
    dpp = {.kind = Dpp::Kind::dpp8,
           .fetchInactive = source == dpp8FetchInactive,
           .control = word >> 8};
    return;
  }
  dpp = {Dpp::Kind::dpp16,
         static_cast<uint8_t>(field(word, 31, 28)),
         static_cast<uint8_t>(field(word, 27, 24)),
         field(word, 19, 19) != 0,
         field(word, 18, 18) != 0,
         field(word, 16, 8)};
  if (instruction.size == 8) {
    instruction.modifiers.neg = field(word, 20, 20) | field(word, 22, 22) << 1;
    instruction.modifiers.abs = field(word, 21, 21) | field(word, 23, 23) << 1;
  }
}

void readLongModifiers(Instruction &instruction, uint32_t first, uint32_t second) {
  Modifiers &modifiers = instruction.modifiers;
  modifiers.neg = field(second, 31, 29);
  modifiers.clamp = field(first, 15, 15);
  if (instruction.format != Format::vop3) {
    modifiers.abs = field(first, 10, 8);
    modifiers.opSel = field(first, 13, 11);
    modifiers.opSelHi = field(second, 28, 27) | field(first, 14, 14) << 2;
    return;
  }
  modifiers.omod = field(second, 28, 27);
  // With two results, the second one's register takes the place of these fields.
  if (!instruction.find(Role::vdst) || !instruction.find(Role::sdst)) {
    modifiers.abs = field(first, 10, 8);
    modifiers.opSel = field(first, 14, 11);
  }
}

} // namespace

Shape shapeOf(const Words &words) {
  uint32_t word = words[0];
  if (word >> 31 == 0)
    return shortVectorShape(word);
  if (word >> 30 == 2)
    return scalarShape(word);
  switch (word >> 24) {
  case 0xCC:
    if (isScalePrefix(word) && (isMixedFormatMatrix(words[2]) || words[2] >> 16 == 0xCC88))
      return {Format::vop3px2, 16};
    return {Format::vop3p, longVectorSize(words[1])};
  case 0xCF: return {Format::vopd3, 12};
  case 0xEC: return {Format::flat, 12};
  case 0xED: return {Format::scratch, 12};
  case 0xEE: return {Format::global, 12};
  default: break;
  }
  switch (word >> 24 & 0xFC) {
  case 0xC4: return {Format::buffer, 12};
  case 0xC8: return {Format::vopd, dualSize(words)};
  case 0xD0: return {Format::tensor, 12};
  case 0xD4: return {Format::vop3, longVectorSize(words[1])};
  case 0xD8: return {Format::ds, 8};
  case 0xF4: return {Format::smem, 8};
  default: return {};
  }
}

std::optional<unsigned> misreadConstantOf(const Words &words, Format format) {
  bool isAffected = format == Format::vopd ||
                    (format == Format::vop2 && isVectorFmaOfWord(words[0])) ||
                    (format == Format::sop2 && isScalarFmaOfWord(words[0]));
  unsigned index = format == Format::vopd ? 2 : 1;
  if (isAffected && words[index] >= 128 && words[index] <= code::literal)
    return index;
  return std::nullopt;
}

bool crashesLlvm(const Words &words, Format format) {
  if (format == Format::sop1) {
    unsigned opcode = field(words[0], 15, 8);
    bool barrier = (opcode >= 0x4E && opcode <= 0x52) || opcode == 0x57;
    return barrier && literalBytes(field(words[0], 7, 0));
  }
  if (format == Format::tensor)
    return field(words[0], 21, 15) != 0xC4 >> 1 || (words[2] & 0x80808080);
  const bool mixesFormats = isMixedFormatMatrix(words[format == Format::vop3px2 ? 2 : 0]);
  for (SourceField source : sourceFields(format)) {
    // LLVM narrows A and B to their formats, as registers even if they are constants.
    bool isFactor = source.role == Role::src0 || source.role == Role::src1;
    if (mixesFormats && isFactor && source.in(words) < firstVgprCode)
      return true;
    // A literal where the format has no room for one.
    unsigned bytes = literalBytes(source.in(words));
    if (bytes && (format == Format::vopd3 || format == Format::vop3px2))
      return true;
    if (bytes == 8 && format >= Format::vop3)
      return true;
    if (bytes && (format == Format::vop3 || format == Format::vop3p) &&
        isDpp(field(words[1], 8, 0)))
      return true;
  }
  return false;
}

Words normalised(Words words, Format format) {
  switch (format) {
  case Format::vop3px2:
    setField(words[0], 15, 15, 0);
    setField(words[1], 26, 18, 0x100);
    normaliseMatrix(words[2], words[3]);
    break;
  case Format::vop3p:
    if (isScalePrefix(words[0]))
      setField(words[1], 26, 18, 0x100);
    normaliseMatrix(words[0], words[1]);
    break;
  case Format::tensor:
    words[0] = 0xD0400001 | (words[0] & 0x003FC000);
    words[1] = 0x7C000000 | (words[1] & 0x007C0000);
    break;
  case Format::vopd:
    if (field(words[0], 25, 22) == 8)
      setField(words[0], 16, 9, 0);
    if (field(words[0], 21, 17) == 8)
      setField(words[1], 16, 9, 0);
    break;
  case Format::vopd3: normaliseDual3(words); break;
  default: break;
  }
  return words;
}

Words withScratchBaseLo(Words words, Format format) {
  for (SourceField source : sourceFields(format))
    if (source.in(words) == code::scratchBaseHi)
      setField(words[source.word], source.high, source.low, code::scratchBaseLo);
  return words;
}

Words withSourcesFrom(Words words, unsigned first, unsigned code) {
  for (SourceField source : sourceFields(Format::vop3).drop_front(first))
    setField(words[source.word], source.high, source.low, code);
  return words;
}

std::optional<unsigned> sourceCode(const Instruction &instruction, Role role, unsigned part) {
  for (SourceField source : sourceFields(instruction.format))
    if (source.role == role && source.part == part)
      return source.in(instruction.words);
  return std::nullopt;
}

void readFields(Instruction &instruction) {
  const Words &words = instruction.words;
  switch (instruction.format) {
  case Format::sopp:
  case Format::sopk: instruction.immediate = static_cast<int16_t>(words[0]); break;
  case Format::smem: instruction.immediate = llvm::SignExtend32<24>(words[1]); break;
  case Format::ds: instruction.immediate = field(words[0], 15, 0); break;
  case Format::flat:
  case Format::scratch:
  case Format::global:
  case Format::buffer: instruction.immediate = llvm::SignExtend32<24>(words[2] >> 8); break;
  case Format::vop1:
  case Format::vop2:
  case Format::vopc:
    if (isDpp(field(words[0], 8, 0)))
      readDpp(instruction, field(words[0], 8, 0), words[1]);
    break;
  case Format::vop3:
  case Format::vop3p:
    readLongModifiers(instruction, words[0], words[1]);
    if (isDpp(field(words[1], 8, 0)))
      readDpp(instruction, field(words[1], 8, 0), words[2]);
    break;
  case Format::vop3px2: readLongModifiers(instruction, words[2], words[3]); break;
  case Format::vopd3: instruction.modifiers.neg = field(words[1], 14, 9); break;
  default: break;
  }
}

} // namespace restep::mc
