#include "rewriter/errata/e5m3.h"

namespace restep::errata::e5m3 {

/// DPP fetches the source from another lane, and leaves the
/// destination alone where it finds none: two moves onto different backgrounds show where.
Error withLanesOf(Replacement &site, bool mergesIntoDestination,
                  llvm::function_ref<void(const Operand &, const Operand &)> convert) {
  const Inst &original = site.original;
  if (original.bits(isa::vop3::omodBit, 2))
    return refuse("what an output modifier does here is undefined");
  Operand destination = original.operand(0), source = original.operand(1);
  if (!original.hasDpp())
    return convert(destination, source), Error::success();

  Operand fetched = site.scratch.vgprs(), missed = site.scratch.vgprs(),
          result = site.scratch.vgprs();
  site.emit(Op::v_mov_b32_e32, {fetched, imm(0)});
  site.emit(Op::v_mov_b32_e32, {missed, imm(-1)});
  site.emit(isa::moveWithDppOf(original, fetched, source));
  site.emit(isa::moveWithDppOf(original, missed, source));
  site.emit(Op::v_xor_b32_e32, {missed, missed, fetched});
  if (mergesIntoDestination)
    site.emit(Op::v_mov_b32_e32, {result, destination});
  convert(result, fetched);
  site.emit(Op::v_bfi_b32, {destination, missed, destination, result});
  return Error::success();
}

uint32_t Packer::fold(uint32_t bits, std::optional<uint32_t> seed) const {
  uint32_t magnitude = bits & ~signBit, exponent = magnitude >> 23;
  uint32_t shortfall = smallestNormalExponent - std::min(exponent, smallestNormalExponent);
  if (magnitude > infinity)
    return nanCode;
  if (shortfall > largestShortfall || (clamps && bits & signBit))
    return 0;
  uint32_t sum = magnitude + (shortfall << 23) - rebias, shift = droppedBits + shortfall;
  sum += seed ? *seed >> (32 - shift) : (1 << (shift - 1)) - 1 + (sum >> shift & 1);
  return sum >> shift <= largestCode ? sum >> shift : clamps ? largestCode : overflow;
}

void Packer::placeConstant(uint32_t code, unsigned byte) {
  if (code == overflow)
    return insert(limit(), byte);
  constantBytes |= 0xffU << 8 * byte;
  constantBits |= code << 8 * byte;
}

void Packer::place(const Operand &code, const Source &source, unsigned byte) {
  Operand bound = limit();
  if (!source.constant()) {
    // The minimum is 0, or a NaN whose bits raise the bound to the code of NaN.
    bound = temporary(0);
    site.emit(isa::withAbsolute(isa::make(Op::v_minimum_f32, {bound, source.operand, imm(0)}), 0));
    if (clamps)
      site.emit(Op::v_min_u32_e32, {bound, imm(1), bound});
    site.emit(clamps ? isa::make(Op::v_or_b32_e32, {bound, limit(), bound})
                     : isa::make(Op::v_med3_u32, {bound, bound, limit(), imm(nanCode)}));
  }
  site.emit(Op::v_min_u32_e64, {code, code, bound});
  insert(code, byte);
}

void Packer::insert(const Operand &code, unsigned byte) {
  // Selectors 0 to 3 keep the destination's bytes, and 4 is the low byte of the code.
  uint32_t selector = (0x03020100 & ~(0xffU << 8 * byte)) | 4 << 8 * byte;
  site.emit(Op::v_perm_b32, {destination, code, destination, imm(selector)});
}

/// What an overflow gives: 0xFF, or 0xFE under FP16_OVFL.
Operand Packer::limit() {
  if (clamps)
    return imm(largestCode);
  if (limitRegister)
    return *limitRegister;
  std::optional<Operand> flag = site.scratch.freeSgprs(1);
  limitRegister = flag ? site.scratch.freeSgprs(1) : std::nullopt;
  if (limitRegister) {
    // Bit 1 is set already, so only a clear flag changes anything. Nothing here writes SCC.
    site.emit(isa::withImm16(Op::s_getreg_b32, isa::fp16Overflow.encoded(), {*flag}));
    site.emit(isa::withImm16(Op::s_movk_i32, largestCode, {*limitRegister}));
    site.emit(Op::s_bitset1_b32, {*limitRegister, *flag});
    return *limitRegister;
  }
  // With no SGPR to read MODE into, ask E4M3: its overflow ends in the same bit.
  Operand probe = limitRegister.emplace(site.scratch.vgprs());
  site.emit(Op::v_cvt_pk_fp8_f32, {probe, isa::immFloat(0x1p16F), imm(0)});
  site.emit(Op::v_and_or_b32, {probe, probe, imm(1), imm(largestCode)});
  return probe;
}

Operand Packer::temporary(unsigned index) {
  return temporaries[index] ? *temporaries[index]
                            : temporaries[index].emplace(site.scratch.vgprs());
}

void Packer::finish() {
  if (constantBytes)
    site.emit(Op::v_and_b32_e64, {destination, destination, imm(~constantBytes)});
  if (constantBits)
    site.emit(Op::v_or_b32_e64, {destination, destination, imm(constantBits)});
}

} // namespace restep::errata::e5m3
