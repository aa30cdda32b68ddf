#include "isa/instruction.h"

#include "isa/matrix.h"

namespace restep::isa {
namespace {

constexpr unsigned scaledBodyBit = 64;

/// How the bits of a field become a source code.
struct Coding {
  uint8_t width, shift;
  uint16_t base;
};

const Coding &codingOf(FieldKind kind) {
  static constexpr Coding codings[] = {{7, 0, 0}, {6, 1, 0},           {8, 0, 0},
                                       {9, 0, 0}, {8, 0, code::vgpr0}, {7, 1, code::vgpr0}};
  return codings[static_cast<unsigned>(kind)];
}

bool isDppCode(unsigned code) { return sourceMarks[code] == dpp; }

/// The word after the fixed part holds the literal, or the DPP controls.
unsigned extraWordOf(const Inst &inst) { return inst.info().words - inst.has(ownLiteral); }

/// How many registers a field of a vector memory instruction names, which other bits decide.
unsigned memoryRegisters(const Inst &inst, const Field &field) {
  constexpr unsigned addressBit = 64, dataBit = 32, returnsBit = 52;
  if (inst.family() == Family::buffer) {
    constexpr unsigned offsetEnableBit = 62, indexEnableBit = 63, statusBit = 22;
    if (field.bit == addressBit)
      return inst.bits(offsetEnableBit, 1) + inst.bits(indexEnableBit, 1);
    return field.registers + (field.bit == dataBit && inst.bits(statusBit, 1));
  }
  constexpr unsigned vgprEnableBit = 49;
  if (field.bit == addressBit && inst.family() == Family::scratch)
    return inst.bits(vgprEnableBit, 1);
  if (field.bit == addressBit)
    return inst.bits(0, 7) == code::null ? 2 : 1;
  if (field.bit == dataBit && inst.has(atomic) && !inst.bits(returnsBit, 1))
    return 0;
  return field.registers;
}

/// How many registers a field names, for an instruction with Trait::countsVary.
[[gnu::noinline]] unsigned countOf(const Inst &inst, unsigned index) {
  const Field &field = inst.fields()[index];
  if (isVectorMemory(inst.family()))
    return memoryRegisters(inst, field);
  return index == 1 || index == 2 ? registersOf(formatsOf(inst)[index - 1]) : field.registers;
}

/// Keeps in registers what all fields of an instruction have in common.
class OperandReader {
public:
  explicit OperandReader(const Inst &inst)
      : inst(inst), info(inst.info()), body(&inst.words[inst.isScaled() ? scaledBodyBit / 32 : 0]),
        banks(inst.banks), varies(info.has(countsVary)) {}

  [[gnu::always_inline]] Operand operator[](unsigned index) const {
    const Field field = info.fields[index];
    const Coding coding = codingOf(field.kind);
    unsigned raw = body[field.bit / 32] >> field.bit % 32 & ((1U << coding.width) - 1);
    unsigned number = coding.base + (raw << coding.shift);
    auto count = static_cast<uint8_t>(varies ? countOf(inst, index) : field.registers);
    if (number >= code::vgpr0)
      return vgprOf(field, field.kind == FieldKind::dualDestY ? number + !inst.bits(56, 1) : number,
                    count);
    // Hardware ignores the low bits of a scalar tuple's number.
    if (number < code::null)
      return sgpr(number & (count < 2 ? ~0U : count == 2 ? ~1U : ~3U), count);
    if (number == code::literal)
      return {code::literal, count, Role::none, inst.words[extraWordOf(inst)]};
    if (isDppCode(number) && field.kind == FieldKind::source)
      return vgprOf(field, code::vgpr0 + (inst.words[extraWordOf(inst)] & 0xff), count);
    return sgpr(number, count);
  }

private:
  Operand vgprOf(Field field, unsigned number, uint8_t count) const {
    number &= ~(field.halfSelect * 0x80U);
    if (!banks.knows(field.role)) [[unlikely]]
      return {static_cast<uint16_t>(number), count, field.role};
    return sgpr(number + bankSize * banks.of(field.role), count);
  }

