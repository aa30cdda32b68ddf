#include "rewriter/isa/encode.h"

namespace restep::isa {
namespace {

constexpr uint16_t valuResultMask = 0xf000, memorySourceMask = 0x001c, scalarResultMask = 0x0001,
                   noAluWait = 0xff9f;

Inst privateAccess(Op op, std::initializer_list<Operand> operands, uint32_t offset) {
  Inst inst = make(op, operands);
  inst.setBits(72, 24, offset);
  return inst;
}

} // namespace

Inst make(Op op, std::initializer_list<Operand> operands) {
  Inst inst{{infoOf(op).encoding}, op, infoOf(op).words};
  unsigned index = 0;
  for (const Operand &operand : operands)
    inst.setOperand(index++, operand);
  return inst;
}

Inst withImm16(Op op, uint16_t immediate, std::initializer_list<Operand> operands) {
  Inst inst = make(op, operands);
  inst.setBits(0, 16, immediate);
  return inst;
}

Inst saturating(Inst inst) {
  inst.setBits(vop3::clampBit, 1, 1);
  return inst;
}

Inst withHighHalf(Inst inst, unsigned source) {
  inst.setBits(vop3::opSelBit + source, 1, 1);
  return inst;
}

Inst withAbsolute(Inst inst, unsigned source) {
  inst.setBits(vop3::absBit + source, 1, 1);
  return inst;
}

Inst withNegated(Inst inst, unsigned source) {
  inst.setBits(vop3::negBit + source, 1, 1);
  return inst;
}

Inst moveWithDppOf(const Inst &original, const Operand &destination, const Operand &source) {
  Inst inst = make(Op::v_mov_b32_e64, {destination, source});
  inst.setBits(32, 9, original.bits(32, 9));
  inst.words[2] = original.words[2];
  inst.setBits(64, 8, source.code);
  inst.size = 3;
  return inst;
}

Inst privateStore(const Operand &data, const Operand &base, uint32_t offset) {
  return privateAccess(Op::scratch_store_b32, {sgpr(0), data, base}, offset);
}

Inst privateLoad(const Operand &data, const Operand &base, uint32_t offset) {
  return privateAccess(Op::scratch_load_b32, {data, sgpr(0), base}, offset);
}

Inst addToPair(const Operand &pair, int64_t addend, bool shortForm) {
  Inst inst = make(Op::s_add_nc_u64, {pair, pair, {shortForm ? code::literal : code::literal64}});
  inst.words[1] = addend;
  inst.words[2] = addend >> 32;
  inst.size = shortForm ? 2 : 3;
  return inst;
}

Inst branch(Op op, int64_t distance) { return withImm16(op, distance / 4); }

Op oppositeBranch(Op conditional) {
  // The conditions come in pairs, each followed by its opposite.
  constexpr auto first = static_cast<unsigned>(Op::s_cbranch_scc0);
  return static_cast<Op>(first + ((static_cast<unsigned>(conditional) - first) ^ 1));
}

Inst switchBanks(uint8_t from, uint8_t to) {
  // The trap handler finds the previous setting in the upper byte.
  return withImm16(Op::s_set_vgpr_msb, from << 8 | to);
}

bool writesMode(const Inst &inst) {
  return (inst.op == Op::s_setreg_b32 || inst.op == Op::s_setreg_imm32_b32) &&
         HardwareField::of(inst).id == HardwareField::mode;
}

Inst waitFor(Counter counter) {
  switch (counter) {
  case Counter::vectorLoad: return make(Op::s_wait_loadcnt);
  case Counter::lds: return make(Op::s_wait_dscnt);
  case Counter::scalarLoad: return make(Op::s_wait_kmcnt);
  case Counter::translation: return make(Op::s_wait_xcnt);
  case Counter::valuResult: return waitForValuResults(0);
  case Counter::transcendental: return make(Op::v_nop);
  case Counter::memorySource: break;
  }
  return withImm16(Op::s_wait_alu, noAluWait & ~memorySourceMask);
}

Inst waitForValuResults(unsigned left) {
  return withImm16(Op::s_wait_alu,
                   (noAluWait & ~valuResultMask) | left << std::countr_zero(valuResultMask));
}

unsigned valuResultsLeftBy(const Inst &inst) {
  if (inst.op == Op::s_wait_alu)
    return (inst.imm16() & valuResultMask) >> std::countr_zero(valuResultMask);
  return inst.op == Op::s_wait_idle ? 0 : mostValuResults;
}

Inst waitForScalarResults() { return withImm16(Op::s_wait_alu, noAluWait & ~scalarResultMask); }

Inst waitForSgprWrites() {
  constexpr uint16_t fromValuMask = 0x0e00;
  return withImm16(Op::s_wait_alu, noAluWait & ~scalarResultMask & ~fromValuMask);
}

bool drains(const Inst &inst, Counter counter) {
  if (counter == Counter::transcendental)
    return isVectorAlu(inst.family());
  unsigned count = inst.imm16();
  switch (inst.op) {
  case Op::s_wait_idle: return true;
  case Op::s_wait_loadcnt: return counter == Counter::vectorLoad && !count;
  case Op::s_wait_dscnt: return counter == Counter::lds && !count;
  case Op::s_wait_kmcnt: return counter == Counter::scalarLoad && !count;
  case Op::s_wait_xcnt: return counter == Counter::translation && !count;
  case Op::s_wait_storecnt_dscnt: return counter == Counter::lds && !(count & 0xff);
  case Op::s_wait_loadcnt_dscnt:
    return (counter == Counter::lds && !(count & 0xff)) ||
           (counter == Counter::vectorLoad && !(count >> 8));
  case Op::s_wait_alu:
    return (counter == Counter::valuResult && !(count & valuResultMask)) ||
           (counter == Counter::memorySource && !(count & memorySourceMask));
  default: return false;
  }
}

std::array<Inst, 3> entryPrologue() {
  constexpr Operand base = sgpr(64, 2);
  constexpr unsigned scopeBit = 50, shaderEngine = 1;
  Inst prefetch = make(Op::global_prefetch_b8, {vgpr(0), base});
  prefetch.setBits(scopeBit, 2, shaderEngine);
  return {make(Op::s_mov_b64, {base, imm(0)}), make(Op::v_nop), prefetch};
}

} // namespace restep::isa
