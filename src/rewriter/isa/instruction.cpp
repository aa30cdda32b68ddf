#include "rewriter/isa/instruction.h"

#include "rewriter/isa/matrix.h"

namespace restep::isa {
namespace {

constexpr unsigned scaledBodyBit = 64;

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

/// With `isSimple`, the instruction has no Trait::oddFields, nothing after its fixed part, and
/// known banks. The analyses spend most of their time here, so that case is compiled on its own.
template <bool isSimple>
[[gnu::always_inline]] inline Operand operandIn(const Inst &inst, const OpInfo &info,
                                                unsigned index) {
  const Field &field = info.fields[index];
  unsigned bit = field.bit + (!isSimple && inst.isScaled() ? scaledBodyBit : 0);
  unsigned number = inst.words[bit / 32] >> bit % 32 & field.mask;
  uint8_t count = !isSimple && info.has(countsVary) ? countOf(inst, index) : field.registers;
  if (!isSimple && field.kind == FieldKind::sgprPair)
    number *= 2;
  else if (!isSimple && field.kind == FieldKind::dualDestY)
    number = number * 2 + !inst.bits(56, 1);
  else if (!isSimple && field.kind == FieldKind::source && isDppCode(number))
    number = code::vgpr0 + (inst.words[extraWordOf(inst)] & 0xff);
  number += field.base;

  if (number >= code::vgpr0) {
    number &= ~(!isSimple && field.halfSelect ? 0x80U : 0);
    if (!isSimple && !inst.banks.knows(field.role))
      return {static_cast<uint16_t>(number), count, field.role};
    return sgpr(number + bankSize * inst.banks.of(field.role), count);
  }
  // Hardware ignores the low bits of a scalar tuple's number.
  if (count > 1 && number < code::null)
    number &= count == 2 ? ~1U : ~3U;
  return {static_cast<uint16_t>(number), count, Role::none,
          !isSimple && number == code::literal ? inst.words[extraWordOf(inst)] : 0};
}

bool isSimple(const Inst &inst, const OpInfo &info) {
  return !info.has(oddFields) && inst.size == info.words && inst.banks.known == 0xff;
}

[[gnu::always_inline]] inline Use *addUse(Use *out, const Operand &operand, Access access) {
  if (operand.isRegister() && operand.count) [[likely]]
    *out++ = {operand, access};
  else if (operand.code == code::vccZero)
    *out++ = {vcc, access};
  return out;
}

template <bool isSimple> Use *addFields(Use *__restrict out, const Inst &inst, const OpInfo &info) {
  for (unsigned index = 0; index < info.fieldCount; ++index)
    out = addUse(out, operandIn<isSimple>(inst, info, index), info.fields[index].access);
  return out;
}

} // namespace

bool Inst::hasDpp() const {
  return has(takesDpp) && isDppCode(bits(info().words == 1 ? 0 : 32, 9));
}

Operand Inst::operand(unsigned index) const {
  return isSimple(*this, info()) ? operandIn<true>(*this, info(), index)
                                 : operandIn<false>(*this, info(), index);
}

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
  Use *out = isSimple(inst, info) ? addFields<true>(items, inst, info)
                                  : addFields<false>(items, inst, info);
  // DPP can turn lanes off.
  if (inst.size > info.words && inst.hasDpp())
    for (Use &use : std::span(items, out))
      use.access = use.writes() ? Access::merge : Access::read;
  if (inst.isScaled())
    for (const Operand &scale : scalesOf(inst))
      out = addUse(out, scale, Access::read);

  auto addImplicit = [&](const Operand &operand, bool reads, bool writes) {
    if (reads || writes)
      out = addUse(out, operand, !writes ? Access::read : reads ? Access::merge : Access::write);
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