  const Inst &inst;
  const OpInfo &info;
  const uint32_t *body;
  Banks banks;
  bool varies;
};

} // namespace

bool Inst::hasDpp() const {
  return has(takesDpp) && isDppCode(bits(info().words == 1 ? 0 : 32, 9));
}

Operand Inst::operand(unsigned index) const { return OperandReader(*this)[index]; }

void Inst::setOperand(unsigned index, const Operand &value) {
  const Field &field = info().fields[index];
  unsigned number = value.code;
  if (value.isVgpr()) {
    number = code::vgpr0 + value.vgpr() % bankSize;
    if (value.hasUnknownBank())
      lostBank |= value.unknownBank != field.role || value.vgpr() >= bankSize;
    else
      banks.set(field.role, value.vgpr() / bankSize);
  } else if (value.code == code::literal) {
    size = info().words + 1;
    words[info().words] = value.literal;
  }
  setBits(field.bit + (isScaled() ? scaledBodyBit : 0), codingOf(field.kind).width,
          field.kind == FieldKind::sgprPair ? number / 2 : number);
}

std::optional<uint64_t> Inst::constant64(unsigned index) const {
  Operand source = operand(index);
  if (source.code == code::literal64)
    return words[1] | uint64_t{words[2]} << 32;
  if (source.code == code::literal)
    return source.literal;
  // An inline float would be a double here, which no caller wants.
  if (std::optional<uint32_t> value = source.constant(); value && imm(*value).code != code::literal)
    return static_cast<int32_t>(*value);
  return std::nullopt;
}

llvm::SmallVector<Operand, 3> scalarResultsOf(const Inst &inst) {
  llvm::SmallVector<Operand, 3> results;
  std::span<const Field> fields = inst.fields();
  for (unsigned index = 0; index < fields.size() && fields[index].access != Access::read; ++index) {
    Operand written = inst.operand(index);
    if (!written.isScalarRegister())
      continue;
    if (inst.has(indexed) && inst.op != Op::s_movrels_b32 && inst.op != Op::s_movrels_b64)
      written.count = std::max<unsigned>(written.end(), vcc.end()) - written.code;
    results.push_back(written);
  }
  if (inst.has(writesVcc))
    results.push_back(vcc[0]);
  if (inst.has(writesExec))
    results.push_back(sgpr(code::exec));
  return results;
}

Uses::Uses(const Inst &inst) {
  const OpInfo &info = inst.info();
  Use *out = items;
  auto add = [&](const Operand &operand, Access access) {
    if (operand.isRegister() && operand.count) [[likely]]
      *out++ = {{operand.code, operand.count, operand.unknownBank}, access};
    else if (operand.code == code::vccZero)
      *out++ = {vcc, access};
  };
  const OperandReader operands(inst);
  for (unsigned index = 0, fields = info.fieldCount; index < fields; ++index)
    add(operands[index], info.fields[index].access);
  // DPP can turn lanes off.
  if (inst.size > info.words && inst.hasDpp())
    for (Use &use : std::span(items, out))
      use.access = use.writes() ? Access::merge : Access::read;
  if (inst.isScaled())
    for (const Operand &scale : scalesOf(inst))
      add(scale, Access::read);

  auto addImplicit = [&](const Operand &operand, bool reads, bool writes) {
    if (reads || writes)
      add(operand, !writes ? Access::read : reads ? Access::merge : Access::write);
  };
  if (info.traits & (readsScc | writesScc | readsVcc | writesVcc | readsM0 | writesExec)) {
    addImplicit(scc, info.has(readsScc), info.has(writesScc));
    addImplicit(sgpr(code::vcc), info.has(readsVcc), info.has(writesVcc));
    addImplicit(m0, info.has(readsM0), false);
    addImplicit(sgpr(code::exec), false, info.has(writesExec));
  }
  count = out - items;
}

} // namespace restep::isa
