#include "isa/instruction.h"

#include "isa/matrix.h"

namespace restep::isa {
namespace {

constexpr unsigned scaledBodyBit = 64;

unsigned widthOf(FieldKind kind) {
  static constexpr uint8_t widths[] = {7, 6, 8, 9, 8, 7};
  return widths[static_cast<unsigned>(kind)];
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

[[gnu::always_inline]] inline Operand operandIn(const Inst &inst, const OpInfo &info,
                                                unsigned index) {
  const Field &field = info.fields[index];
  unsigned number =
      inst.bits(field.bit + (inst.isScaled() ? scaledBodyBit : 0), widthOf(field.kind));
  unsigned count = field.registers;
  if (isVectorMemory(info.family))
    count = memoryRegisters(inst, field);
  else if (inst.op == Op::v_wmma_f32_16x16x128_f8f6f4 && (index == 1 || index == 2))
    count = registersOf(formatsOf(inst)[index - 1]);

  if (field.kind == FieldKind::vgpr)
    number += code::vgpr0;
  else if (field.kind == FieldKind::sgprPair)
    number *= 2;
  else if (field.kind == FieldKind::dualDestY)
    number = code::vgpr0 + number * 2 + !inst.bits(56, 1);
  else if (isDppCode(number) && field.kind == FieldKind::source)
    number = code::vgpr0 + (inst.words[extraWordOf(inst)] & 0xff);

  uint32_t literal = number == code::literal ? inst.words[extraWordOf(inst)] : 0;
  Role unknownBank = Role::none;
  if (number >= code::vgpr0) {
    number &= ~(field.halfSelect * 0x80U);
    if (inst.banks.knows(field.role))
      number += bankSize * inst.banks.of(field.role);
    else
      unknownBank = field.role;
  } else if (count > 1 && number < code::null) {
    // Hardware ignores the low bits of a scalar tuple's number.
    number &= count == 2 ? ~1U : ~3U;
  }
  return {static_cast<uint16_t>(number), static_cast<uint8_t>(count), unknownBank, literal};
}

} // namespace

bool Inst::hasDpp() const {
  return has(takesDpp) && isDppCode(bits(info().words == 1 ? 0 : 32, 9));
}

Operand Inst::operand(unsigned index) const { return operandIn(*this, info(), index); }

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
  setBits(field.bit + (isScaled() ? scaledBodyBit : 0), widthOf(field.kind),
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

void Uses::add(const Operand &operand, Access access) {
  if (operand.code == code::vccZero)
    items[count++] = {sgpr(code::vcc, 2), access};
  else if (operand.count && operand.isRegister())
    items[count++] = {operand, access};
}

Uses::Uses(const Inst &inst) {
  const OpInfo &info = inst.info();
  const bool hasDpp = inst.hasDpp();
  for (unsigned index = 0; index < info.fieldCount; ++index) {
    Access access = info.fields[index].access;
    // DPP can turn lanes off.
    add(operandIn(inst, info, index), access == Access::write && hasDpp ? Access::merge : access);
  }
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
}

} // namespace restep::isa
